"""IAM's policy language. Pure. Where the answer depends on something that is not modelled, it says so."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

# Condition keys, in lower case. The second kind is known only where the resource is.
_OF_REQUEST = re.compile("aws:requestedregion")
_OF_RESOURCE = re.compile(
    r"aws:requesttag/.*|\w+:resourcetag/.*|aws:tagkeys|ec2:createaction|iam:passedtoservice"
    r"|arc-zonal-shift:resourceidentifier"
)
_OPERATOR = re.compile(
    r"(?P<set>ForAllValues:|ForAnyValue:)?(?P<type>String|Arn)(?P<not>Not)?"
    r"(?P<test>EqualsIgnoreCase|Equals|Like)(?P<optional>IfExists)?"
)
_MAX_EXPLAINED = 3  # statements


class Access(NamedTuple):
    """One action on one resource. A request may need many."""

    action: str
    resource: str | None  # its ARN, if we know it
    context: Mapping[str, Sequence[str]]  # the values of the condition keys that are present, in lower case


class Statement(NamedTuple):
    """One statement of a policy."""

    name: str
    allows: bool
    actions: Sequence[str]
    all_but_actions: bool
    resources: Sequence[str]
    all_but_resources: bool
    conditions: Sequence[tuple[str, str, Sequence[str]]]  # operator, key and values


class Objection(NamedTuple):
    """Why a statement does not apply or an access is refused. One that is not certain is our own gap."""

    text: str
    is_certain: bool = True


_OTHER_RESOURCE = Objection("the resource does not match")


def parse(policy_name: str, document: object) -> list[Statement]:
    """A policy's statements, from its text or its JSON. Raises ValueError."""
    try:
        policy: Any = json.loads(document) if isinstance(document, str) else document
        return [
            Statement(
                f"statement {each.get('Sid') or number} of {policy_name}",
                each["Effect"].lower() == "allow",
                [action.lower() for action in _texts(each.get("Action") or each["NotAction"])],
                "NotAction" in each,
                _texts(each.get("Resource") or each["NotResource"]),
                "NotResource" in each,
                [
                    (operator, key, _texts(values))
                    for operator, keys in each.get("Condition", {}).items()
                    for key, values in keys.items()
                ],
            )
            for number, each in enumerate(_listed(policy["Statement"]), 1)
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"The policy {policy_name} is malformed: {error!r}") from None


def refusal(kind: str, statements: Iterable[Statement], access: Access) -> Objection | None:
    """Why the policies of one `kind` do not permit an access, in AWS's words and then ours."""
    action = access.action.lower()
    named = [s for s in statements if any(_like(action, p) for p in s.actions) != s.all_but_actions]
    judged = [(statement, list(_objections(statement, access))) for statement in named]
    for statement, objections in judged:
        if not statement.allows and not objections:
            article = "an" if kind[0] in "aeiou" else "a"
            return Objection(f"with an explicit deny in {article} {kind}. It is {statement.name}")
    is_allowed = any(statement.allows and not objections for statement, objections in judged)
    doubtful = [(s, found) for s, found in judged if found and not any(each.is_certain for each in found)]
    if not is_allowed and not any(statement.allows for statement, _ in doubtful):
        nearest = [(statement, found) for statement, found in judged if statement.allows]
        nearest.sort(key=lambda pair: (_OTHER_RESOURCE in pair[1], len(pair[1])))
        explained = "".join(f". In {s.name}, {_joined(found)}" for s, found in nearest[:_MAX_EXPLAINED])
        return Objection(f"because no {kind} allows the {access.action} action{explained}")
    for statement, objections in doubtful:
        if statement.allows != is_allowed:
            return Objection(f"In {statement.name}, {_joined(objections)}", is_certain=False)
    return None


def _objections(statement: Statement, access: Access) -> Iterator[Objection]:
    """None, if the statement applies."""
    if objection := _resource_objection(statement, access.resource):
        yield objection
        if objection.is_certain:
            return
    for operator, key, wanted in statement.conditions:
        name = key.lower()
        actual = access.context.get(name, ())
        if not (_OF_REQUEST.fullmatch(name) or (access.resource and _OF_RESOURCE.fullmatch(name))):
            yield _not_modelled(f"the condition key {key}")
        elif variable := _variable_in(wanted):
            yield variable
        elif (holds := _holds(operator, actual, wanted)) is None:
            yield _not_modelled(f"the operator {operator}")
        elif not holds:
            shown = json.dumps(actual) if actual else "absent"
            yield Objection(f"{key} is {shown}, which fails {operator} {json.dumps(wanted)}")


def _resource_objection(statement: Statement, arn: str | None) -> Objection | None:
    is_listed = any(_like(arn or "", pattern) for pattern in statement.resources)
    if not is_listed and arn is None:
        return _not_modelled("this action's resource")
    if not is_listed and (variable := _variable_in(statement.resources)):
        return variable
    return _OTHER_RESOURCE if is_listed == statement.all_but_resources else None


def _holds(operator: str, actual: Sequence[str], wanted: Sequence[str]) -> bool | None:
    """None for an operator that we do not know."""
    if operator == "Null":
        return str(not actual).lower() in map(str.lower, wanted)
    if not (parts := _OPERATOR.fullmatch(operator)):
        return None
    if not actual and parts["optional"]:
        return True
    test, is_negated = _like if parts["type"] == "Arn" else _TESTS[parts["test"]], bool(parts["not"])
    results = [any(test(value, each) for each in wanted) != is_negated for value in actual]
    needs_all = parts["set"] == "ForAllValues:" if parts["set"] else is_negated
    return all(results) if needs_all else any(results)


def _like(value: str, pattern: str) -> bool:
    return fnmatchcase(value, pattern.replace("[", "[[]"))


_TESTS: dict[str, Callable[[str, str], bool]] = {
    "Equals": str.__eq__,
    "EqualsIgnoreCase": lambda value, wanted: value.lower() == wanted.lower(),
    "Like": _like,
}


def _variable_in(texts: Sequence[str]) -> Objection | None:
    return next((_not_modelled(f"the policy variable in {text}") for text in texts if "${" in text), None)


def _not_modelled(what: str) -> Objection:
    return Objection(f"{what} is not modelled", is_certain=False)


def _joined(objections: Iterable[Objection]) -> str:
    return ", and ".join(objection.text for objection in objections)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(value: object) -> list[str]:
    return [each if isinstance(each, str) else json.dumps(each) for each in _listed(value)]
