"""Merge, strategic merge and JSON patches. Each may change the document that it is given."""

from __future__ import annotations

import copy
import json
from typing import Any

from moto_kwok.cluster.embedded.failures import bad_request
from moto_kwok.cluster.protocol import ApiError, Json, PatchType

# The lists that a strategic patch merges, and by which key (None: by value). It replaces all others.
_MERGE_KEYS = {
    "metadata.finalizers": None,
    "metadata.ownerReferences": "uid",
    "spec.podCIDRs": None,
    "status.addresses": "type",
    "status.conditions": "type",
}
_MOST_OPERATIONS = 10_000
_MOST_COPIED_BYTES = 3 << 20


def patched(document: Json, patch: object, patch_type: PatchType) -> object:
    if patch_type is PatchType.JSON:
        if not isinstance(patch, list) or not all(isinstance(operation, dict) for operation in patch):
            raise bad_request("a JSON patch must be a list of operations")
        return _json_patch(document, patch)
    if not isinstance(patch, dict):
        raise bad_request("a merge patch must be a JSON object")
    if patch_type is PatchType.MERGE:
        return _merge(document, patch)
    try:
        return _strategic(document, patch, "")
    except (AttributeError, KeyError, TypeError) as error:
        raise bad_request(f"malformed strategic merge patch: {error!r}") from None


def _merge(target: object, patch: object) -> object:
    if not isinstance(patch, dict):
        return patch
    merged = target if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merge(merged.get(key), value)
    return merged


def _strategic(target: object, patch: Json, prefix: str) -> Json:
    directive = patch.get("$patch", "merge")
    if directive == "delete":
        return {}
    if directive not in ("merge", "replace"):
        raise bad_request(f"unknown patch directive {directive!r}")
    merged = target if isinstance(target, dict) and directive == "merge" else {}
    for key, value in patch.items():
        if key.startswith("$"):
            continue
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = _strategic(merged.get(key), value, f"{prefix}{key}.")
        elif isinstance(value, list) and prefix + key in _MERGE_KEYS:
            merged[key] = _merge_list(merged.get(key) or [], value, prefix + key)
        else:
            merged[key] = value

    for key, value in patch.items():
        instruction, _, field = key.partition("/")
        if instruction == "$retainKeys":
            merged = {name: item for name, item in merged.items() if name in value}
        elif instruction == "$deleteFromPrimitiveList" and field in merged:
            merged[field] = [item for item in merged[field] if item not in value]
        elif instruction == "$setElementOrder" and field in merged:
            merged[field] = _ordered(merged[field], value, _MERGE_KEYS.get(prefix + field))
    return merged


def _merge_list(items: list[Any], changes: list[Any], path: str) -> list[Any]:
    if (key := _MERGE_KEYS[path]) is None:
        return list(dict.fromkeys([*changes, *items]))
    if {"$patch": "replace"} in changes:
        return [change for change in changes if "$patch" not in change]
    positions = {item.get(key): position for position, item in reversed(list(enumerate(items)))}
    added, deleted = [], set()
    for change in changes:
        if change.get("$patch") == "delete":
            deleted.add(change[key])
        elif (position := positions.get(change[key])) is None:
            added.append(_strategic({}, change, f"{path}."))
        else:
            items[position] = _strategic(items[position], change, f"{path}.")
    return added + [item for item in items if item.get(key) not in deleted]


def _ordered(items: list[Any], order: list[Any], key: str | None) -> list[Any]:
    ranks = {(entry[key] if key else entry): rank for rank, entry in enumerate(order)}
    return sorted(items, key=lambda item: ranks.get(item.get(key) if key else item, len(ranks)))


def _json_patch(document: Json, operations: list[Json]) -> object:
    if len(operations) > _MOST_OPERATIONS:
        raise ApiError(413, "RequestEntityTooLarge", f"a JSON patch may have {_MOST_OPERATIONS} operations")
    root, copied = {"": document}, 0  # the wrapper gives the whole document a parent
    for operation in operations:
        try:
            verb, path = operation["op"], operation["path"]
            if verb == "test":
                if _read(root, path, missing_is_null=True) != operation["value"]:
                    raise ValueError("the value differs")
            elif verb == "remove":
                _remove(root, path)
            elif verb == "add":
                _add(root, path, copy.deepcopy(operation["value"]))
            elif verb == "replace":
                _remove(root, path)
                _add(root, path, copy.deepcopy(operation["value"]))
            elif verb == "move":
                _add(root, path, _remove(root, operation["from"]))
            elif verb == "copy":
                encoded = json.dumps(_read(root, operation["from"]))
                if (copied := copied + len(encoded)) > _MOST_COPIED_BYTES:  # each copy can double the size
                    raise ValueError("it copies too much")
                _add(root, path, json.loads(encoded))
            else:
                raise ValueError("unknown operation")
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = error if isinstance(error, ValueError) else "a path or argument is missing"
            message = f"JSON patch {operation.get('op')} of {operation.get('path')} failed: {cause}"
            raise ApiError(422, "Invalid", message) from None
    return root.get("")


def _locate(root: Json, pointer: str) -> tuple[Any, Any]:
    """The container that a JSON pointer leads to, and the key or index in it."""
    tokens = [token.replace("~1", "/").replace("~0", "~") for token in pointer.split("/")]
    if tokens[0]:
        raise ValueError("a path must start with /")
    parent: Any = root
    key: Any = ""
    for token in tokens[1:]:
        parent, key = parent[key], token
        if isinstance(parent, list):
            key = len(parent) if token == "-" else int(token)
        elif not isinstance(parent, dict):
            raise KeyError(token)
    return parent, key


def _read(root: Json, pointer: str, *, missing_is_null: bool = False) -> object:
    parent, key = _locate(root, pointer)
    return parent.get(key) if missing_is_null and isinstance(parent, dict) else parent[key]


def _remove(root: Json, pointer: str) -> object:
    parent, key = _locate(root, pointer)
    return parent.pop(key)


def _add(root: Json, pointer: str, value: object) -> None:
    parent, key = _locate(root, pointer)
    if isinstance(parent, dict):
        parent[key] = value
    elif 0 <= key <= len(parent):
        parent.insert(key, value)
    else:
        raise IndexError(key)
