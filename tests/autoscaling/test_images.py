import pytest

from tests.autoscaling.support import code_of
from tests.support.aws import where

pytestmark = pytest.mark.usefixtures("no_sample_images")  # some have the names that are sought here

UBUNTU = "/aws/service/canonical/ubuntu/server/24.04/stable/current/arm64/hvm/ebs-gp3/ami-id"


def named(aws, spelled):
    owner, _, pattern = spelled.partition("/")
    return aws.ec2.describe_images(Owners=[owner], Filters=[where("name", pattern)])["Images"]


@pytest.mark.parametrize(
    ("spelled", "architecture"),
    [
        ("099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20250610", "x86_64"),
        ("099720109477/ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-arm64-server-*", "arm64"),
        ("136693071363/debian-12-amd64-20250316-2053", "x86_64"),
        ("075585003325/Flatcar-stable-*-arm64-hvm", "arm64"),
        ("075585003325/Flatcar-beta-4230.1.1-hvm", "x86_64"),
        ("137112412989/al2023-ami-2023.*-kernel-6.1-x86_64", "x86_64"),
        ("amazon/amzn2-ami-kernel-5.10-hvm-2.0.*-arm64-gp2", "arm64"),
    ],
)
def test_by_owner_and_name(aws, spelled, architecture):
    assert [image["Architecture"] for image in named(aws, spelled)] == [architecture]


@pytest.mark.parametrize(
    ("path", "prefix"),
    [
        (UBUNTU, "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-"),
        ("/aws/service/debian/release/bookworm/latest/amd64", "debian-12-amd64-"),
    ],
)
def test_by_parameter(aws, path, prefix):
    image_id = aws.ssm.get_parameter(Name=path)["Parameter"]["Value"]
    assert aws.ec2.describe_images(ImageIds=[image_id])["Images"][0]["Name"].startswith(prefix)


def test_publishing_moves_the_parameter(aws, kwok):
    before = aws.ssm.get_parameter(Name=UBUNTU)["Parameter"]["Value"]
    kwok.publish_image("ubuntu")
    assert aws.ssm.get_parameter(Name=UBUNTU)["Parameter"]["Value"] != before


def test_what_was_never_published_is_not_found(aws):
    assert named(aws, "136693071363/debian-12-amd64-20259999-1") == []
    assert code_of(aws.ssm.get_parameter, Name=UBUNTU.replace("24.04", "23.05")) == "ParameterNotFound"
