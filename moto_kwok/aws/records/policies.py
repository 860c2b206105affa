"""Scaling policies and scheduled actions."""

from moto.autoscaling.models import (
    AutoScalingBackend,
    FakeScalingPolicy,
    FakeScheduledAction,
    autoscaling_backends,
)

from moto_kwok.aws.records.fields import Fields, Json, parse_time
from moto_kwok.aws.records.kind import Kind


def _dump_policy(backend: AutoScalingBackend, policy: FakeScalingPolicy) -> Json:
    tracking = policy.target_tracking_configuration
    return {"TargetTrackingConfiguration": tracking and vars(tracking)}


def _build_policy(backend: AutoScalingBackend, key: str, record: Json) -> FakeScalingPolicy:
    name, kind, tracking = record["PolicyName"], record["PolicyType"], record["TargetTrackingConfiguration"]
    return FakeScalingPolicy(name, kind, "", "", "", "", None, None, tracking, "", "", "", backend)


POLICIES = Kind[AutoScalingBackend, FakeScalingPolicy](
    "ScalingPolicy",
    autoscaling_backends,
    table=lambda backend: backend.policies,
    build=_build_policy,
    dump=_dump_policy,
    fields=Fields(
        """PolicyName PolicyType AutoScalingGroupName MetricAggregationType AdjustmentType ScalingAdjustment
        MinAdjustmentMagnitude Cooldown StepAdjustments EstimatedInstanceWarmup
        PredictiveScalingConfiguration"""
    ),
)

SCHEDULED_ACTIONS = Kind[AutoScalingBackend, FakeScheduledAction](
    "ScheduledAction",
    autoscaling_backends,
    table=lambda backend: backend.scheduled_actions,
    build=lambda backend, key, record: FakeScheduledAction("", None, None, None, "", None, None, None, None),
    fields=Fields(
        "ScheduledActionName AutoScalingGroupName DesiredCapacity MaxSize MinSize Recurrence TimeZone",
        StartTime=("start_time", parse_time),
        EndTime=("end_time", parse_time),
    ),
)
