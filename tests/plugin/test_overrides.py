"""A host that wraps the backend's two overrides sees every call."""

from unittest.mock import patch

from moto.ec2.models import ec2_backends

from tests.autoscaling.support import Group
from tests.support.aws import ids_in


def spy_on(name):
    backend = ec2_backends["123456789012"]["us-east-1"]
    return patch.object(backend, name, wraps=getattr(backend, name))


def test_a_fleet_request_passes_through_create_fleet(aws):
    with spy_on("create_fleet") as create_fleet:
        fleet = aws.fleet(2, ClientToken="once")
    arguments = create_fleet.call_args.kwargs
    assert create_fleet.call_count == 1
    assert (arguments["fleet_type"], arguments["ClientToken"]) == ("instant", "once")
    assert arguments["target_capacity_specification"]["TotalTargetCapacity"] == len(ids_in(fleet)) == 2


def test_each_way_to_ask_for_a_termination_passes_through_terminate_instances(aws):
    fleet, group = aws.fleet(), Group.create(aws, size=1)
    plain, member = aws.run(), group.ids()
    with spy_on("terminate_instances") as terminate_instances:
        aws.ec2.terminate_instances(InstanceIds=plain)
        aws.ec2.delete_fleets(FleetIds=[fleet["FleetId"]], TerminateInstances=True)
        group.resize(0)
    assert [call.args[0] for call in terminate_instances.call_args_list] == [plain, ids_in(fleet), member]
    assert aws.live_ids() == []
