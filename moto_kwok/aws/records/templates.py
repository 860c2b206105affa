"""Launch templates, and the key pairs that they name."""

from moto.ec2.models import EC2Backend, ec2_backends
from moto.ec2.models.key_pairs import KeyPair
from moto.ec2.models.launch_templates import LaunchTemplate, LaunchTemplateVersion

from moto_kwok.aws.records.fields import Fields, Json, parse_time, parse_user_data
from moto_kwok.aws.records.kind import Kind

_VERSION = Fields(
    VersionNumber="number",
    VersionDescription="description",
    CreateTime=("create_time", parse_time),
    LaunchTemplateData="data",
)


def _build_version(template: LaunchTemplate, record: Json) -> LaunchTemplateVersion:
    data = record["LaunchTemplateData"]
    if "UserData" in data:
        data["UserData"] = parse_user_data(data["UserData"])
    spot = (data.get("InstanceMarketOptions") or {}).get("SpotOptions") or {}
    if "ValidUntil" in spot:
        spot["ValidUntil"] = parse_time(spot["ValidUntil"])
    return _VERSION.load(LaunchTemplateVersion(template, record["VersionNumber"], data, ""), record)


def _build_template(ec2: EC2Backend, template_id: str, record: Json) -> LaunchTemplate:
    template = LaunchTemplate(ec2, record["LaunchTemplateName"], {}, "", {})
    template.id = template_id
    template.versions = [_build_version(template, version) for version in record["Versions"]]
    record["NextVersionNumber"] = max(record.get("NextVersionNumber", 0), template.versions[-1].number + 1)
    ec2.launch_template_name_to_ids[template.name] = template_id
    ec2.launch_template_insert_order.append(template_id)
    return template


def _copy_tags(ec2: EC2Backend, template: LaunchTemplate, record: Json) -> None:
    template.tags = template.get_tags()


TEMPLATES = Kind[EC2Backend, LaunchTemplate](
    "LaunchTemplate",
    ec2_backends,
    prefix="lt",
    is_numerous=True,
    table=lambda ec2: ec2.launch_templates,
    build=_build_template,
    dump=lambda ec2, template: {"Versions": list(map(_VERSION.dump, template.versions))},
    resume=_copy_tags,
    # These actions may give only a template's name.
    affected_by=lambda ec2, action: ec2.launch_templates if "LaunchTemplate" in action else (),
    fields=Fields(
        "DefaultVersionNumber NextVersionNumber",
        LaunchTemplateName="name",
        CreateTime=("create_time", parse_time),
        optional=["NextVersionNumber"],  # moto 5.2.0 lacks it
    ),
)


def _build_key_pair(ec2: EC2Backend, pair_id: str, record: Json) -> KeyPair:
    """A key pair without its private key, which is not stored, as on AWS."""
    pair = ec2.key_pairs[record["KeyName"]] = KeyPair("", "", "", b"", b"", {}, ec2)
    pair.id = pair_id
    return pair


KEY_PAIRS = Kind[EC2Backend, KeyPair](
    "KeyPair",
    ec2_backends,
    prefix="key",
    table=lambda ec2: {pair.id: pair for pair in list(ec2.key_pairs.values())},
    build=_build_key_pair,
    fields=Fields(
        "KeyName KeyType KeyFingerprint",
        PublicKey=("material_public", str.encode),
        CreateTime=("create_time", parse_time),
    ),
)
