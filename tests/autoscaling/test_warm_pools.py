from tests.autoscaling.support import Group, code_of, listen, mixed
from tests.support.aws import instance_id_of


def test_warm_members_have_no_node_until_they_are_drawn(aws, kwok):
    group = Group.create(aws, MaxSize=3)
    group.put_warm_pool()
    warm = group.warm()
    assert list(warm.values()) == ["Warmed:Stopped"] * 3
    assert ({aws.state(each) for each in warm}, group.ids(), kwok.nodes()) == ({"stopped"}, [], [])
    group.resize(2)
    assert set(group.ids()) < warm.keys()
    assert sorted(map(instance_id_of, kwok.nodes())) == sorted(group.ids())
    assert len(group.warm()) == 1


def test_scaling_in_can_return_a_member_to_the_pool(aws, kwok):
    group = Group.create(aws, 1, MaxSize=1)
    group.put_warm_pool(PoolState="Running", InstanceReusePolicy={"ReuseOnScaleIn": True})
    (reused,) = group.ids()
    assert len(kwok.nodes()) == 1
    group.resize(0)
    assert (group.warm(), kwok.nodes()) == ({reused: "Warmed:Running"}, [])
    group.resize(1)
    assert list(map(instance_id_of, kwok.nodes())) == [reused]


def test_a_stopped_member_needs_capacity_to_start(aws, kwok):
    group = Group.create(aws, MaxSize=1)
    group.put_warm_pool(MinSize=1)
    kwok.set_capacity("m5.large", 0)
    group.resize(1)
    assert (group.ids(), len(group.warm()), group.activities()[0]["StatusCode"]) == ([], 1, "Failed")


def test_the_launch_hook_runs_into_the_pool_and_out_of_it(aws):
    events, group = listen(aws), Group.create(aws, MaxSize=1)
    group.hook("LAUNCHING")
    group.put_warm_pool()
    ((waiting, state),) = group.warm().items()
    assert state == "Warmed:Pending:Wait"
    group.complete(InstanceId=waiting)
    group.resize(1)
    actions = [event["detail"] for event in events() if "Lifecycle Action" in event["detail-type"]]
    routes = [(action["Origin"], action["Destination"]) for action in actions]
    assert routes == [("EC2", "WarmPool"), ("WarmPool", "AutoScalingGroup")]


def test_deleting_the_pool_terminates_its_members(aws):
    group = Group.create(aws, 1, MaxSize=3)
    group.put_warm_pool()
    group.delete_warm_pool()
    assert aws.live_ids() == group.ids()
    assert "WarmPoolConfiguration" not in group.described()


def test_a_spot_group_cannot_have_one(aws):
    policy = mixed(aws.template(), "m5.large", OnDemandPercentageAboveBaseCapacity=0)
    assert code_of(Group.create(aws, MixedInstancesPolicy=policy).put_warm_pool) == "ValidationError"


def test_a_pool_follows_its_group_to_other_zones(aws):
    group = Group.create(aws, 0, MaxSize=2, AvailabilityZones=["us-east-1a", "us-east-1b"])
    group.put_warm_pool()
    group.update(AvailabilityZones=["us-east-1c"])
    warm = group.warm()
    group.resize(2)
    assert (group.zones(), set(group.ids())) == ({"c": 2}, set(warm))


def test_a_group_with_a_pool_cannot_move_to_spot(aws):
    group = Group.create(aws, 0, MaxSize=1)
    group.put_warm_pool()
    spot = {"LaunchTemplate": aws.template(InstanceMarketOptions={"MarketType": "spot"})}
    assert code_of(group.update, **spot) == "ValidationError"
    assert code_of(group.start_instance_refresh, DesiredConfiguration=spot) == "ValidationError"


def test_a_returning_member_keeps_its_node_until_the_hook_ends(aws, kwok):
    group = Group.create(aws, 1, MaxSize=1)
    group.put_warm_pool(InstanceReusePolicy={"ReuseOnScaleIn": True})
    group.hook("TERMINATING")
    (member,), nodes = group.ids(), kwok.nodes()
    group.resize(0)
    assert (group.warm(), kwok.nodes()) == ({member: "Warmed:Pending:Wait"}, nodes)
    group.complete(InstanceId=member)
    assert kwok.nodes() == []
