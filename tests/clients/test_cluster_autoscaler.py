"""Requests shaped as Cluster Autoscaler 1.36.1 sends them, and the parts of each answer that it acts on.

tests/e2e proves the same with the real autoscaler, where its binary is at hand.
"""

import datetime as dt

from tests.autoscaling.support import Group, NodeGroup, group_tags, mixed
from tests.support.aws import where

ENABLED, OWNED = "k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/demo"
IMAGE_PARAMETER = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"


def discover(aws, *filters):
    found = aws.autoscaling.describe_auto_scaling_groups(Filters=list(filters), MaxRecords=100)
    return {group["AutoScalingGroupName"] for group in found["AutoScalingGroups"]}


def template_data(aws, specification):
    """It asks by name, even if the group was given an id."""
    (version,) = aws.ec2.describe_launch_template_versions(
        LaunchTemplateName=specification["LaunchTemplateName"], Versions=[specification["Version"]]
    )["LaunchTemplateVersions"]
    return version["LaunchTemplateData"]


def test_discovery_needs_every_tag_and_finds_node_groups(aws, kwok):
    managed = NodeGroup.create(aws, kwok.bootstrap("demo"), size=0).group()
    tagged = Group.create(aws, Tags=group_tags({ENABLED: "", OWNED: "shared"}))
    Group.create(aws, Tags=group_tags({ENABLED: "true"}))

    assert discover(aws, where("tag-key", ENABLED), where("tag-key", OWNED)) == {managed.name, tagged.name}
    assert discover(aws, where("tag-key", ENABLED), where(f"tag:{OWNED}", "owned")) == {managed.name}


def test_an_empty_node_group_tells_its_instance_type(aws, kwok):
    node_group = NodeGroup.create(aws, kwok.bootstrap("demo"), size=0, instanceTypes=["m6i.large"])

    described = node_group.group().described()

    assert "LaunchTemplate" not in described  # it would win over the policy
    template = described["MixedInstancesPolicy"]["LaunchTemplate"]
    assert [override["InstanceType"] for override in template["Overrides"]] == ["m6i.large"]
    assert "InstanceType" not in template_data(aws, template["LaunchTemplateSpecification"])


def test_an_empty_group_with_requirements_leads_to_a_type_that_meets_them(aws):
    image_id = aws.ssm.get_parameter(Name=IMAGE_PARAMETER)["Parameter"]["Value"]
    override = {"InstanceRequirements": {"VCpuCount": {"Min": 8, "Max": 8}, "MemoryMiB": {"Min": 32768}}}
    policy = mixed(aws.template(ImageId=image_id, InstanceType=None), override)
    group = Group.create(aws, MixedInstancesPolicy=policy)

    template = group.described()["MixedInstancesPolicy"]["LaunchTemplate"]
    data = template_data(aws, template["LaunchTemplateSpecification"])
    (image,) = aws.ec2.describe_images(ImageIds=[data["ImageId"]])["Images"]
    first = aws.ec2.get_instance_types_from_instance_requirements(
        ArchitectureTypes=[image["Architecture"]],
        VirtualizationTypes=[image["VirtualizationType"]],
        InstanceRequirements=template["Overrides"][0]["InstanceRequirements"],
    )["InstanceTypes"][0]

    (sizes,) = aws.ec2.describe_instance_types(InstanceTypes=[first["InstanceType"]])["InstanceTypes"]
    assert sizes["VCpuInfo"]["DefaultVCpus"] == 8
    assert sizes["MemoryInfo"]["SizeInMiB"] >= 32768


def test_members_spell_the_provider_ids_of_their_nodes(aws, kwok):
    group = Group.create(aws)

    group.set_desired_capacity(DesiredCapacity=3, HonorCooldown=False)

    spelled = [f"aws:///{member['AvailabilityZone']}/{member['InstanceId']}" for member in group.members()]
    assert len(spelled) == 3
    assert sorted(spelled) == sorted(node["spec"]["providerID"] for node in kwok.nodes())


def test_each_request_in_a_shortage_has_a_failure_of_its_own_and_can_be_withdrawn(aws, kwok):
    kwok.set_capacity("m5.large", 0)
    group = Group.create(aws)

    for size in (1, 2):
        asked = dt.datetime.now(dt.timezone.utc)
        group.set_desired_capacity(DesiredCapacity=size, HonorCooldown=False)
        latest = group.activities()[0]
        assert (latest["StatusCode"], latest["StartTime"] >= asked) == ("Failed", True)

    group.set_desired_capacity(DesiredCapacity=0, HonorCooldown=False)
    kwok.set_capacity("m5.large", None)
    kwok.advance(60)
    assert aws.live_ids() == []
