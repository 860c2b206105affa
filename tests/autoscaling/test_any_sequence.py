"""Whatever is done to a group, its Nodes match its instances, and it converges once nothing hinders it."""

import random

import pytest
from botocore.exceptions import ClientError

from tests.autoscaling.support import Group, new_version
from tests.support.aws import instance_id_of, where

STEPS = 30


def moves(aws, kwok, group, template, rng):
    def member():
        return rng.choice(group.ids() or ["i-0123456789abcdef0"])

    def flip():
        return rng.random() < 0.5

    def one_member():
        return {"InstanceIds": [member()]}

    return {
        "resize": lambda: group.resize(rng.randrange(7)),
        "terminate": lambda: group.terminate(member(), flip()),
        "terminate in EC2": lambda: aws.ec2.terminate_instances(**one_member()),
        "stop in EC2": lambda: aws.ec2.stop_instances(**one_member()),
        "set unhealthy": lambda: aws.autoscaling.set_instance_health(
            InstanceId=member(), HealthStatus="Unhealthy"
        ),
        "detach": lambda: group.detach_instances(**one_member(), ShouldDecrementDesiredCapacity=flip()),
        "enter standby": lambda: group.enter_standby(**one_member(), ShouldDecrementDesiredCapacity=flip()),
        "exit standby": lambda: group.exit_standby(**one_member()),
        "hook": lambda: group.hook(
            transition := rng.choice(["LAUNCHING", "TERMINATING"]),
            transition,
            HeartbeatTimeout=60,
            DefaultResult="CONTINUE",
        ),
        "end a hook": lambda: group.complete(
            rng.choice(["CONTINUE", "ABANDON"]), rng.choice(["LAUNCHING", "TERMINATING"]), InstanceId=member()
        ),
        "warm pool": lambda: group.put_warm_pool(
            MinSize=rng.randrange(3),
            MaxGroupPreparedCapacity=rng.randrange(5),
            PoolState=rng.choice(["Stopped", "Running"]),
            InstanceReusePolicy={"ReuseOnScaleIn": flip()},
        ),
        "no warm pool": lambda: group.delete_warm_pool(ForceDelete=True),
        "new version": lambda: new_version(aws, template, InstanceType=rng.choice(["m5.large", "c5.large"])),
        "refresh": lambda: group.start_instance_refresh(Preferences={"InstanceWarmup": 20}),
        "cancel refresh": lambda: group.cancel_instance_refresh(),
        "suspend": lambda: group.suspend_processes(ScalingProcesses=[rng.choice(["Launch", "Terminate"])]),
        "resume": lambda: group.resume_processes(),
        "capacity": lambda: kwok.set_capacity("*", rng.choice([0, 1, None])),
        "wait": lambda: kwok.advance(rng.choice([10, 45, 400])),
    }


def assert_nodes_match(aws, kwok, group, history):
    with_node = {instance_id_of(node) for node in kwok.nodes()}
    running, stopped = (
        {instance["InstanceId"] for instance in aws.instances(where("instance-state-name", state))}
        for state in ("running", "stopped")
    )
    warm = group.warm()
    # One that returns to the pool keeps its Node while hooks hold it, so that a handler can drain it.
    returning = {instance_id for instance_id, state in warm.items() if state == "Warmed:Pending:Wait"}
    assert running - warm.keys() <= with_node <= (running | stopped) - (warm.keys() - returning), history


@pytest.mark.parametrize("seed", range(6))
def test_a_group_stays_consistent(aws, kwok, seed):
    rng, template, history = random.Random(seed), aws.template(), []
    group = Group.create(aws, 3, LaunchTemplate=template)

    for name, move in rng.choices(list(moves(aws, kwok, group, template, rng).items()), k=STEPS):
        history.append(name)
        try:
            move()
        except ClientError as error:
            history[-1] += f" (refused with HTTP {error.response['ResponseMetadata']['HTTPStatusCode']})"
        assert "HTTP 5" not in history[-1], history
        assert_nodes_match(aws, kwok, group, history)

    kwok.clear_rules()
    group.resume_processes()
    kwok.advance(3 * 3600)

    states = [state for state in group.states() if state != "Standby"]
    assert states == ["InService"] * group.described()["DesiredCapacity"], history
    assert_nodes_match(aws, kwok, group, history)
