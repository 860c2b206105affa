"""moto has public parameters of its own, for sample images that these tests do not load."""

import pytest

PATH = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"


@pytest.mark.parametrize("batch", [False, True])
def test_a_parameter_that_moto_also_has_names_an_image_that_exists(aws, batch):
    if batch:
        (parameter,) = aws.ssm.get_parameters(Names=[PATH])["Parameters"]
    else:
        parameter = aws.ssm.get_parameter(Name=PATH)["Parameter"]

    (image,) = aws.ec2.describe_images(ImageIds=[parameter["Value"]])["Images"]

    assert image["Name"].startswith("al2023-ami-")
