"""The resources that each action needs, after AWS's Service Authorization Reference.

Paths are JMESPath, into the request's parameters. A row whose path gives nothing needs nothing.
"""

from __future__ import annotations

from typing import NamedTuple


class Row(NamedTuple):
    """One kind of resource that an action uses or makes."""

    kind: str  # see `resources`
    path: str  # to the resources' names
    tags: str = ""  # the path to the tags that the request gives them
    action: str = ""  # the permission, unless it is the request's own
    keys: tuple[tuple[str, str], ...] = ()  # more condition keys, each with the path to its value


def _makes(kind: str, action: str, when: str = "") -> list[Row]:
    """A new EC2 resource. Tagging it in the same request takes a permission of its own."""
    tags = f"TagSpecifications[?ResourceType=='{kind}'].Tags[]"
    if_tagged = f"{when or '@'} && {tags} && '{kind}'"
    return [
        Row("new", if_tagged if when else f"'{kind}'", tags, f"ec2:{action}"),
        Row("new", if_tagged, tags, "ec2:CreateTags", (("ec2:CreateAction", f"'{action}'"),)),
    ]


def _passes(path: str, service: str, kind: str = "role") -> Row:
    return Row(kind, path, "", "iam:PassRole", (("iam:PassedToService", f"'{service}.amazonaws.com'"),))


_NO_RESOURCE = [Row("any", "'*'")]
_TEMPLATE = Row("launch-template", "LaunchTemplateId || LaunchTemplateName")
_NEW_PROFILE = "InstanceProfileName && join('', [Path || '/', InstanceProfileName])"
_QUEUE = "QueueUrl || QueueName"

# The paths of the two launches lead into each pool's launch data, with its template and overrides merged in.
_PLACE = [
    Row("image", "ImageId"),
    Row("subnet", "[SubnetId, NetworkInterfaces[].SubnetId][]"),
    Row("placement-group", "Placement.GroupId || Placement.GroupName"),
    _TEMPLATE,
]
_RUN = [
    *_makes("instance", "RunInstances"),
    *_makes("volume", "RunInstances"),
    *_makes("network-interface", "RunInstances"),
    *_makes("spot-instances-request", "RunInstances", when="IsSpot"),  # checked only if it gets tags
    *(
        row._replace(action="ec2:RunInstances")
        for row in (
            *_PLACE,
            Row("security-group", "SecurityGroupIds"),
            Row("network-interface", "NetworkInterfaces[].NetworkInterfaceId"),
            Row("snapshot", "BlockDeviceMappings[].Ebs.SnapshotId"),
            Row("key-pair", "KeyName"),
            Row("capacity-reservation", "CapacityReservationId"),
        )
    ),
    _passes("IamInstanceProfile.[Name || Arn]", "ec2", kind="role-of-profile"),
]
_FLEET = [row for kind in ("fleet", "instance", "volume") for row in _makes(kind, "CreateFleet")]

# The first pattern that matches applies.
ROWS: dict[str, list[Row]] = {
    "ec2:RunInstances": _RUN,
    "ec2:CreateFleet": [*_FLEET, *_PLACE, *_RUN],  # a fleet launches with its caller's permissions
    "ec2:(Terminate|Stop|Start|Reboot)Instances": [Row("instance", "InstanceIds")],
    "ec2:(Describe|Modify)InstanceAttribute|ec2:ModifyInstanceMetadataOptions": [
        Row("instance", "InstanceId")
    ],
    "ec2:(Create|Delete)Tags": [Row("by-id", "Resources", "Tags")],
    "ec2:CreateLaunchTemplate": _makes("launch-template", "CreateLaunchTemplate"),
    "ec2:(Delete|Modify)LaunchTemplate|ec2:(Create|Delete)LaunchTemplateVersions?": [_TEMPLATE],
    "ec2:DeleteFleets|ec2:ModifyFleet|ec2:DescribeFleetInstances": [Row("fleet", "FleetIds || FleetId")],
    r"ec2:Describe\w+|ec2:GetInstanceTypesFromInstanceRequirements": _NO_RESOURCE,
    r"autoscaling:Describe\w+": _NO_RESOURCE,
    "autoscaling:(CreateOrUpdate|Delete)Tags": [Row("group", "Tags[].ResourceId", "Tags")],
    "autoscaling:(TerminateInstanceInAutoScalingGroup|SetInstanceHealth)": [Row("group-of", "InstanceId")],
    r"autoscaling:\w+": [Row("group", "AutoScalingGroupName", "Tags")],
    "eks:ListClusters": _NO_RESOURCE,
    "eks:CreateNodegroup": [Row("cluster", "clusterName", "tags"), _passes("nodeRole", "eks")],
    "eks:(DescribeCluster|ListNodegroups)": [Row("cluster", "name || clusterName")],
    r"eks:(Describe|Update|Delete)Nodegroup\w*": [Row("nodegroup", "nodegroupName")],
    "iam:List(InstanceProfiles|Roles)": _NO_RESOURCE,
    "iam:GetRole|iam:ListInstanceProfilesForRole": [Row("role", "RoleName")],
    "iam:CreateInstanceProfile": [
        Row("new-profile", _NEW_PROFILE, "Tags"),
        Row("new-profile", f"Tags && {_NEW_PROFILE}", "Tags", "iam:TagInstanceProfile"),
    ],
    "iam:AddRoleToInstanceProfile": [Row("profile", "InstanceProfileName"), _passes("RoleName", "ec2")],
    "iam:(Get|Delete|Tag|RemoveRoleFrom)InstanceProfile": [Row("profile", "InstanceProfileName", "Tags")],
    "ssm:GetParameter(s|sByPath)?": [Row("parameter", "Name || Names || Path")],
    "sqs:ListQueues": _NO_RESOURCE,
    **{
        f"sqs:{action}Batch": [Row("queue", _QUEUE, action=f"sqs:{action}")]
        for action in ("SendMessage", "DeleteMessage", "ChangeMessageVisibility")
    },
    r"sqs:\w+": [Row("queue", _QUEUE, "Tags || tags")],
    r"pricing:\w+": _NO_RESOURCE,
    r"arc-zonal-shift:\w+": [
        Row("any", "'*'", keys=(("arc-zonal-shift:ResourceIdentifier", "resourceIdentifier"),))
    ],
}
SERVICES = frozenset(pattern.partition(":")[0] for pattern in ROWS)
