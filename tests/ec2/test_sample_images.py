"""moto's sample images are built on demand, and the answers are the same."""

import time_machine
from moto import mock_aws
from moto.ec2.models import ec2_backends

from moto_kwok import mock_kwok
from tests.support.aws import Account

SAMPLE, OTHER = "ami-12c6146b", "ami-03cf127a"


def transcript(aws):
    with time_machine.travel(1_700_000_000, tick=False) as clock:
        aws.ec2.enable_ebs_encryption_by_default()
        clock.shift(60)
        one = aws.ec2.describe_images(ImageIds=[SAMPLE])["Images"]
        aws.ec2.create_tags(Resources=[SAMPLE], Tags=[{"Key": "team", "Value": "blue"}])
        aws.ec2.deregister_image(ImageId=OTHER)
        aws.ec2.register_image(Name="own")
        snapshots, images = aws.ec2.describe_snapshots()["Snapshots"], aws.ec2.describe_images()["Images"]
    return (
        [(i["Name"], i["CreationDate"], i["OwnerId"], i.get("Tags") or None) for i in one + images],
        [
            (s["Description"].split("ami-")[0], s["OwnerId"], s["StartTime"], s["Encrypted"])
            for s in snapshots
        ],
    )


def test_the_answers_are_motos(boto_session):
    with mock_aws():
        expected = transcript(Account(boto_session))
    with mock_kwok():
        assert transcript(Account(boto_session)) == expected
    assert len(expected[0]) > 1000


def test_a_launch_builds_only_its_own(aws):
    aws.ec2.terminate_instances(InstanceIds=aws.run(ImageId=SAMPLE))
    assert list(ec2_backends["123456789012"]["us-east-1"].amis.data) == [SAMPLE]
