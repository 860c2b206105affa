"""Launch templates, and the key pairs that they name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from moto.ec2.models.key_pairs import KeyPair
from moto.ec2.models.launch_templates import LaunchTemplate, LaunchTemplateVersion

from moto_kwok.aws.records.kind import Ec2Kind, Fields, Json, Records, load_user_data, moment

_TEMPLATE = Fields(
    LaunchTemplateName="name",
    CreateTime=("create_time", moment),
    DefaultVersionNumber="default_version_number",
    NextVersionNumber="next_version_number",
)
_VERSION = Fields(
    VersionNumber="number", VersionDescription="description", CreateTime=("create_time", moment)
)
_KEY_PAIR = Fields(
    KeyName="key_name",
    KeyType="key_type",
    KeyFingerprint="key_fingerprint",
    PublicKey=("material_public", str.encode),
    CreateTime=("create_time", moment),
)


class LaunchTemplateKind(Ec2Kind):
    name, prefix, is_numerous = "LaunchTemplate", "lt", True

    def resources(self, backend: Any) -> Mapping[str, Any]:
        templates: Mapping[str, Any] = backend.launch_templates
        return templates

    def suspects(self, backend: Any, action: str) -> list[str]:
        """These actions may give only a template's name."""
        return list(backend.launch_templates) if "LaunchTemplate" in action else []

    def dump(self, backend: Any, template: Any) -> Json:
        versions = [
            {**_VERSION.dump(version), "LaunchTemplateData": version.data} for version in template.versions
        ]
        return {**_TEMPLATE.dump(template), "Versions": versions}

    def load(self, backend: Any, records: Records) -> None:
        for template_id, record in records.items():
            template: Any = LaunchTemplate(backend, record["LaunchTemplateName"], {}, "", {})
            template.id = template_id
            template.versions = [_new_version(template, version) for version in record["Versions"]]
            template.next_version_number = template.versions[-1].number + 1
            _TEMPLATE.load(template, record)
            backend.launch_templates[template_id] = template
            backend.launch_template_name_to_ids[template.name] = template_id
            backend.launch_template_insert_order.append(template_id)

    def resume(self, backend: Any, records: Records) -> None:
        for template_id in records:
            template = backend.launch_templates[template_id]
            template.tags = template.get_tags()


class KeyPairKind(Ec2Kind):
    """The private key is left out, as on AWS."""

    name, prefix = "KeyPair", "key"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return {pair.id: pair for pair in list(backend.key_pairs.values())}

    def dump(self, backend: Any, pair: Any) -> Json:
        return _KEY_PAIR.dump(pair)

    def load(self, backend: Any, records: Records) -> None:
        for pair_id, record in records.items():
            pair = backend.key_pairs[record["KeyName"]] = KeyPair("", "", "", b"", b"", {}, backend)
            pair.id = pair_id
            _KEY_PAIR.load(pair, record)


def _new_version(template: Any, record: Json) -> Any:
    data = record["LaunchTemplateData"]
    if "UserData" in data:
        data["UserData"] = load_user_data(data["UserData"])
    spot = (data.get("InstanceMarketOptions") or {}).get("SpotOptions") or {}
    if "ValidUntil" in spot:
        spot["ValidUntil"] = moment(spot["ValidUntil"])
    version = LaunchTemplateVersion(template, record["VersionNumber"], data, "")
    _VERSION.load(version, record)
    return version


KINDS = (LaunchTemplateKind(), KeyPairKind())
