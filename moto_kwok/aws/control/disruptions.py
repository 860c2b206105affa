"""What AWS does to an instance of its own accord, other than interrupting it."""

from __future__ import annotations

import datetime as dt

from moto_kwok.aws.core import events, ids
from moto_kwok.aws.ec2 import lifecycle
from moto_kwok.aws.ec2.instance import Instance

CHECKS = ("instance", "system")
EVENT_CODES = {
    "instance-retirement": "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED",
    "instance-stop": "AWS_EC2_INSTANCE_STOP_SCHEDULED",
    "instance-reboot": "AWS_EC2_INSTANCE_REBOOT_MAINTENANCE_SCHEDULED",
    "system-reboot": "AWS_EC2_SYSTEM_REBOOT_MAINTENANCE_SCHEDULED",
    "system-maintenance": "AWS_EC2_MAINTENANCE_SCHEDULED",
}
_HEALTH_TIME = "%a, %d %b %Y %H:%M:%S GMT"


def set_impaired(instance: Instance, check: str, impaired: bool, age: float = 0) -> None:
    checks = dict(instance.sim.impaired or {})
    if impaired:
        checks.setdefault(check, instance.sim.scope.clock.timestamp() - dt.timedelta(seconds=age))
    else:
        checks.pop(check, None)
    instance.sim.impaired = checks or None
    lifecycle.notify(instance)


def schedule_event(instance: Instance, code: str, delay: float) -> None:
    """Schedule maintenance after `delay`. It shows in DescribeInstanceStatus and as an AWS Health event."""
    scope = instance.sim.scope
    start = scope.clock.timestamp() + dt.timedelta(seconds=delay)
    event_id, description = ids.resource_id("instance-event"), f"The instance is scheduled for {code}"
    instance.sim.scheduled_events = (
        {"InstanceEventId": event_id, "Code": code, "Description": description, "NotBefore": start},
    )
    lifecycle.schedule(instance, "maintain", scope.clock.now() + delay)
    resource = f"event/EC2/{EVENT_CODES[code]}/{event_id}"
    detail = {
        "eventArn": f"arn:{scope.partition}:health:{scope.region}::{resource}",
        "service": "EC2",
        "eventTypeCode": EVENT_CODES[code],
        "eventTypeCategory": "scheduledChange",
        "eventScopeCode": "ACCOUNT_SPECIFIC",
        "communicationId": ids.uuid(),
        "startTime": start.strftime(_HEALTH_TIME),
        "lastUpdatedTime": scope.clock.timestamp().strftime(_HEALTH_TIME),
        "statusCode": "upcoming",
        "eventRegion": scope.region,
        "eventDescription": [{"language": "en_US", "latestDescription": description}],
        "affectedEntities": [{"entityValue": instance.id}],
        "page": "1",
        "totalPages": "1",
        "backupEvent": "false",
        "affectedAccount": scope.account,
    }
    events.publish(scope, "aws.health", events.HEALTH, [instance.id], detail)
