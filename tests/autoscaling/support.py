"""Shorthands for groups and node groups."""

import itertools
import json
from collections import Counter

from tests.support.aws import error_of

ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]
ROLE = "arn:aws:iam::123456789012:role/hooks"

_serials = itertools.count(1)


def code_of(call, *args, **kwargs):
    return error_of(call, *args, **kwargs)["Code"]


def group_tags(tags, propagate=True):
    return [{"Key": key, "Value": value, "PropagateAtLaunch": propagate} for key, value in tags.items()]


def mixed(template, *overrides, **distribution):
    """An override may be a dict or an instance type."""
    overrides = [{"InstanceType": o} if isinstance(o, str) else o for o in overrides]
    return {
        "LaunchTemplate": {"LaunchTemplateSpecification": template, "Overrides": overrides},
        "InstancesDistribution": distribution,
    }


def new_version(aws, template, **data):
    """Returns the specification of a version that differs from the first by `data`."""
    template_id = template["LaunchTemplateId"]
    made = aws.ec2.create_launch_template_version(
        LaunchTemplateId=template_id, SourceVersion="1", LaunchTemplateData=data
    )
    return {"LaunchTemplateId": template_id, "Version": str(made["LaunchTemplateVersion"]["VersionNumber"])}


def listen(aws):
    """Returns a function that gives Auto Scaling's events since it was last called."""
    url = aws.sqs.create_queue(QueueName="events")["QueueUrl"]
    arn = aws.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    aws.events.put_rule(Name="scaling", EventPattern=json.dumps({"source": ["aws.autoscaling"]}))
    aws.events.put_targets(Rule="scaling", Targets=[{"Id": "queue", "Arn": arn}])
    return lambda: aws.drain_events("events")


class Group:
    """Any action of the client is a method, with the group's name filled in."""

    def __init__(self, aws, name):
        self.aws, self.name = aws, name

    @classmethod
    def create(cls, aws, size=0, **settings):
        if not settings.keys() & {"LaunchTemplate", "MixedInstancesPolicy", "LaunchConfigurationName"}:
            settings["LaunchTemplate"] = aws.template()
        if "VPCZoneIdentifier" not in settings:
            settings.setdefault("AvailabilityZones", ZONES)
        group = cls(aws, f"group-{next(_serials)}")
        group.create_auto_scaling_group(**{"MinSize": 0, "MaxSize": 20, "DesiredCapacity": size, **settings})
        return group

    def __getattr__(self, action):
        call = getattr(self.aws.autoscaling, action)
        return lambda **arguments: call(AutoScalingGroupName=self.name, **arguments)

    def described(self):
        found = self.aws.autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[self.name])
        return next(iter(found["AutoScalingGroups"]), None)

    def members(self):
        return self.described()["Instances"]

    def each(self, field):
        return [member.get(field) for member in self.members()]

    def ids(self):
        return self.each("InstanceId")

    def states(self):
        return self.each("LifecycleState")

    def zones(self):
        return Counter(zone[-1] for zone in self.each("AvailabilityZone"))

    def versions(self):
        return sorted(template["Version"] for template in self.each("LaunchTemplate"))

    def markets(self):
        return Counter(
            i.get("InstanceLifecycle", "on-demand") for i in self.aws.instances(InstanceIds=self.ids())
        )

    def activities(self):
        return self.describe_scaling_activities()["Activities"]

    def warm(self):
        return {m["InstanceId"]: m["LifecycleState"] for m in self.describe_warm_pool()["Instances"]}

    def refresh(self):
        return self.describe_instance_refreshes()["InstanceRefreshes"][0]

    def resize(self, size):
        self.set_desired_capacity(DesiredCapacity=size)

    def update(self, **settings):
        self.update_auto_scaling_group(**settings)

    def terminate(self, instance_id, decrement=True):
        return self.aws.autoscaling.terminate_instance_in_auto_scaling_group(
            InstanceId=instance_id, ShouldDecrementDesiredCapacity=decrement
        )

    def hook(self, transition, name="hook", **settings):
        transition = f"autoscaling:EC2_INSTANCE_{transition}"
        self.put_lifecycle_hook(LifecycleHookName=name, LifecycleTransition=transition, **settings)

    def complete(self, result="CONTINUE", name="hook", **which):
        self.complete_lifecycle_action(LifecycleHookName=name, LifecycleActionResult=result, **which)


class NodeGroup:
    """Of the bootstrapped cluster `demo`."""

    def __init__(self, aws, name="workers"):
        self.aws, self.key = aws, {"clusterName": "demo", "nodegroupName": name}

    @classmethod
    def create(cls, aws, cluster, size=1, **settings):
        defaults = {
            "nodeRole": cluster["node_role_arn"],
            "subnets": cluster["subnet_ids"],
            "scalingConfig": {"minSize": 0, "maxSize": 5, "desiredSize": size},
        }
        node_group = cls(aws)
        node_group.create_nodegroup(**defaults | settings)
        return node_group

    def __getattr__(self, action):
        return lambda **arguments: getattr(self.aws.eks, action)(**self.key, **arguments)

    def described(self):
        return self.describe_nodegroup()["nodegroup"]

    def group(self):
        return Group(self.aws, self.described()["resources"]["autoScalingGroups"][0]["name"])

    def update(self, update_id):
        return self.aws.eks.describe_update(
            name="demo", nodegroupName=self.key["nodegroupName"], updateId=update_id
        )["update"]
