"""Queues, without their messages, and event buses with their rules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from moto.events.models import EventBus, EventBusPolicyStatement, Rule, events_backends
from moto.sqs.models import Queue, sqs_backends

from moto_kwok.aws.compat import private
from moto_kwok.aws.records.kind import Fields, Json, Kind, Records, moment

_QUEUE = Fields(
    CreatedTimestamp="created_timestamp",
    LastModifiedTimestamp="last_modified_timestamp",
    DelaySeconds="delay_seconds",
    MaximumMessageSize="maximum_message_size",
    MessageRetentionPeriod="message_retention_period",
    ReceiveMessageWaitTimeSeconds="receive_message_wait_time_seconds",
    VisibilityTimeout="visibility_timeout",
    FifoQueue="fifo_queue",
    ContentBasedDeduplication="content_based_deduplication",
    DeduplicationScope="deduplication_scope",
    FifoThroughputLimit="fifo_throughput_limit",
    KmsMasterKeyId="kms_master_key_id",
    KmsDataKeyReusePeriodSeconds="kms_data_key_reuse_period_seconds",
    SqsManagedSseEnabled="sqs_managed_sse_enabled",
    Policy="policy",
    RedrivePolicy="redrive_policy",
    Tags="tags",
)
_BUS = Fields(
    Description="description",
    KmsKeyIdentifier="kms_key_identifier",
    DeadLetterConfig="dead_letter_config",
    CreationTime=("creation_time", moment),
    LastModifiedTime=("last_modified_time", moment),
)
_STATEMENT = Fields(Sid="sid", Effect="effect", Principal="principal", Action="action", Condition="condition")
_RULE = Fields(
    Description="description",
    ScheduleExpression="scheduled_expression",
    RoleArn="role_arn",
    State="state",
    ManagedBy="managed_by",
    Targets="targets",
)


class QueueKind(Kind):
    name, service, backends = "Queue", "sqs", sqs_backends

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.queues)

    def dump(self, backend: Any, queue: Any) -> Json:
        return _QUEUE.dump(queue)

    def load(self, backend: Any, records: Records) -> None:
        for name, record in records.items():
            queue = backend.queues[name] = Queue(name, backend.region_name, backend.account_id)
            _QUEUE.load(queue, record)
        by_arn = {queue.queue_arn: queue for queue in backend.queues.values()}
        for name, record in records.items():
            if redrive := record.get("RedrivePolicy"):
                backend.queues[name].dead_letter_queue = by_arn.get(redrive["deadLetterTargetArn"])


class _EventsKind(Kind):
    service, backends = "events", events_backends


class EventBusKind(_EventsKind):
    name = "EventBus"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.event_buses)

    def dump(self, backend: Any, bus: Any) -> Json:
        statements = [_STATEMENT.dump(statement) for statement in list(private.statements.of(bus).values())]
        return {**_BUS.dump(bus), "Statements": statements, "Tags": backend.tagger.tags.get(bus.arn)}

    def load(self, backend: Any, records: Records) -> None:
        for name, record in records.items():
            bus = backend.event_buses.setdefault(
                name, EventBus(backend.account_id, backend.region_name, name)
            )
            _BUS.load(bus, record)
            for stored in record["Statements"]:
                statement = private.statements.of(bus)[stored["Sid"]] = EventBusPolicyStatement(
                    "", {}, "", bus.arn
                )
                _STATEMENT.load(statement, stored)
            _tag(backend, bus.arn, record)


class EventRuleKind(_EventsKind):
    name = "EventRule"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        buses = list(backend.event_buses.values())
        return {f"{bus.name}/{name}": rule for bus in buses for name, rule in list(bus.rules.items())}

    def dump(self, backend: Any, rule: Any) -> Json:
        tags = backend.tagger.tags.get(rule.arn)
        return {"EventPattern": rule.event_pattern.dump(), **_RULE.dump(rule), "Tags": tags}

    def load(self, backend: Any, records: Records) -> None:
        for key, record in records.items():
            bus, _, name = key.rpartition("/")
            place = backend.account_id, backend.region_name
            rule = Rule(name, *place, None, record["EventPattern"], None, "", bus, "ENABLED")
            _RULE.load(rule, record)
            backend.event_buses[bus].rules[name] = rule
            _tag(backend, rule.arn, record)


def _tag(backend: Any, arn: str, record: Json) -> None:
    if record["Tags"]:
        backend.tagger.tags[arn] = record["Tags"]


KINDS = (QueueKind(), EventBusKind(), EventRuleKind())
