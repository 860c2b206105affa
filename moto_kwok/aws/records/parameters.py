"""The account's own SSM parameters. The public ones are made on demand."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from moto.ssm.models import Parameter, ssm_backends

from moto_kwok.aws.compat import private
from moto_kwok.aws.records.kind import Fields, Json, Kind, Records, moment

_VERSION = Fields(
    Name="name",
    Version="version",
    Type="parameter_type",
    Value="value",
    DataType="data_type",
    Description="description",
    AllowedPattern="allowed_pattern",
    KeyId="keyid",
    LastModifiedDate=("last_modified_date", moment),
    Labels="labels",
    Tier="tier",
    Policies="policies",
)


class ParameterKind(Kind):
    name, service, backends = "Parameter", "ssm", ssm_backends

    def resources(self, backend: Any) -> Mapping[str, Any]:
        entries = list(dict.items(private.parameters.of(backend)))
        return {name: versions for name, versions in entries if versions and not name.startswith("/aws/")}

    def dump(self, backend: Any, versions: list[Any]) -> Json:
        tagged, name = private.resource_tags.of(backend).get("Parameter", {}), versions[-1].name
        # moto files the tags of a top-level parameter under whichever spelling the caller used.
        spellings = dict.fromkeys([name, name.removeprefix("/"), "/" + name.removeprefix("/")])
        return {
            "History": [_VERSION.dump(version) for version in versions],
            "TagsByResourceId": {spelled: tagged[spelled] for spelled in spellings if tagged.get(spelled)},
        }

    def load(self, backend: Any, records: Records) -> None:
        for name, record in records.items():
            private.parameters.of(backend)[name] = [
                _new_version(backend, stored) for stored in record["History"]
            ]
            private.resource_tags.of(backend)["Parameter"].update(record["TagsByResourceId"])


def _new_version(backend: Any, record: Json) -> Any:
    modified = moment(record["LastModifiedDate"])
    version = Parameter(backend.account_id, "", "", "String", None, None, None, modified, 1, "text")
    _VERSION.load(version, record)
    return version


KINDS = (ParameterKind(),)
