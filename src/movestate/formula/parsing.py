"""From the text of a formula to its terms, each a product of factors."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import DataError, ModelError

_MAX_LENGTH = 1000
_MAX_TERMS = 200
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "I": np.positive,
    "abs": np.abs,
    "cos": np.cos,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "sqrt": np.sqrt,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
}
# The options of each kind of factor, in positional order, with their defaults.
_OPTIONS: dict[str, dict[str, float | None]] = {
    "C": {},
    "scale": {},
    "poly": {"degree": 2},
    "cycle": {"period": None, "harmonics": 1},
    "s": {"k": 8, "period": None},
    "re": {},
}
_SYNONYMS = {"factor": "C", "cosinor": "cycle"}
_VOCABULARY = f"Formulas know columns, + - * :, (1 | group) and {', '.join([*_OPTIONS, *_FUNCTIONS])}."
# A name in backticks, or any bare name that is neither a function nor an option.
_COLUMN = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*(?:\(|=(?!=)))")


@dataclass(frozen=True)
class Factor:
    """One variable of a formula: an arithmetic expression of columns, and the kind of basis to make of it."""

    kind: str
    label: str
    expression: ast.expr = field(compare=False)
    options: dict[str, Any] = field(compare=False)

    @property
    def columns(self) -> list[str]:
        return [node.id for node in _nodes(self.expression) if isinstance(node, ast.Name)]

    def values(self, frame: pd.DataFrame) -> pd.Series:
        if isinstance(self.expression, ast.Name):
            return frame[self.expression.id]
        with np.errstate(all="ignore"):
            return pd.Series(_evaluate(self.expression, frame), index=frame.index, dtype=float)


Term = tuple[Factor, ...]


class Formula:
    """The right-hand side of a model formula. There is always an intercept."""

    def __init__(self, text: str) -> None:
        self.text = text
        if not isinstance(text, str) or len(text) > _MAX_LENGTH:
            raise ModelError(f'A formula is text such as "~ temperature", of up to {_MAX_LENGTH} characters.')
        try:
            terms = self._expand(_syntax_tree(text))
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ModelError(f'The formula "{text}" cannot be read. {_VOCABULARY}') from error
        self.terms: list[Term] = sorted((term for term in terms if term), key=len)

    @cached_property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @cached_property
    def columns(self) -> list[str]:
        """The columns of the data that it reads."""
        return list(dict.fromkeys(column for factor in self.factors for column in factor.columns))

    def _expand(self, node: ast.expr) -> list[Term]:
        match node:
            case ast.Constant(1):
                return [()]
            case ast.Constant(0) | ast.BinOp(op=ast.Sub(), right=ast.Constant(1)) | ast.UnaryOp():
                raise self._refusal("every formula keeps its intercept")
            case ast.BinOp(ast.Constant(1), ast.BitOr(), ast.Name() as group):
                return [(Factor("re", f"re({group.id})", group, {}),)]
            case ast.BinOp(op=ast.Pow(), right=ast.Constant()):
                raise self._refusal("write a power as I(x^2) or poly(x, 2)")
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Pow() as operator, right):
                return self._combine(self._expand(left), operator, self._expand(right))
        return [(self._factor(node),)]

    def _combine(self, left: list[Term], operator: ast.operator, right: list[Term]) -> list[Term]:
        if isinstance(operator, ast.Sub):
            return [term for term in left if set(term) not in map(set, right)]
        terms = [] if isinstance(operator, ast.Pow) else left + right
        if not isinstance(operator, ast.Add):
            terms += [tuple(dict.fromkeys(first + second)) for first in left for second in right]
        distinct: dict[frozenset[Factor], Term] = {}
        for term in terms:
            distinct.setdefault(frozenset(term), term)
        if len(distinct) > _MAX_TERMS:
            raise self._refusal(f"it has more than {_MAX_TERMS} terms")
        return list(distinct.values())

    def _factor(self, node: ast.expr) -> Factor:
        kind, expression, options = "plain", node, {}
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args:
            name = _SYNONYMS.get(node.func.id, node.func.id)
            if name in _OPTIONS:
                kind, expression, options = name, node.args[0], self._options(name, node)
        elif not isinstance(node, ast.Name):
            raise self._refusal(f"{_label(node)} is not a term. {_VOCABULARY}")
        for part in _nodes(expression):
            if _operation(part) is None and not isinstance(part, ast.Name) and _number(part) is None:
                raise self._refusal(f"{_label(part)} is not allowed. {_VOCABULARY}")
        return Factor(kind, _label(node), expression, options)

    def _options(self, kind: str, call: ast.Call) -> dict[str, Any]:
        defaults = _OPTIONS[kind]
        given = dict(zip(defaults, call.args[1:], strict=False))
        given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
        if len(call.args) - 1 > len(defaults) or not given.keys() <= defaults.keys():
            raise self._refusal(f"{kind}() takes a column and {' and '.join(defaults) or 'nothing else'}")
        options = {name: _number(node) for name, node in given.items()}
        for name, value in options.items():
            if value is None or value <= 0 or (name != "period" and value not in range(1, 51)):
                expected = "a positive number" if name == "period" else "a whole number from 1 to 50"
                raise self._refusal(f"{name} in {kind}() must be {expected}")
        return defaults | options

    def _refusal(self, reason: str) -> ModelError:
        return ModelError(f'In the formula "{self.text}", {reason.rstrip(".")}.')


def numbers_of(values: pd.Series, label: str) -> Any:
    """The values as floats, or an error that shows one that is not a number."""
    if not pd.api.types.is_numeric_dtype(values):
        raise DataError(f"{label} must be numeric, but holds values such as {values.iloc[0]!r}.")
    return values.to_numpy(dtype=float)


def _syntax_tree(text: str) -> ast.expr:
    """Python's grammar serves once columns, which can have any name, are set aside and `:` binds tightest."""
    columns: dict[str, str] = {}

    def set_aside(match: re.Match[str]) -> str:
        if match[2] == "pi":
            return repr(np.pi)
        columns[f"_{len(columns)}"] = match[1] or match[2]
        return f"_{len(columns) - 1}"

    source = _COLUMN.sub(set_aside, text.strip().removeprefix("~"))
    tree = ast.parse(f"({source.replace('^', '**').replace(':', '**')})", mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = columns.get(node.id, node.id)
    return tree


def _label(node: ast.expr) -> str:
    return ast.unparse(node).replace(" ** ", "^").replace(repr(np.pi), "pi")


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e300:
            return value
    return None


def _operation(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]] | None:
    """The function that a node stands for and its operands, if it is in the vocabulary."""
    match node:
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)], [left, right]
        case ast.Compare(left, [comparison], [right]) if type(comparison) in _OPERATORS:
            return _OPERATORS[type(comparison)], [left, right]
        case ast.UnaryOp(ast.USub(), operand):
            return np.negative, [operand]
        case ast.Call(ast.Name(name), [operand], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name], [operand]
    return None


def _nodes(node: ast.expr) -> list[ast.expr]:
    operation = _operation(node)
    return [node] + [part for operand in (operation[1] if operation else []) for part in _nodes(operand)]


def _evaluate(node: ast.expr, frame: pd.DataFrame) -> Any:
    if isinstance(node, ast.Name):
        return numbers_of(frame[node.id], node.id)
    if operation := _operation(node):
        function, operands = operation
        return function(*(_evaluate(operand, frame) for operand in operands)) * 1.0
    return np.float64(_number(node))
