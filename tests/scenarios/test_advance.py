"""How far the clock moves decides the state, and not in how many steps."""

import itertools
import random

import pytest
import time_machine
from moto.moto_api._internal import mock_random

from moto_kwok import mock_kwok
from tests.autoscaling.support import ZONES, Group
from tests.support import aws as support
from tests.support.aws import Account


@pytest.fixture
def still_time(monkeypatch):
    """Only `advance` moves the clock."""
    monkeypatch.setattr("moto_kwok.clock.Clock.now", lambda clock: clock.skipped)
    with time_machine.travel(1_800_000_000, tick=False):
        yield
    mock_random.seed()


def stage(kwok, aws, rng):
    """Leaves timers of every kind pending."""
    kwok.bootstrap("demo")
    queue = aws.sqs.get_queue_url(QueueName="demo")["QueueUrl"]
    aws.sqs.set_queue_attributes(QueueUrl=queue, Attributes={"MessageRetentionPeriod": "86400"})
    group = Group(aws, "workers")
    group.create_auto_scaling_group(
        MinSize=2, MaxSize=4, AvailabilityZones=ZONES, LaunchTemplate=aws.template()
    )
    group.hook("LAUNCHING", HeartbeatTimeout=rng.randrange(30, 300), DefaultResult="CONTINUE")
    group.hook("TERMINATING", "leaving", HeartbeatTimeout=rng.randrange(30, 300))
    group.start_instance_refresh(Preferences={"InstanceWarmup": rng.randrange(10, 200)})
    kwok.set_capacity("c5.large", 2)
    aws.fleet(3, ["c5.large"], "spot", Type="maintain", ClientToken="a")
    kwok.interrupt(aws.run(InstanceMarketOptions={"MarketType": "spot"}, ClientToken="b")[0])
    kwok.schedule_event(aws.run(ClientToken="c")[0], after=rng.randrange(2000))
    aws.ec2.terminate_instances(InstanceIds=aws.run(ClientToken="d"))
    return group


def state_after(session, seed, steps):
    mock_random.seed(seed)
    support._serials = itertools.count(10**6 * (seed + 1))  # for the same names of templates
    delays = {"registration_delay": 20, "termination_delay": 15, "interruption_rate": 2}
    with mock_kwok(seed=seed, **delays) as kwok:
        aws = Account(session)
        group = stage(kwok, aws, random.Random(seed))
        for seconds in steps:
            kwok.advance(seconds)
        return {
            "now": kwok.now().replace(microsecond=0),
            "nodes": sorted(
                (n["spec"]["providerID"], n["metadata"]["creationTimestamp"]) for n in kwok.nodes()
            ),
            "instances": aws.instances(),
            "group": [group.described(), group.activities(), group.refresh()],
            "fleets": aws.ec2.describe_fleets()["Fleets"],
            "events": aws.drain_events("demo"),
        }


def test_two_advances_end_where_their_sum_does(still_time, boto_session):
    state_after(boto_session, 0, [])  # moto's services draw ids as they are imported
    for seed in range(5):
        rng = random.Random(seed)
        a, b = rng.randrange(1, 500), rng.randrange(1, 4000)
        at_once = state_after(boto_session, seed, [a + b])
        assert state_after(boto_session, seed, [a, b]) == at_once, seed
        assert sum(event["time"] > "2027-01-15T08:00:00Z" for event in at_once["events"]) > 5
