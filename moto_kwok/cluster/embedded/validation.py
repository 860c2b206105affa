"""kube-apiserver's rules for names, labels, taints and ConfigMap data."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator

from moto_kwok.cluster.embedded.failures import Problem, bad_request, invalid
from moto_kwok.cluster.embedded.kinds import CONFIG_MAP, NAMESPACE, NODE, Kind
from moto_kwok.cluster.protocol import Json
from moto_kwok.nodes.syntax import EFFECTS, is_dns_name, is_label_key, is_label_value

_DATA_KEY = re.compile(r"(?!\.$|\.\.)[-._a-zA-Z0-9]{1,253}")
_MAX_ANNOTATION_BYTES = 256 << 10
_MAX_CONFIG_MAP_BYTES = 1 << 20

_PART_RULE = "at most 63 alphanumeric characters, '-', '_' or '.', and start and end with an alphanumeric"
_KEY_RULE = f"must be an optional DNS subdomain and '/', then {_PART_RULE}"
_VALUE_RULE = f"a valid label must be empty, or consist of {_PART_RULE}"


def validate(kind: Kind, new: Json, old: Json | None = None) -> None:
    problems = list(_metadata_problems(kind, new["metadata"], old["metadata"] if old else {}))
    if kind is NODE:
        problems += _node_problems(new, old["spec"] if old else {})
    elif kind is CONFIG_MAP:
        problems += _config_map_problems(new, old or {})
    if problems:
        raise invalid(kind.name, new["metadata"].get("name", ""), problems[:20])


def _invalid_value(field: str, value: str, rule: str) -> Problem:
    return Problem(field, f'Invalid value: "{value[:320]}": {rule}')


def _forbidden(field: str, rule: str) -> Problem:
    return Problem(field, f"Forbidden: {rule}", "FieldValueForbidden")


def _metadata_problems(kind: Kind, metadata: Json, old: Json) -> Iterator[Problem]:
    if not (name := metadata.get("name")):
        yield Problem(
            "metadata.name", "Required value: name or generateName is required", "FieldValueRequired"
        )
    elif kind is NAMESPACE and (len(name) > 63 or "." in name or not is_dns_name(name)):
        yield _invalid_value("metadata.name", name, "must be a lowercase RFC 1123 label")
    elif not is_dns_name(name):
        yield _invalid_value("metadata.name", name, "must be a lowercase RFC 1123 subdomain")

    for key, value in metadata.get("labels", {}).items():
        if not is_label_key(key):
            yield _invalid_value("metadata.labels", key, _KEY_RULE)
        if not is_label_value(value):
            yield _invalid_value("metadata.labels", value, _VALUE_RULE)

    annotations = metadata.get("annotations", {})
    for key in annotations:
        if not is_label_key(key.lower()):
            yield _invalid_value("metadata.annotations", key, _KEY_RULE)
    if sum(_size(key) + _size(value) for key, value in annotations.items()) > _MAX_ANNOTATION_BYTES:
        yield _too_long("metadata.annotations", _MAX_ANNOTATION_BYTES)

    for finalizer in metadata.get("finalizers", ()):
        if not is_label_key(finalizer):
            yield _invalid_value("metadata.finalizers", finalizer, _KEY_RULE)
        elif "/" not in finalizer and finalizer not in ("kubernetes", "orphan", "foregroundDeletion"):
            rule = "name is neither a standard finalizer name nor is it fully qualified"
            yield _invalid_value("metadata.finalizers", finalizer, rule)
        elif "deletionTimestamp" in old and finalizer not in old.get("finalizers", ()):
            yield _forbidden(
                "metadata.finalizers", "no new finalizers can be added to an object being deleted"
            )

    for reference in metadata.get("ownerReferences", ()):
        for key in ("apiVersion", "kind", "name", "uid"):
            if key not in reference:
                yield _invalid_value(f"metadata.ownerReferences.{key}", "", "must not be empty")


def _node_problems(node: Json, old_spec: Json) -> Iterator[Problem]:
    seen = set()
    for index, taint in enumerate(node["spec"].get("taints", ())):
        field = f"metadata.taints[{index}]"  # kube-apiserver's own misnomer
        key, value, effect = (taint.get(part, "") for part in ("key", "value", "effect"))
        if not is_label_key(key):
            yield _invalid_value(f"{field}.key", key, _KEY_RULE)
        if not is_label_value(value):
            yield _invalid_value(f"{field}.value", value, _VALUE_RULE)
        if effect not in EFFECTS:
            message = f'Unsupported value: "{effect[:80]}": supported values: {", ".join(EFFECTS)}'
            yield Problem(f"{field}.effect", message, "FieldValueNotSupported")
        if (key, effect) in seen:
            yield Problem(
                field, "Duplicate value: taints must be unique by key and effect", "FieldValueDuplicate"
            )
        seen.add((key, effect))

    for key in ("providerID", "podCIDR"):
        if key in old_spec and node["spec"].get(key) != old_spec[key]:
            yield _forbidden(f"spec.{key}", f'node updates may not change {key} except from "" to valid')

    for section in ("capacity", "allocatable"):
        for resource, quantity in node["status"].get(section, {}).items():
            if quantity.startswith("-"):
                yield _invalid_value(f"status.{section}.{resource}", quantity, "must not be negative")


def _config_map_problems(config_map: Json, old: Json) -> Iterator[Problem]:
    data, binary = config_map.get("data", {}), config_map.get("binaryData", {})
    for key in (*data, *binary):
        if not _DATA_KEY.fullmatch(key):
            yield _invalid_value(
                "data", key, "a key must consist of alphanumeric characters, '-', '_' or '.'"
            )
    for key in data.keys() & binary.keys():
        yield _invalid_value("data", key, "duplicate of key present in binaryData")
    try:
        binary_size = sum(len(base64.b64decode(value, validate=True)) for value in binary.values())
    except ValueError:
        raise bad_request("ConfigMap.binaryData must hold base64") from None
    if binary_size + sum(map(_size, data.values())) > _MAX_CONFIG_MAP_BYTES:
        yield _too_long("[]", _MAX_CONFIG_MAP_BYTES)
    if old.get("immutable"):
        for key in ("immutable", "data", "binaryData"):
            if config_map.get(key) != old.get(key):
                yield _forbidden(key, "field is immutable when `immutable` is set")


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _too_long(field: str, limit: int) -> Problem:
    return Problem(field, f"Too long: may not be more than {limit} bytes", "FieldValueTooLong")
