"""The account's own SSM parameters. The public ones are made on demand."""

from moto.ssm.models import Parameter, SimpleSystemManagerBackend, ssm_backends

from moto_kwok.aws.compat import private
from moto_kwok.aws.records.fields import Fields, Json, parse_time
from moto_kwok.aws.records.kind import Kind

_VERSION = Fields(
    "Name Version Value DataType Description AllowedPattern Labels Tier Policies",
    Type="parameter_type",
    KeyId="keyid",
    LastModifiedDate=("last_modified_date", parse_time),
)


def _own(ssm: SimpleSystemManagerBackend) -> dict[str, list[Parameter]]:
    entries = list(dict.items(private.parameters.of(ssm)))
    return {name: versions for name, versions in entries if versions and not name.startswith("/aws/")}


def _dump(ssm: SimpleSystemManagerBackend, versions: list[Parameter]) -> Json:
    tagged, name = private.resource_tags.of(ssm).get("Parameter", {}), versions[-1].name
    # moto files the tags of a top-level parameter under whichever spelling the caller used.
    spellings = dict.fromkeys([name, name.removeprefix("/"), "/" + name.removeprefix("/")])
    tags = {spelling: tagged[spelling] for spelling in spellings if tagged.get(spelling)}
    return {"History": list(map(_VERSION.dump, versions)), "TagsByResourceId": tags}


def _build(ssm: SimpleSystemManagerBackend, name: str, record: Json) -> list[Parameter]:
    versions = private.parameters.of(ssm)[name] = []
    for stored in record["History"]:
        blank = Parameter(
            ssm.account_id, "", "", "String", None, None, None, stored["LastModifiedDate"], 1, "text"
        )
        versions.append(_VERSION.load(blank, stored))
    private.resource_tags.of(ssm)["Parameter"].update(record["TagsByResourceId"])
    return versions


PARAMETERS = Kind("Parameter", ssm_backends, table=_own, build=_build, dump=_dump)
