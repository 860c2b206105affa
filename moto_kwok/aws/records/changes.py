"""How far the effects of an AWS request can reach, so that only those records are dumped again."""

from __future__ import annotations

import enum
import re
from collections.abc import Sequence
from typing import Any, NamedTuple


class Reach(enum.Enum):
    NAMED = enum.auto()  # what was touched, and the resources whose ids the request or its answer holds
    SERVICE = enum.auto()  # and the service's few-of-a-kind resources, and whatever came or went
    ALL_SERVICES = enum.auto()  # the same, in every service
    EVERYTHING = enum.auto()  # every record of every account


class Change(NamedTuple):
    account: str
    region: str
    reach: Reach
    service: str = ""
    action: str = ""
    ids: Sequence[str] = ()


_READS = re.compile("Describe|Get|List|Search|Simulate|Test|Validate|Estimate|BatchGet|Lookup")
_EC2_ID = re.compile(r"\b[a-z]{1,12}-[0-9a-f][-0-9a-f]{7,35}\b")

# These touch all that they change. Their requests and answers are long, so they are not searched for ids.
_SELF_REPORTING = frozenset({"CreateFleet", "RunInstances", "TerminateInstances"})
_NAMING = re.compile(
    r"(Create|Delete)Tags|(Start|Stop|Reboot)Instances|ModifyInstance(Attribute|MetadataOptions)|ModifyFleet"
    r"|DeleteFleets|(Create|Attach|Detach|Modify|Delete)Volume|(Create|Delete)LaunchTemplate(Version)?"
)
_STORED_SERVICES = {
    "ec2": "",
    "autoscaling": "",
    "iam": "",
    "sqs": r"(Create|Delete|Tag|Untag)Queue|SetQueueAttributes|\w+Permission",
    "events": r"(?!Put(Partner)?Events)",
    "ssm": r"\w*(Parameter|Tags)",
}
# Services that make security groups, interfaces, roles or rules of their own in the stored ones.
_NEIGHBOURS = re.compile(
    "batch|ds|ebs|ecs|efs|elasticache|elb|elbv2|emr|memorydb|osis|rds|redshift|route53resolver|workspaces"
)
_PROVISIONS = re.compile(
    "Create|Delete|Run|Start|Complete|Stop|Terminate|Modify|Update|Set|Add|Apply|Enable|Disable"
)
_REACH_ANYTHING = ("cloudformation", "cloudcontrol", "resourcegroupstaggingapi")


def reach_of(service: str, action: str) -> Reach | None:
    """None if the action changes nothing that is stored. An action that is new to us reaches far."""
    if _READS.match(action):
        return None
    if service == "ec2" and (action in _SELF_REPORTING or _NAMING.fullmatch(action)):
        return Reach.NAMED
    if service in _STORED_SERVICES:
        return Reach.SERVICE if re.match(_STORED_SERVICES[service], action) else None
    if service == "eks":  # a node group comes with a template and an Auto Scaling group
        return Reach.ALL_SERVICES
    if service in _REACH_ANYTHING:
        return Reach.EVERYTHING
    return Reach.ALL_SERVICES if _NEIGHBOURS.fullmatch(service) and _PROVISIONS.match(action) else None


def ids_in(service: str, action: str, response: Any, answer: object) -> list[str]:
    """The EC2 ids in a request and its answer."""
    if service != "ec2" or action in _SELF_REPORTING:
        return []
    fields = (values[0] for name, values in response.querystring.items() if not name.startswith("Tag"))
    body = answer.decode(errors="replace") if isinstance(answer, bytes) else str(answer)
    return _EC2_ID.findall(" ".join([*map(str, fields), body]))
