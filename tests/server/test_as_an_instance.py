"""An agent's view from one instance of a sandbox on a server: its metadata, role and events."""

import json

import boto3
from botocore.utils import InstanceMetadataFetcher

import moto_kwok
from tests.server.test_commands import printed
from tests.support.aws import Account, allow, as_role, error_of


def test_metadata_permissions_consistency_and_events_stay_in_their_sandbox(server):
    with (
        moto_kwok.connect(server.url) as kwok,
        kwok.sandbox("mine", enforce_iam=True, consistency_delay="1h") as mine,
    ):
        aws = Account(boto3.Session(mine.env()["AWS_ACCESS_KEY_ID"], "testing"), server.url)
        as_role(aws, allow("ec2:Describe*"))
        aws.iam.create_instance_profile(InstanceProfileName="mine")
        aws.iam.add_role_to_instance_profile(InstanceProfileName="mine", RoleName="mine")
        mine.advance("1h")
        (instance_id,) = aws.run(IamInstanceProfile={"Name": "mine"})

        url = printed(server, "metadata-url", instance_id, "--sandbox", "mine").strip()
        assert url == mine.metadata_url(instance_id)
        keys = InstanceMetadataFetcher(timeout=60, base_url=url, env={}).retrieve_iam_role_credentials()
        agent = aws.with_key(keys["access_key"])
        assert agent.live_ids() == []
        mine.advance("1h")
        assert agent.live_ids() == [instance_id]
        assert f"{mine.account}:assumed-role/mine/{instance_id}" in error_of(agent.run)["Message"]

        events = json.loads(printed(server, "events", "*State-change*", "--sandbox", "mine"))
        assert [event["detail"]["state"] for event in events] == ["pending", "running"]
        assert (mine.events(), kwok.events()) == (events, [])
