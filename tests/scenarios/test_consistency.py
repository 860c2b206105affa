"""With `consistency_delay`, what is new is not there yet."""

import pytest

from tests.support.aws import error_of, ids_in, instance_id_of, tag_list, tag_specs, where

pytestmark = pytest.mark.kwok(consistency_delay="10m")


def test_a_new_instance_is_in_no_list_but_has_its_node(aws, kwok):
    def listed():
        statuses = aws.ec2.describe_instance_status()["InstanceStatuses"]
        tags = aws.ec2.describe_tags(Filters=[where("key", "team")])["Tags"]
        pages = aws.ec2.get_paginator("describe_instances").paginate(PaginationConfig={"PageSize": 5})
        paged = list(pages.search("Reservations[].Instances[].InstanceId"))
        assert paged == [status["InstanceId"] for status in statuses] == [tag["ResourceId"] for tag in tags]
        return paged

    old = aws.run(7, TagSpecifications=tag_specs({"team": "a"}))
    kwok.advance("6m")
    new = aws.run(7, TagSpecifications=tag_specs({"team": "a"}))
    assert listed() == []
    assert sorted(map(instance_id_of, kwok.nodes())) == sorted(old + new)
    kwok.advance("6m")
    assert listed() == old
    kwok.advance("6m")
    assert listed() == old + new


def test_a_new_instance_is_not_found_by_id_and_nothing_is_half_done(aws, kwok):
    (old,) = aws.run()
    kwok.advance("10m")
    (new,) = aws.run()
    calls = [
        (aws.ec2.describe_instances, {"InstanceIds": [old, new]}),
        (aws.ec2.describe_instance_attribute, {"InstanceId": new, "Attribute": "userData"}),
        (aws.ec2.create_tags, {"Resources": [old, new], "Tags": tag_list({"a": "b"})}),
        (aws.ec2.terminate_instances, {"InstanceIds": [old, new]}),
    ]
    for call, arguments in calls:
        error = error_of(call, **arguments)
        assert error["Code"] == "InvalidInstanceID.NotFound"
        assert new in error["Message"] and old not in error["Message"]
    assert (aws.state(old), aws.instance(old).get("Tags", [])) == ("running", [])
    kwok.advance("10m")
    for call, arguments in calls:
        call(**arguments)
    assert kwok.nodes() == []


def test_a_started_instance_is_not_new(aws, kwok):
    ids = aws.run()
    kwok.advance("10m")
    aws.ec2.stop_instances(InstanceIds=ids)
    aws.ec2.start_instances(InstanceIds=ids)
    assert aws.live_ids() == ids


def test_a_new_template_is_refused_at_launch(aws, kwok):
    by_id = aws.template()
    (described,) = aws.ec2.describe_launch_templates()["LaunchTemplates"]
    by_name = {"LaunchTemplateName": described["LaunchTemplateName"], "Version": "1"}
    assert error_of(aws.run, LaunchTemplate=by_id)["Code"] == "InvalidLaunchTemplateId.NotFound"
    assert error_of(aws.fleet, template=by_name)["Code"] == "InvalidLaunchTemplateName.NotFoundException"
    kwok.advance("10m")
    assert len(aws.run(LaunchTemplate=by_id) + ids_in(aws.fleet(template=by_name))) == 2


def test_a_new_profile_is_refused_at_launch(aws, kwok):
    template = aws.template(IamInstanceProfile={"Name": "nodes"})
    kwok.advance("10m")
    aws.iam.create_instance_profile(InstanceProfileName="nodes")
    error = error_of(aws.run, LaunchTemplate=template)
    assert error["Code"] == "InvalidParameterValue"
    assert "Invalid IAM Instance Profile name" in error["Message"]
    assert {pool["ErrorMessage"] for pool in aws.fleet(template=template)["Errors"]} == {error["Message"]}
    kwok.advance("10m")
    assert ids_in(aws.fleet(template=template))


def test_a_group_launches_from_a_new_template(aws, kwok):
    aws.autoscaling.create_auto_scaling_group(
        AutoScalingGroupName="nodes",
        LaunchTemplate=aws.template(),
        MinSize=2,
        MaxSize=2,
        AvailabilityZones=["us-east-1a"],
    )
    assert (len(kwok.nodes()), aws.instances()) == (2, [])
