"""NodeConfig's maxPodsExpression: the integer arithmetic, comparisons and conditionals of CEL."""

from __future__ import annotations

import operator
import re
from collections import deque
from collections.abc import Callable

Formula = Callable[[dict[str, int]], int]

_VARIABLES = ("default_enis", "ips_per_eni", "max_pods")
_MAX_TOKENS = 100  # which also bounds the recursion
_TOKEN = re.compile(r"[0-9]{1,9}|\w+|[<>=!]=|&&|\|\||\S")


def _divide(left: int, right: int) -> int:
    if right == 0:
        raise ValueError("it divides by zero")
    quotient = abs(left) // abs(right)  # CEL rounds toward zero
    return quotient if (left < 0) == (right < 0) else -quotient


_OPERATORS: tuple[dict[str, Callable[[int, int], int]], ...] = (  # loosest first
    {"||": lambda left, right: left or right},
    {"&&": lambda left, right: left and right},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
    | {"==": operator.eq, "!=": operator.ne},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda left, right: left - right * _divide(left, right)},
)


def compile_expression(text: str) -> Formula:
    """The formula for `text`. Raises ValueError, as does the formula where it gives no usable count."""
    tokens = deque(_TOKEN.findall(text))
    if len(tokens) > _MAX_TOKENS:
        raise ValueError("it is too long")
    formula = _conditional(tokens)
    if tokens:
        raise ValueError("expected an operator")

    def checked(variables: dict[str, int]) -> int:
        pods = formula(variables)
        if isinstance(pods, bool) or not 0 < pods < 2**31:
            raise ValueError("it gives no positive count")
        return pods

    return checked


def _conditional(tokens: deque[str]) -> Formula:
    condition = _binary(tokens, 0)
    if not tokens or tokens[0] != "?":
        return condition
    tokens.popleft()
    if_true = _binary(tokens, 0)
    _expect(tokens, ":")
    if_false = _conditional(tokens)
    return lambda variables: (if_true if condition(variables) else if_false)(variables)


def _binary(tokens: deque[str], level: int) -> Formula:
    if level == len(_OPERATORS):
        return _operand(tokens)
    formula = _binary(tokens, level + 1)
    while tokens and tokens[0] in _OPERATORS[level]:
        formula = _combine(formula, _OPERATORS[level][tokens.popleft()], _binary(tokens, level + 1))
    return formula


def _combine(left: Formula, operation: Callable[[int, int], int], right: Formula) -> Formula:
    return lambda variables: operation(left(variables), right(variables))


def _operand(tokens: deque[str]) -> Formula:
    token = tokens.popleft() if tokens else ""
    if token == "(" and ")" in tokens:
        inner = _conditional(tokens)
        _expect(tokens, ")")
        return inner
    if token == "-":
        return _combine(lambda _: 0, operator.sub, _operand(tokens))
    if token in _VARIABLES:
        return lambda variables: variables[token]
    if re.fullmatch(r"[0-9]{1,9}", token):
        return lambda _: int(token)
    raise ValueError(f"expected a whole number, a bracketed expression or one of {', '.join(_VARIABLES)}")


def _expect(tokens: deque[str], token: str) -> None:
    if not tokens or tokens.popleft() != token:
        raise ValueError(f"expected '{token}'")
