"""kube-apiserver's rules for metadata, and those for each kind that a test is likely to meet."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator

from moto_kwok.cluster.embedded import kinds
from moto_kwok.cluster.embedded.failures import Problem, bad_request, invalid
from moto_kwok.cluster.embedded.kinds import Kind
from moto_kwok.cluster.embedded.objects import dig
from moto_kwok.cluster.embedded.selectors import Selector, index_of, selector_text
from moto_kwok.cluster.protocol import ApiError, Json
from moto_kwok.nodes.syntax import EFFECTS, is_dns_name, is_label_key, is_label_value

_DATA_KEY = re.compile(r"(?!\.$|\.\.)[-._a-zA-Z0-9]{1,253}")
_STANDARD_FINALIZERS = ("kubernetes", "orphan", "foregroundDeletion")
_MAX_ANNOTATION_BYTES = 256 << 10
_MAX_DATA_BYTES = 1 << 20
_PATH_SEGMENT = re.compile(r"(?!\.\.?$)[^/%\s]{1,253}")
_COUNT_OR_PERCENTAGE = re.compile(r"[0-9]{1,10}|(100|[0-9]{1,2})%")
_MUTABLE_IN_POD = ("activeDeadlineSeconds", "tolerations", "schedulingGates", "terminationGracePeriodSeconds")

_PART_RULE = "at most 63 alphanumeric characters, '-', '_' or '.', and start and end with an alphanumeric"
_KEY_RULE = f"must be an optional DNS subdomain and '/', then {_PART_RULE}"
_VALUE_RULE = f"a valid label must be empty, or consist of {_PART_RULE}"


def validate(kind: Kind, new: Json, old: Json | None = None) -> None:
    problems = list(_metadata_problems(kind, new["metadata"], old["metadata"] if old else {}))
    if rule := _RULES.get(kind):
        problems += rule(new, old or {})
    if problems:
        raise invalid(kind.name, new["metadata"].get("name", ""), problems[:20])


def _invalid_value(field: str, value: str, rule: str) -> Problem:
    return Problem(field, f'Invalid value: "{value[:320]}": {rule}')


def _required(field: str) -> Problem:
    return Problem(field, "Required value", "FieldValueRequired")


def _forbidden(field: str, rule: str) -> Problem:
    return Problem(field, f"Forbidden: {rule}", "FieldValueForbidden")


def _metadata_problems(kind: Kind, metadata: Json, old: Json) -> Iterator[Problem]:
    if not (name := metadata.get("name")):
        yield Problem(
            "metadata.name", "Required value: name or generateName is required", "FieldValueRequired"
        )
    elif kind is kinds.EVENT or kind.group.startswith("rbac."):
        if not _PATH_SEGMENT.fullmatch(name):
            yield _invalid_value("metadata.name", name, "may not be '.' or '..', or contain '/' or '%'")
    elif kind is kinds.NAMESPACE and (len(name) > 63 or "." in name or not is_dns_name(name)):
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
        elif "/" not in finalizer and finalizer not in _STANDARD_FINALIZERS and not kind.custom:
            rule = "name is neither a standard finalizer name nor is it fully qualified"
            yield _invalid_value("metadata.finalizers", finalizer, rule)
        elif "deletionTimestamp" in old and finalizer not in old.get("finalizers", ()):
            yield _forbidden(
                "metadata.finalizers", "no new finalizers can be added to an object being deleted"
            )

    for reference in metadata.get("ownerReferences", ()):
        for key in ("apiVersion", "kind", "name", "uid"):
            if not reference[key]:
                yield _invalid_value(f"metadata.ownerReferences.{key}", "", "must not be empty")


def _node_problems(node: Json, old: Json) -> Iterator[Problem]:
    seen, old_spec = set(), old.get("spec", {})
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


def _data_problems(body: Json, old: Json) -> Iterator[Problem]:
    data, binary = body.get("data", {}), body.get("binaryData", {})
    if body["kind"] == kinds.SECRET.name:
        data, binary = {}, data
    for key in (*data, *binary):
        if not _DATA_KEY.fullmatch(key):
            yield _invalid_value(
                "data", key, "a key must consist of alphanumeric characters, '-', '_' or '.'"
            )
    for key in data.keys() & binary.keys():
        yield _invalid_value("data", key, "duplicate of key present in binaryData")
    try:
        binary_size = sum(len(base64.b64decode(value)) for value in binary.values())
    except ValueError:
        raise bad_request(f"the binary data of a {body['kind']} must be base64") from None
    if binary_size + sum(map(_size, data.values())) > _MAX_DATA_BYTES:
        yield _too_long("[]", _MAX_DATA_BYTES)
    if old.get("immutable"):
        for key in ("immutable", "data", "binaryData"):
            if body.get(key) != old.get(key):
                yield _forbidden(key, "field is immutable when `immutable` is set")


def _pod_problems(pod: Json, old: Json) -> Iterator[Problem]:
    yield from _container_problems(pod["spec"], "spec")
    if old and _fixed_part(pod["spec"]) != _fixed_part(old["spec"]):
        yield _forbidden("spec", f"pod updates may change only images and {', '.join(_MUTABLE_IN_POD)}")


def _fixed_part(spec: Json) -> Json:
    fixed = {key: value for key, value in spec.items() if key not in _MUTABLE_IN_POD}
    for key in ("containers", "initContainers"):
        fixed[key] = [{**container, "image": ""} for container in spec.get(key, ())]
    return fixed


def _container_problems(spec: Json, path: str) -> Iterator[Problem]:
    if not spec.get("containers"):
        yield _required(f"{path}.containers")
    for index, container in enumerate(spec.get("containers", ())):
        for key in ("name", "image"):
            if not container.get(key):
                yield _required(f"{path}.containers[{index}].{key}")


def _job_problems(job: Json, old: Json) -> Iterator[Problem]:
    spec = job["spec"]["template"]["spec"]
    yield from _container_problems(spec, "spec.template.spec")
    if spec["restartPolicy"] not in ("OnFailure", "Never"):
        yield _required("spec.template.spec.restartPolicy")


def _workload_problems(workload: Json, old: Json) -> Iterator[Problem]:
    spec = workload["spec"]
    yield from _container_problems(spec["template"]["spec"], "spec.template.spec")
    if spec.get("replicas", 0) < 0:
        yield _invalid_value("spec.replicas", str(spec["replicas"]), "must be greater than or equal to 0")
    if not (text := selector_text(spec.get("selector", {}))):
        yield _required("spec.selector")
    elif old and spec["selector"] != old["spec"]["selector"]:
        yield _invalid_value("spec.selector", text, "field is immutable")
    elif problems := list(_selector_problems(text)):
        yield from problems
    elif not Selector(kinds.POD, labels=text).matches(index_of(kinds.POD, spec["template"])):
        yield _invalid_value(
            "spec.template.metadata.labels", text, "`selector` does not match template `labels`"
        )


def _budget_problems(budget: Json, old: Json) -> Iterator[Problem]:
    spec = budget["spec"]
    limits = {key: str(spec[key]) for key in ("minAvailable", "maxUnavailable") if key in spec}
    if len(limits) > 1:
        yield Problem("spec", "Invalid value: minAvailable and maxUnavailable cannot be both set")
    for key, text in limits.items():
        if not _COUNT_OR_PERCENTAGE.fullmatch(text) or isinstance(spec[key], str) != text.endswith("%"):
            yield _invalid_value(f"spec.{key}", text, "must be a count, or a percentage of at most 100%")
    yield from _selector_problems(selector_text(spec.get("selector", {})))


def _selector_problems(text: str) -> Iterator[Problem]:
    try:
        Selector(kinds.POD, labels=text)
    except ApiError as error:
        yield _invalid_value("spec.selector", text, str(error))


def _crd_problems(crd: Json, old: Json) -> Iterator[Problem]:
    spec, name = crd["spec"], crd["metadata"].get("name", "")
    if name != f"{spec['names']['plural']}.{spec['group']}":
        yield _invalid_value("metadata.name", name, 'must be spec.names.plural+"."+spec.group')
    if "." not in spec["group"] or spec["group"] in {kind.group for kind in kinds.KINDS.values()}:
        yield _invalid_value("spec.group", spec["group"], "should be a domain of your own, with a dot")
    if not spec["names"]["kind"]:
        yield _required("spec.names.kind")
    if spec["scope"] not in ("Cluster", "Namespaced") or spec["scope"] != dig(old or crd, "spec.scope"):
        yield _invalid_value("spec.scope", spec["scope"], "must be Cluster or Namespaced, and is immutable")
    if sum(version["storage"] for version in spec.get("versions", ())) != 1:
        yield Problem(
            "spec.versions", "Invalid value: must have exactly one version marked as storage version"
        )
    for index, version in enumerate(spec.get("versions", ())):
        if dig(version, "schema.openAPIV3Schema") is None:
            yield _required(f"spec.versions[{index}].schema.openAPIV3Schema")
        if not (path := dig(version, "subresources.scale.specReplicasPath", ".spec.")).startswith(".spec."):
            field = f"spec.versions[{index}].subresources.scale.specReplicasPath"
            yield _invalid_value(field, path, "should be a json path under .spec")


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _too_long(field: str, limit: int) -> Problem:
    return Problem(field, f"Too long: may not be more than {limit} bytes", "FieldValueTooLong")


_RULES: dict[Kind, Callable[[Json, Json], Iterator[Problem]]] = {
    kinds.NODE: _node_problems,
    kinds.POD: _pod_problems,
    kinds.JOB: _job_problems,
    kinds.BUDGET: _budget_problems,
    kinds.CRD: _crd_problems,
    **dict.fromkeys((kinds.CONFIG_MAP, kinds.SECRET), _data_problems),
    **dict.fromkeys((*kinds.SCALED, kinds.DAEMON_SET), _workload_problems),
}
