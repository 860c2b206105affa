"""Work whose cost must not follow the size of a fleet, a template, the rules or a jump of the clock."""

import itertools
import json
import tempfile

from benchmarks.wire import encode, moto_kwok, values
from benchmarks.workload import IMAGE, ZONES, Workload, compare

TEMPLATE = {"LaunchTemplateName": "bench", "Version": "$Latest"}


def interruption(work, members):
    """From the warning to the replacement."""
    server = work.server
    fleet = server.call(
        "CreateFleet",
        Type="maintain",
        LaunchTemplateConfigs=[
            {"LaunchTemplateSpecification": TEMPLATE, "Overrides": [{"InstanceType": "m5.large"}]}
        ],
        TargetCapacitySpecification={"TotalTargetCapacity": members, "DefaultTargetCapacityType": "spot"},
        SpotOptions={"MaintenanceStrategies": {"CapacityRebalance": {"ReplacementStrategy": "launch"}}},
    )
    ids = values("instanceId", server.call("DescribeFleetInstances", FleetId=values("fleetId", fleet)[0]))
    assert len(ids) == members
    server.step("sync")
    return lambda body: server.step("interrupt", body), lambda: json.dumps({"instance_id": ids.pop()})


def fleet_after_rule(work, rules):
    def change_rule(number):
        name, zone = pools[number]
        work.server.step("set-capacity", json.dumps({"instance_type": name, "zone": zone, "count": 10**6}))

    pools = list(itertools.product(work.types, ZONES))
    for number in range(rules):
        change_rule(number)
    return lambda _: work.launch(1), lambda: change_rule(0)


def new_version(work, versions):
    """Each round adds to a template of its own, so that it stays near that size."""
    server, names = work.server, (f"template-{versions}-{number}" for number in itertools.count())
    data = {"ImageId": IMAGE, "UserData": "IyEvYmluL3No" * 100}

    def requests():
        for name in names:
            server.call("CreateLaunchTemplate", LaunchTemplateName=name, LaunchTemplateData=data)
            add = encode("CreateLaunchTemplateVersion", LaunchTemplateName=name, LaunchTemplateData=data)
            for _ in range(versions - 10):
                server.send(add)
            yield from [add] * 21

    return server.send, requests().__next__


def past_a_hook(work, hours):
    """A group of 5 whose launch hook times out every five minutes."""
    server, names = work.server, []

    def new_group():
        for name in names[-1:]:
            server.call("DeleteAutoScalingGroup", "autoscaling", AutoScalingGroupName=name, ForceDelete=True)
            server.step("advance", '{"seconds": 7200}')
        names.append(f"group-{len(names)}")
        launching = "autoscaling:EC2_INSTANCE_LAUNCHING"
        server.call(
            "CreateAutoScalingGroup",
            "autoscaling",
            AutoScalingGroupName=names[-1],
            MinSize=5,
            MaxSize=5,
            AvailabilityZones=ZONES,
            MixedInstancesPolicy={
                "LaunchTemplate": {
                    "LaunchTemplateSpecification": TEMPLATE,
                    "Overrides": [{"InstanceType": "m5.large"}],
                }
            },
            LifecycleHookSpecificationList=[
                {"LifecycleHookName": "unheard", "LifecycleTransition": launching, "HeartbeatTimeout": 300}
            ],
        )

    return lambda _: server.step("advance", json.dumps({"seconds": hours * 3600})), new_group


def run(report):
    with moto_kwok() as one, moto_kwok() as other:
        small, large = Workload(one), Workload(other)
        name = "Interrupt a member, fleet of 3,000 over 300"
        compare(report, name, interruption(small, 300), interruption(large, 3000))
        name = "advance past a hook, 200 hours over 20"
        compare(report, name, past_a_hook(small, 20), past_a_hook(large, 200), repeats=1)
        name = "Fleet after a rule change, 2,000 over 200"
        compare(report, name, fleet_after_rule(small, 200), fleet_after_rule(large, 2000))
    with tempfile.TemporaryDirectory() as directory, moto_kwok("--state", f"{directory}/state.db") as server:
        work = Workload(server)
        name = "Stored template version, 475 over 25"
        compare(report, name, new_version(work, 25), new_version(work, 475))
