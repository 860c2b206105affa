import pytest

from tests.autoscaling.support import ZONES, Group, code_of
from tests.support.aws import where


@pytest.fixture
def target_group(aws):
    vpc = aws.ec2.describe_vpcs()["Vpcs"][0]["VpcId"]
    made = aws.elbv2.create_target_group(Name="api", Protocol="TCP", Port=443, VpcId=vpc)
    return made["TargetGroups"][0]["TargetGroupArn"]


@pytest.fixture
def classic(aws):
    listener = {"Protocol": "TCP", "LoadBalancerPort": 443, "InstancePort": 443}
    aws.elb.create_load_balancer(LoadBalancerName="api", Listeners=[listener], AvailabilityZones=ZONES)
    return "api"


@pytest.fixture
def registered(aws, classic, target_group):
    """The ids behind both, which must agree."""

    def read():
        states = aws.elb.describe_instance_health(LoadBalancerName=classic)["InstanceStates"]
        targets = aws.elbv2.describe_target_health(TargetGroupArn=target_group)["TargetHealthDescriptions"]
        ids = [state["InstanceId"] for state in states]
        assert ids == [target["Target"]["Id"] for target in targets]
        return ids

    return read


def test_only_members_in_service_are_registered(aws, classic, target_group, registered):
    group = Group.create(aws, 2, LoadBalancerNames=[classic], TargetGroupARNs=[target_group])
    first, second = group.ids()
    group.hook("LAUNCHING")
    aws.ec2.terminate_instances(InstanceIds=[first])
    assert registered() == [second]
    third = group.ids()[1]
    group.complete(InstanceId=third)
    assert registered() == [second, third]
    group.hook("TERMINATING", "leaving")
    group.terminate(second)
    assert registered() == [third]


def test_a_deregistered_member_stays_out(aws, classic, target_group, registered):
    group = Group.create(aws, 1, LoadBalancerNames=[classic], TargetGroupARNs=[target_group])
    (drained,) = group.ids()
    aws.elb.deregister_instances_from_load_balancer(
        LoadBalancerName=classic, Instances=[{"InstanceId": drained}]
    )
    aws.elbv2.deregister_targets(TargetGroupArn=target_group, Targets=[{"Id": drained}])
    group.resize(2)
    assert registered() == group.ids()[1:]


def test_groups_share_traffic_sources(aws, classic, target_group, registered):
    sources = [{"Identifier": classic}, {"Identifier": target_group}]
    first, second = Group.create(aws, 1, TrafficSources=sources), Group.create(aws, 1)
    second.attach_traffic_sources(TrafficSources=sources)
    assert registered() == first.ids() + second.ids()
    first.detach_traffic_sources(TrafficSources=sources)
    assert registered() == second.ids()
    assert (
        code_of(first.attach_load_balancer_target_groups, TargetGroupARNs=[target_group + "0"])
        == "ValidationError"
    )


def test_a_terminated_target_drains_for_the_deregistration_delay(aws, kwok, target_group):
    (instance,) = aws.run()
    named = {"TargetGroupArn": target_group, "Targets": [{"Id": instance}]}
    aws.elbv2.register_targets(**named)
    aws.ec2.terminate_instances(InstanceIds=[instance])
    states = []
    for _ in range(2):
        states += [
            d["TargetHealth"]["State"]
            for d in aws.elbv2.describe_target_health(**named)["TargetHealthDescriptions"]
        ]
        kwok.advance(300)
    assert states == ["draining", "unused"]


def test_a_network_load_balancer_has_an_interface_in_each_subnet(aws):
    subnets = [subnet["SubnetId"] for subnet in aws.ec2.describe_subnets()["Subnets"]][:3]

    def interfaces():
        found = aws.ec2.describe_network_interfaces(
            Filters=[where("interface-type", "network_load_balancer")]
        )
        return {nic["SubnetId"]: nic["Description"][:12] for nic in found["NetworkInterfaces"]}

    arn = aws.elbv2.create_load_balancer(Name="api", Type="network", Subnets=subnets[:2])["LoadBalancers"][0][
        "LoadBalancerArn"
    ]
    assert interfaces() == dict.fromkeys(subnets[:2], "ELB net/api/")
    aws.elbv2.set_subnets(LoadBalancerArn=arn, Subnets=subnets[1:])
    assert interfaces().keys() == set(subnets[1:])
    aws.elbv2.delete_load_balancer(LoadBalancerArn=arn)
    assert interfaces() == {}
