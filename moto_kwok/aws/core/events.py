"""Send events through moto's EventBridge rules on the default bus."""

from __future__ import annotations

import functools
import json
import logging
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from moto.events.models import Rule, events_backends
from moto.sqs.models import sqs_backends

from moto_kwok.aws.compat import private, sqs
from moto_kwok.aws.core import ids
from moto_kwok.aws.core.scope import Scope

log = logging.getLogger(__name__)

STATE_CHANGE = "EC2 Instance State-change Notification"
SPOT_WARNING = "EC2 Spot Instance Interruption Warning"
REBALANCE = "EC2 Instance Rebalance Recommendation"
RESERVATION_WARNING = "EC2 Capacity Reservation Instance Interruption Warning"
HEALTH = "AWS Health Event"


def publish(
    scope: Scope, source: str, detail_type: str, resources: Sequence[str], detail: Mapping[str, object]
) -> None:
    rules = _rules_for(scope, source, detail_type)
    if not rules:
        return
    event = {
        "version": "0",
        "id": ids.uuid(),
        "detail-type": detail_type,
        "source": source,
        "account": scope.account,
        "time": scope.clock.timestamp().strftime("%Y-%m-%dT%H:%M:%SZ"),
        "region": scope.region,
        "resources": list(resources),
        "detail": dict(detail),
    }
    scope.transactions.after_unlock(functools.partial(_deliver, rules, event))


def publish_about(scope: Scope, instance_id: str, detail_type: str, detail: Mapping[str, object]) -> None:
    arn = scope.arn("ec2", f"instance/{instance_id}")
    publish(scope, "aws.ec2", detail_type, [arn], {"instance-id": instance_id, **detail})


def has_rules() -> bool:
    """In any account or region."""
    buses = (
        bus for backend in private.all_existing(events_backends) for bus in list(backend.event_buses.values())
    )
    return any(bus.rules for bus in buses)


def _rules_for(scope: Scope, source: str, detail_type: str) -> list[Rule]:
    """Enabled rules, less those whose plain source or detail-type list already rules the event out."""
    backend = private.existing(events_backends, scope.account, scope.region)
    if backend is None or "default" not in backend.event_buses:
        return []

    def may_match(wanted: object, value: str) -> bool:
        return not isinstance(wanted, list) or any(item == value or isinstance(item, dict) for item in wanted)

    return [
        rule
        for rule in list(backend.event_buses["default"].rules.values())
        if rule.state != "DISABLED"
        and (pattern := rule.event_pattern.get_pattern())
        and may_match(pattern.get("source"), source)
        and may_match(pattern.get("detail-type"), detail_type)
    ]


def _deliver(rules: list[Rule], event: Any) -> None:
    for rule in rules:
        for target in list(rule.targets) if rule.event_pattern.matches_event(event) else ():
            try:
                _send(rule, target, event)
            except NotImplementedError:
                pass  # moto's rules reach only some kinds of target
            except Exception as error:
                _warn_once(rule.name, target["Arn"], type(error).__name__)


def _send(rule: Rule, target: dict[str, Any], event: dict[str, Any]) -> None:
    if ":sqs:" in target["Arn"] and "InputTransformer" not in target:
        # moto's default transformation is slow, and drops the account.
        queues, name = sqs_backends[rule.account_id][rule.region_name], target["Arn"].rpartition(":")[2]
        group_id = target.get("SqsParameters", {}).get("MessageGroupId")
        return sqs.send(queues, name, ids.uuid(), json.dumps(event), group_id)
    # moto gives up on an event at its first failing target, so each target gets a bus of its own.
    bus = SimpleNamespace(rules={rule.name: private.altered(rule, targets=[target])})
    backend = private.altered(
        events_backends[rule.account_id][rule.region_name], describe_event_bus=lambda _: bus
    )
    entry = {"Source": event["source"], "DetailType": event["detail-type"], "Resources": event["resources"]}
    backend.put_events([entry | {"Detail": json.dumps(event["detail"])}])


@functools.lru_cache(maxsize=256)
def _warn_once(rule_name: str, arn: str, cause: str) -> None:
    log.warning("Event rule %r cannot deliver to %r: %s", rule_name, arn, cause)
