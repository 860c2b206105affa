"""With `enforce_iam`, a role may do what its policies allow."""

import json

import pytest

from tests.support.aws import allow, as_role, error_of, ids_in, tag_list, tag_specs

pytestmark = [pytest.mark.kwok(enforce_iam=True), pytest.mark.parametrize("kwok", ["local"], indirect=True)]

EC2 = "arn:aws:ec2:us-east-1:*:"
NODE_ROLE = "arn:aws:iam::123456789012:role/KarpenterNodeRole-demo"


def deny(*arguments, **conditions):
    return allow(*arguments, **conditions) | {"Effect": "Deny"}


def test_a_refusal_is_awss_and_says_what_did_not_match(aws):
    owned = allow("ec2:Terminate*", EC2 + "instance/*", StringEquals={"aws:ResourceTag/team": "a"})
    role = as_role(aws, owned | {"Sid": "Owned"})
    ours, theirs = (aws.run(TagSpecifications=tag_specs({"team": team}))[0] for team in "ab")
    for dry_run in (True, False):
        assert error_of(role.ec2.terminate_instances, InstanceIds=[ours, theirs], DryRun=dry_run) == {
            "Code": "UnauthorizedOperation",
            "Status": 403,
            "Message": "You are not authorized to perform this operation. "
            "User: arn:aws:sts::123456789012:assumed-role/mine/test is not authorized to perform: "
            f"ec2:TerminateInstances on resource: arn:aws:ec2:us-east-1:123456789012:instance/{theirs} "
            "because no identity-based policy allows the ec2:TerminateInstances action. "
            'In statement Owned of own, aws:ResourceTag/team is ["b"], which fails StringEquals ["a"].',
        }
    assert (
        error_of(role.ec2.terminate_instances, InstanceIds=[ours], DryRun=True)["Code"] == "DryRunOperation"
    )
    assert error_of(role.ec2.terminate_instances, InstanceIds=["i-0"])["Code"] == "InvalidInstanceID.NotFound"
    assert error_of(role.ec2.stop_instances, InstanceIds=["i-0"])["Code"] == "UnauthorizedOperation"
    role.ec2.terminate_instances(InstanceIds=[ours])
    assert aws.live_ids() == [theirs]


@pytest.mark.kwok(enforce_iam=False)
def test_without_the_setting_a_role_may_do_anything(aws):
    assert as_role(aws, deny("*")).run()


def test_a_launch_needs_each_resource_that_it_uses_or_makes(aws, kwok):
    kwok.bootstrap("demo")
    tags = tag_specs({"team": "a"}, "instance", "spot-instances-request")
    profile, market = {"Name": "KarpenterNodeRole-demo"}, {"MarketType": "spot"}
    template = aws.template(IamInstanceProfile=profile, TagSpecifications=tags, InstanceMarketOptions=market)
    kinds = (
        "image subnet security-group launch-template instance volume network-interface spot-instances-request"
    )
    needed = {
        **{f":{kind}/": allow("ec2:RunInstances", f"{EC2}{kind}/*") for kind in kinds.split()},
        "ec2:CreateTags": allow("ec2:CreateTags", StringEquals={"ec2:CreateAction": ["RunInstances"]}),
        NODE_ROLE: allow(
            "iam:PassRole", NODE_ROLE, StringEquals={"iam:PassedToService": "ec2.amazonaws.com"}
        ),
    }
    fleets = [
        allow("ec2:CreateFleet"),
        allow("ec2:CreateTags", StringEquals={"ec2:CreateAction": "CreateFleet"}),
    ]
    for missing, statement in needed.items():
        role = as_role(aws, *fleets, *(each for each in needed.values() if each is not statement))
        assert missing in error_of(role.run, LaunchTemplate=template)["Message"]
        assert missing in error_of(role.fleet, template=template, market="spot")["Message"]
    assert aws.instances() == []
    role = as_role(aws, *needed.values())
    assert "ec2:CreateFleet on" in error_of(role.fleet, template=template)["Message"]
    (instance_id,) = role.run(LaunchTemplate=template)
    assert error_of(role.ec2.create_tags, Resources=[instance_id], Tags=tag_list({"a": "b"}))["Status"] == 403
    assert ids_in(as_role(aws, *fleets, *needed.values()).fleet(template=template, market="spot"))


def test_a_fleets_dry_run_needs_no_permission_to_run_instances(aws):
    template, role = aws.template(), as_role(aws, allow("ec2:*"), deny("ec2:RunInstances"))
    assert error_of(role.fleet, template=template, DryRun=True)["Code"] == "DryRunOperation"
    assert error_of(role.fleet, template=template)["Code"] == "UnauthorizedOperation"
    role = as_role(aws, allow("ec2:*"), deny("ec2:CreateFleet"))
    assert error_of(role.fleet, template=template, DryRun=True)["Code"] == "UnauthorizedOperation"


def test_every_override_of_a_fleet_counts(aws):
    template, subnets = aws.template(), [aws.subnet("a"), aws.subnet("b")]
    role = as_role(aws, allow("ec2:*"), deny("ec2:*", f"{EC2}subnet/{subnets[1]}"))
    overrides = [{"InstanceType": "m5.large", "SubnetId": subnet} for subnet in subnets]
    message = error_of(role.fleet, template=template, overrides=overrides)["Message"]
    assert f"{subnets[1]} with an explicit deny in an identity-based policy" in message
    assert ids_in(role.fleet(template=template, overrides=overrides[:1]))


CONDITIONS = [  # each with the request's tags that it lets through, and some that it does not
    ("StringEquals", "aws:RequestTag/Team", ["a", "b"], {"team": "b"}, [{"team": "B"}, {"x": "b"}]),
    ("StringEqualsIgnoreCase", "aws:RequestTag/team", "a", {"team": "A"}, [{"team": "b"}]),
    ("StringNotEquals", "aws:RequestTag/team", ["a", "b"], {"x": "a"}, [{"team": "b"}]),
    ("StringLike", "aws:RequestTag/team", "[a]?*", {"team": "[a]b"}, [{"team": "ab"}, {"team": "[a]"}]),
    ("StringEqualsIfExists", "aws:RequestTag/team", "a", {"x": "b"}, [{"team": "b"}]),
    ("Null", "aws:RequestTag/team", False, {"team": ""}, [{"x": "a"}]),
    ("ForAllValues:StringEquals", "aws:TagKeys", ["a", "b"], {"a": ""}, [{"a": "", "c": ""}]),
    ("ForAnyValue:StringEquals", "aws:TagKeys", ["a", "b"], {"a": "", "c": ""}, [{"c": ""}]),
    ("ForAnyValue:StringNotLike", "aws:TagKeys", "a*", {"a": "", "c": ""}, [{"ab": ""}]),
]


def test_condition_operators(aws):
    ids = aws.run()
    for operator, key, values, allowed, refused in CONDITIONS:
        role = as_role(aws, allow("ec2:CreateTags", **{operator: {key: values}}))
        role.ec2.create_tags(Resources=ids, Tags=tag_list(allowed))
        for tags in refused:
            assert key in error_of(role.ec2.create_tags, Resources=ids, Tags=tag_list(tags))["Message"]


def test_regions_and_negated_elements(aws):
    elsewhere = {"StringNotEquals": {"aws:RequestedRegion": "us-east-1"}}
    guard = {"Effect": "Deny", "NotAction": "ec2:DescribeRegions", "Resource": "*", "Condition": elsewhere}
    role = as_role(aws, {"Effect": "Allow", "Action": "*", "NotResource": EC2 + "image/*"}, guard)
    assert role.instances() == [] and role.elsewhere("eu-west-1").ec2.describe_regions()
    assert "explicit deny" in error_of(role.elsewhere("eu-west-1").instances)["Message"]
    assert ":image/" in error_of(role.run)["Message"]


def test_what_is_not_modelled_is_reported_where_it_decides(aws, caplog):
    address = {"IpAddress": {"aws:SourceIp": "10.0.0.0/8"}}
    doubtful = {
        "aws:SourceIp": [allow("ec2:*", **address)],
        "key aws:SourceIp": [allow("ec2:*"), deny("ec2:*", **address)],
        "${aws:userid}": [allow("ec2:*", StringEquals={"aws:RequestedRegion": "${aws:userid}"})],
        "this action's resource": [allow("ec2:*", EC2 + "vpc/*")],
    }
    for named, statements in doubtful.items():
        error = error_of(as_role(aws, *statements).ec2.create_vpc, CidrBlock="10.0.0.0/16")
        assert error["Code"] == "UnsupportedOperation" and f"{named} is not modelled" in error["Message"]
        assert error["Message"] in caplog.text
    assert as_role(aws, allow("ec2:*", **address), allow("ec2:*")).run()
    assert error_of(as_role(aws, allow("ec2:*", **address), deny("ec2:*")).run)["Status"] == 403


def test_managed_policies_boundaries_and_session_policies(aws):
    def document(action):
        return json.dumps({"Version": "2012-10-17", "Statement": allow(action)})

    role = as_role(aws, allow("sqs:*"))
    arn = aws.iam.create_policy(PolicyName="managed", PolicyDocument=document("eks:*"))["Policy"]["Arn"]
    aws.iam.attach_role_policy(RoleName="mine", PolicyArn=arn)
    assert error_of(role.instances)["Status"] == 403
    aws.iam.create_policy_version(PolicyArn=arn, PolicyDocument=document("ec2:*"), SetAsDefault=True)
    assert role.instances() == []
    aws.iam.put_role_permissions_boundary(RoleName="mine", PermissionsBoundary=arn)
    assert "no permissions boundary allows" in error_of(role.sqs.list_queues)["Message"]
    narrowed = as_role(aws, allow("*"), Policy=document("ec2:Describe*"))
    assert narrowed.instances() == [] and "no session policy allows" in error_of(narrowed.run)["Message"]
    assert error_of(as_role(aws, allow("*"), Policy="{").instances)["Code"] == "MalformedPolicyDocument"


def test_the_other_services_that_autoscalers_call(aws, kwok):
    cluster = kwok.bootstrap("demo")
    name, tags = {"AutoScalingGroupName": "nodes"}, tag_list({"team": "a"})
    sizes = {"MinSize": 1, "MaxSize": 3, "AvailabilityZones": ["us-east-1a"]}
    aws.autoscaling.create_auto_scaling_group(**name, **sizes, LaunchTemplate=aws.template(), Tags=tags)
    member = {"InstanceId": aws.live_ids()[0], "ShouldDecrementDesiredCapacity": False}
    queue = {"QueueUrl": aws.sqs.get_queue_url(QueueName="demo")["QueueUrl"]}
    subnets = [subnet["SubnetId"] for subnet in aws.ec2.describe_subnets()["Subnets"][:1]]
    nodegroup = {"clusterName": "demo", "nodegroupName": "a"}
    profile = {"InstanceProfileName": "new"}
    image = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"
    tagged = {"StringEquals": {"aws:ResourceTag/team": "a"}}
    shifted = {"StringEquals": {"arc-zonal-shift:ResourceIdentifier": cluster["cluster_arn"]}}
    groups = "arn:aws:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/nodes"
    profiles = "arn:aws:iam::123456789012:instance-profile/p/new"
    calls = [
        ("autoscaling.set_desired_capacity", name | {"DesiredCapacity": 2}, groups, tagged),
        ("autoscaling.terminate_instance_in_auto_scaling_group", member, groups, tagged),
        ("eks.describe_cluster", {"name": "demo"}, cluster["cluster_arn"], {}),
        (
            "eks.create_nodegroup",
            nodegroup | {"nodeRole": NODE_ROLE, "subnets": subnets},
            [cluster["cluster_arn"], NODE_ROLE],
            {},
        ),
        ("eks.describe_nodegroup", nodegroup, "arn:aws:eks:*:*:nodegroup/demo/a/*", {}),
        ("iam.create_instance_profile", profile | {"Path": "/p/", "Tags": tags}, profiles, tagged),
        ("iam.get_instance_profile", profile, profiles, tagged),
        ("sqs.receive_message", queue, "arn:aws:sqs:us-east-1:123456789012:demo", {}),
        ("ssm.get_parameter", {"Name": image}, "arn:aws:ssm:us-east-1::parameter/aws/service/*", {}),
        (
            "arc_zonal_shift.get_managed_resource",
            {"resourceIdentifier": cluster["cluster_arn"]},
            "*",
            shifted,
        ),
    ]
    role = as_role(aws, allow("s3:*"))
    for spelled, arguments, resource, conditions in calls:
        service, method = spelled.split(".")
        call = getattr(getattr(role, service), method)
        as_role(aws, allow("*"), deny("*", resource, **conditions))
        assert error_of(call, **arguments)["Code"].startswith("AccessDenied"), spelled
        as_role(aws, allow("*", resource, **conditions))
        call(**arguments)
