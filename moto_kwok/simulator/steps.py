"""One definition of each scenario step serves the handle, the routes, the commands and the config file."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, cast

from moto_kwok.errors import ScenarioError
from moto_kwok.settings import values

Method = TypeVar("Method", bound=Callable[..., Any])

_NONE = ("none", "null", "unlimited", "never")


def _optional(read: Callable[[object], object]) -> Callable[[object], object]:
    return lambda value: None if value is None or str(value).strip().lower() in _NONE else read(value)


def _lowered(value: object) -> str:
    return values.text(value).lower()


Text = Annotated[str, values.text]
OptionalText = Annotated[str | None, _optional(values.text)]
Name = Annotated[str, _lowered]  # of a type, a zone or a market, or a glob over them
Seconds = Annotated[float | str, values.seconds]
OptionalSeconds = Annotated[float | str | None, _optional(values.seconds)]
OptionalCount = Annotated[int | None, _optional(values.count)]
OptionalNumber = Annotated[float | None, _optional(values.number)]
OptionalFraction = Annotated[float | None, _optional(values.fraction)]


@dataclass(frozen=True)
class Parameter:
    name: str
    read: Callable[[object], object]
    default: object
    required: bool


@dataclass(frozen=True)
class StepDefinition:
    name: str
    summary: str
    parameters: Mapping[str, Parameter]

    def read(self, given: Mapping[str, object]) -> dict[str, Any]:
        arguments = {}
        for spelled, value in given.items():
            if (name := values.key_of(spelled)) not in self.parameters:
                raise ScenarioError(
                    f"{self.name}: unknown argument {spelled!r}{values.suggest(name, self.parameters)}"
                )
            try:
                arguments[name] = self.parameters[name].read(value)
            except ValueError as error:
                raise ScenarioError(f"{self.name}: {name}: {error}") from None
        for parameter in self.parameters.values():
            if parameter.required and parameter.name not in arguments:
                raise ScenarioError(f"{self.name}: {parameter.name} is missing")
        return arguments


def step(method: Method) -> Method:
    """Mark a method as a scenario step. Each argument is read by the function that its annotation carries."""
    signature = inspect.signature(method)
    hints = typing.get_type_hints(method, include_extras=True)
    parameters = {
        name: Parameter(name, _reader(hints[name]), parameter.default, parameter.default is parameter.empty)
        for name, parameter in list(signature.parameters.items())[1:]
    }
    definition = StepDefinition(
        method.__name__, (inspect.getdoc(method) or "").partition("\n")[0], parameters
    )

    @functools.wraps(method)
    def checked(self: Any, *args: object, **kwargs: object) -> Any:
        signature.bind_partial(self, *args, **{name: None for name in kwargs if name in parameters})
        return method(self, **definition.read(dict(zip(parameters, args, strict=False)) | kwargs))

    checked.definition = definition  # type: ignore[attr-defined]
    return cast(Method, checked)


def _reader(hint: Any) -> Callable[[object], object]:
    if not hasattr(hint, "__metadata__"):  # Python 3.10 wraps a hint whose default is None in Optional
        hint = typing.get_args(hint)[0]
    read: Callable[[object], object] = hint.__metadata__[0]
    return read


def steps_of(owner: type) -> dict[str, StepDefinition]:
    members = (member for cls in reversed(owner.__mro__) for member in vars(cls).values())
    return {member.__name__: member.definition for member in members if hasattr(member, "definition")}
