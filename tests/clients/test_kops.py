"""Requests shaped as kops v1.36.2 sends them, and the parts of each answer that it acts on.

tests/e2e proves the same with the real kops, where its binary is at hand.
"""

import pytest

from tests.autoscaling.support import ZONES, Group, code_of, group_tags, new_version
from tests.support.aws import instance_id_of, tag_list, where

CLUSTER = "example.k8s.local"
DETACHED = "kops.k8s.io/detached-from-asg"
TAGS = {"KubernetesCluster": CLUSTER, "kops.k8s.io/instancegroup": "nodes", "k8s.io/role/node": "1"}


@pytest.fixture
def group(aws):
    """Two members, of which the template has since changed."""
    template = aws.template()
    group = Group.create(aws, 2, LaunchTemplate=template, Tags=group_tags(TAGS))
    group.hook("TERMINATING", "nodes-NTHLifecycleHook", HeartbeatTimeout=300, DefaultResult="CONTINUE")
    latest = new_version(aws, template, InstanceType="c5.large")
    aws.ec2.modify_launch_template(
        LaunchTemplateId=latest["LaunchTemplateId"], DefaultVersion=latest["Version"]
    )
    return group


def node_ids(kwok):
    return set(map(instance_id_of, kwok.nodes()))


def test_a_group_is_found_by_the_value_of_its_cluster_tag(aws, group):
    Group.create(aws, Tags=group_tags({"KubernetesCluster": "other.k8s.local"}))

    tags = aws.autoscaling.describe_tags(Filters=[where("value", CLUSTER)])["Tags"]

    assert [(tag["ResourceType"], tag["ResourceId"]) for tag in tags] == [("auto-scaling-group", group.name)]
    assert "Status" not in group.described()  # else kops takes it for deleted
    assert group.describe_warm_pool()["Instances"] == []


def test_a_surge_leaves_the_stale_member_running_and_adds_a_current_one(aws, kwok, group):
    stale = group.ids()[0]
    assert group.versions() == ["1", "1"]

    aws.ec2.create_tags(Resources=[stale], Tags=tag_list({DETACHED: group.name}))
    group.detach_instances(InstanceIds=[stale], ShouldDecrementDesiredCapacity=False)

    assert group.versions() == ["1", "2"]
    assert node_ids(kwok) == {stale, *group.ids()}
    found = aws.instances(where(f"tag:{DETACHED}", group.name), where("tag:KubernetesCluster", CLUSTER))
    assert [instance["InstanceId"] for instance in found] == [stale]


def test_the_termination_hook_holds_up_neither_the_replacement_nor_the_nodes_removal(aws, kwok, group):
    deleted = group.ids()[0]

    aws.ec2.terminate_instances(InstanceIds=[deleted])

    assert sorted(group.states()) == ["InService", "InService", "Terminating:Wait"]
    assert node_ids(kwok) == set(group.ids()) - {deleted}
    kwok.advance(300)
    assert group.versions() == ["1", "2"]


@pytest.mark.parametrize("instance_type", ["t3.medium", "t4g.medium", "t3.micro"])
def test_its_default_types_are_offered_in_every_zone(aws, instance_type):
    offerings = aws.ec2.describe_reserved_instances_offerings(
        InstanceType=instance_type,
        InstanceTenancy="default",
        IncludeMarketplace=False,
        OfferingClass="standard",
        OfferingType="No Upfront",
        ProductDescription="Linux/UNIX (Amazon VPC)",
    )["ReservedInstancesOfferings"]

    assert {offering["InstanceType"] for offering in offerings} == {instance_type}
    assert {offering.get("AvailabilityZone") for offering in offerings} >= set(ZONES)


def test_a_preview_can_ask_about_a_group_that_does_not_exist_yet(aws):
    planned = Group(aws, f"nodes.{CLUSTER}")

    assert planned.describe_lifecycle_hooks(LifecycleHookNames=["kops-warmpool"])["LifecycleHooks"] == []
    assert code_of(planned.describe_warm_pool) == "ValidationError"


def test_a_subnet_keeps_its_hostname_type(aws):
    subnet_id = aws.subnet()

    aws.ec2.modify_subnet_attribute(SubnetId=subnet_id, PrivateDnsHostnameTypeOnLaunch="resource-name")

    (subnet,) = aws.ec2.describe_subnets(SubnetIds=[subnet_id])["Subnets"]
    assert subnet["PrivateDnsNameOptionsOnLaunch"]["HostnameType"] == "resource-name"


def test_deleting_a_subnet_frees_its_route_table(aws):
    (subnet,) = aws.ec2.describe_subnets(SubnetIds=[aws.subnet()])["Subnets"]
    table_id = aws.ec2.create_route_table(VpcId=subnet["VpcId"])["RouteTable"]["RouteTableId"]
    aws.ec2.associate_route_table(RouteTableId=table_id, SubnetId=subnet["SubnetId"])
    assert code_of(aws.ec2.delete_route_table, RouteTableId=table_id) == "DependencyViolation"

    aws.ec2.delete_subnet(SubnetId=subnet["SubnetId"])
    aws.ec2.delete_route_table(RouteTableId=table_id)

    assert aws.ec2.describe_route_tables(Filters=[where("route-table-id", table_id)])["RouteTables"] == []


def test_dhcp_options_can_be_deleted_after_their_vpc(aws):
    vpc_id = aws.ec2.create_vpc(CidrBlock="10.8.0.0/16")["Vpc"]["VpcId"]
    made = aws.ec2.create_dhcp_options(
        DhcpConfigurations=[{"Key": "domain-name", "Values": ["ec2.internal"]}]
    )
    options = {"DhcpOptionsId": made["DhcpOptions"]["DhcpOptionsId"]}
    aws.ec2.associate_dhcp_options(VpcId=vpc_id, **options)
    assert code_of(aws.ec2.delete_dhcp_options, **options) == "DependencyViolation"

    aws.ec2.delete_vpc(VpcId=vpc_id)
    aws.ec2.delete_dhcp_options(**options)

    assert code_of(aws.ec2.delete_dhcp_options, **options) == "InvalidDhcpOptionID.NotFound"
