"""Writes the embedded API's `fields.csv`: `python -m tests.cluster.write_field_table FOLDER`.

FOLDER holds Kubernetes' repositories `api`, `apimachinery` and `apiextensions-apiserver`, at one release.
"""

import csv
import re
import sys
from pathlib import Path

from moto_kwok.cluster.embedded import kinds, schema

GROUPS = ("core", "apps", "batch", "policy", "coordination", "rbac", "autoscaling", "storage", "scheduling")
SOURCES = (
    *(f"api/{group}/v1/types.go" for group in GROUPS),
    "apimachinery/pkg/apis/meta/v1/types.go",
    "apiextensions-apiserver/pkg/apis/apiextensions/v1/types.go",
    "apiextensions-apiserver/pkg/apis/apiextensions/v1/types_jsonschema.go",
)
RENAMED = {"[]byte": "bytes", "UID": "string", "JSONSchemaPropsOrArray": "JSONSchemaProps"}
RENAMED |= dict.fromkeys(("FieldsV1", "JSONSchemaPropsOrStringArray"), "JSON")
FIELD = re.compile(r"((?:^\t//.*\n)*)^\t(?:\w+ +)?(\S+) +`(.*protobuf:.*)`", re.MULTILINE)


def rows(folder):
    # Where two packages share a name, the later one holds.
    source = "\n".join((folder / path).read_text() for path in SOURCES)
    structs = dict(re.findall(r"^type (\w+) struct \{\n(.*?)^\}", source, re.MULTILINE | re.DOTALL))
    aliases = dict(re.findall(r"^type (\w+) (?:= )?(\S*\w)$", source, re.MULTILINE)) | RENAMED

    def resolved(go_type):
        go_type = re.sub(r"\w+\.", "", go_type).replace("[]byte", "bytes")
        prefix, name = re.fullmatch(r"(.*?)(\w+)", re.sub(r"map\[\w+\]", "{}", go_type)).groups()
        return resolved(prefix + aliases[name]) if name in aliases else prefix + name

    roots = (*kinds.KINDS.values(), kinds.SCALE, kinds.EVICTION, kinds.DELETE_OPTIONS)
    messages = [kind.name for kind in roots]
    for message in messages:
        for comment, go_type, tag_text in FIELD.findall(structs.get(message, "")):
            tags = dict(re.findall(r'(\w+):"(.*?)"', tag_text))
            name, *options = tags["json"].split(",")
            keys = [tags["patchMergeKey"]] if "patchMergeKey" in tags else []
            keys += (key for key in re.findall(r"\+listMapKey=(\w+)", comment) if keys and key not in keys)
            field_type, number = resolved(go_type), tags["protobuf"].split(",")[1]
            always = "" if "omitempty" in options else "always"
            yield message, name, number, field_type, always, tags.get("patchStrategy", ""), " ".join(keys)
            if (inner := field_type.lstrip("*[]{}")) not in (*schema.SCALARS, *messages):
                messages.append(inner)


if __name__ == "__main__":
    with schema.TABLE.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("message", "field", "number", "type", "written", "patch_strategy", "merge_keys"))
        writer.writerows(rows(Path(sys.argv[1])))
