import pytest

from tests.autoscaling.support import Group, code_of, mixed
from tests.support.aws import tags_of


def spot_group(aws, **settings):
    policy = mixed(aws.template(), "m5.large", OnDemandPercentageAboveBaseCapacity=0)
    return Group.create(aws, 1, MixedInstancesPolicy=policy, **settings)


@pytest.mark.parametrize("action", ["terminate_instances", "stop_instances"])
def test_a_member_that_stops_running_is_replaced(aws, action):
    group = Group.create(aws, 1)
    (old,) = group.ids()
    getattr(aws.ec2, action)(InstanceIds=[old])
    assert aws.live_ids() == group.ids() != [old]
    assert "terminated or stopped" in group.activities()[1]["Cause"]


def test_an_interrupted_member_is_replaced_when_it_goes(aws, kwok):
    group = spot_group(aws)
    (old,) = group.ids()
    kwok.interrupt(old)
    assert group.ids() == [old]
    kwok.advance(120)
    assert len(group.ids()) == 1
    assert old not in group.ids()


@pytest.mark.kwok(pending_delay=20)
def test_capacity_rebalancing_launches_before_it_terminates(aws, kwok):
    group = spot_group(aws, CapacityRebalance=True)
    kwok.advance(20)
    (old,) = group.ids()
    kwok.recommend_rebalance(old)
    assert group.states() == ["InService", "Pending"]
    kwok.advance(20)
    assert (group.states(), aws.state(old)) == (["InService"], "terminated")


def test_the_grace_period_delays_the_replacement_of_an_unhealthy_member(aws, kwok):
    group = Group.create(aws, 3, HealthCheckGracePeriod=100)
    impaired, marked, recovered = group.ids()
    kwok.impair(impaired)
    kwok.impair(recovered)
    aws.autoscaling.set_instance_health(InstanceId=marked, HealthStatus="Unhealthy")
    kwok.advance(50)
    kwok.repair(recovered)
    assert group.ids() == [impaired, marked, recovered]
    kwok.advance(50)
    assert len(group.ids()) == 3
    assert {impaired, marked, recovered} & set(group.ids()) == {recovered}


def test_a_dead_member_outlasts_its_instance_while_replacement_is_suspended(aws, kwok):
    group = Group.create(aws, 1)
    (old,) = group.ids()
    group.suspend_processes(ScalingProcesses=["ReplaceUnhealthy"])
    aws.ec2.terminate_instances(InstanceIds=[old])
    kwok.advance(7200)
    assert (group.ids(), group.each("HealthStatus")) == ([old], ["Unhealthy"])
    group.resume_processes()
    assert group.each("HealthStatus") == ["Healthy"]


def test_members_are_replaced_at_their_maximum_lifetime(aws, kwok):
    group = Group.create(aws, 1, MaxInstanceLifetime=86400)
    before = group.ids()
    kwok.advance(86000)
    assert group.ids() == before
    kwok.advance(400)
    assert len({*group.ids(), *before}) == 2


def test_an_instance_moves_between_groups_and_keeps_its_node(aws, kwok):
    first, second = Group.create(aws, 1), Group.create(aws)
    moved, (node,) = first.ids(), kwok.nodes()
    assert code_of(second.attach_instances, InstanceIds=moved) == "ValidationError"
    first.detach_instances(InstanceIds=moved, ShouldDecrementDesiredCapacity=True)
    assert "aws:autoscaling:groupName" not in tags_of(aws.instance(moved[0]))
    second.attach_instances(InstanceIds=moved)
    assert (first.ids(), second.ids(), second.described()["DesiredCapacity"]) == ([], moved, 1)
    assert [each["metadata"]["uid"] for each in kwok.nodes()] == [node["metadata"]["uid"]]


def test_one_stranger_fails_the_whole_request(aws):
    group = Group.create(aws, 1)
    before = group.described()
    named = [*group.ids(), *aws.run()]
    for call in (group.detach_instances, group.enter_standby):
        assert code_of(call, InstanceIds=named, ShouldDecrementDesiredCapacity=True) == "ValidationError"
    assert group.described() == before


def test_a_member_in_standby_is_neither_counted_nor_checked(aws):
    group = Group.create(aws, 1)
    resting = group.ids()
    group.enter_standby(InstanceIds=resting, ShouldDecrementDesiredCapacity=False)
    aws.ec2.stop_instances(InstanceIds=resting)
    assert group.states() == ["Standby", "InService"]
    aws.ec2.start_instances(InstanceIds=resting)
    group.exit_standby(InstanceIds=resting)
    assert (group.states(), group.described()["DesiredCapacity"]) == (["InService"] * 2, 2)


@pytest.mark.kwok(termination_delay=30)
def test_terminating_twice_decrements_once(aws):
    group = Group.create(aws, 2)
    leaving = group.ids()[0]
    group.terminate(leaving)
    assert code_of(group.terminate, leaving) == "ScalingActivityInProgress"
    assert group.described()["DesiredCapacity"] == 1


def test_members_of_one_age_expire_a_few_at_a_time(aws, kwok):
    group = Group.create(aws, 6, MaxInstanceLifetime=86400)
    group.hook("LAUNCHING", HeartbeatTimeout=30, DefaultResult="CONTINUE")
    originals = set(group.ids())
    kwok.advance(86401)
    assert group.states().count("InService") == 5
    kwok.advance(600)
    assert (group.states(), originals & set(group.ids())) == (["InService"] * 6, set())
