"""Arithmetic on columns, which is read with Python's grammar but interpreted from a fixed vocabulary."""

import ast
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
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
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
}
# A name in backticks, or any bare name that is neither a function nor an option.
_COLUMN = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*(?:\(|=(?!=)))")
_LAG = re.compile(r"lag\((.+?)(?:, (\d+))?\)")
MAX_LAG = 50

Data = Any
"""A data frame, or a dict of arrays of one length."""


@lru_cache(maxsize=256)
def syntax_tree(text: str, colon: str = "**") -> ast.expr:
    """Python's grammar serves once columns, which can have any name, are set aside and `:` binds tightest."""
    columns: dict[str, str] = {}

    def set_aside(match: re.Match[str]) -> str:
        if match[2] == "pi":
            return repr(np.pi)
        columns[f"_{len(columns)}"] = match[1] or match[2]
        return f"_{len(columns) - 1}"

    source = _COLUMN.sub(set_aside, text.strip().removeprefix("~"))
    tree = ast.parse(f"({source.replace('^', '**').replace(':', colon).replace('||', '|')})", mode="eval")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = columns.get(node.id, node.id)
    body: ast.expr = _Lags().visit(tree).body
    return body


def has_colon_in_a_function(text: str) -> bool:
    calls = [node for node in ast.walk(syntax_tree(text, colon="**~")) if isinstance(node, ast.Call)]
    return any(isinstance(node, ast.Invert) for call in calls for node in ast.walk(call))


class _Lags(ast.NodeTransformer):
    """Turns `lag(x)` into a column of that name, which `covariate_table` knows how to make."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if getattr(node.func, "id", "") != "lag" or not 1 <= len(node.args) <= 2 or node.keywords:
            return node
        rows = (number(node.args[1]) or 0) if len(node.args) == 2 else 1
        if rows not in range(1, MAX_LAG + 1):
            return node
        for part in nodes(node.args[0]):
            if isinstance(part, ast.Name):
                column, earlier = lag_of(part.id)
                part.id = f"lag({column})" if rows + earlier == 1 else f"lag({column}, {int(rows + earlier)})"
        return node.args[0]


def lag_of(column: str) -> tuple[str, int]:
    """The column that a name such as "lag(step, 2)" looks back at, and by how many rows: 0 for any other name."""
    match = _LAG.fullmatch(column)
    return (match[1], int(match[2] or 1)) if match else (column, 0)


def label_of(node: ast.expr) -> str:
    return ast.unparse(node).replace(" ** ", "^").replace(repr(np.pi), "pi")


def number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e300:
            return value
    return None


def nodes(node: ast.expr) -> list[ast.expr]:
    operation = _operation(node)
    return [node] + [part for operand in (operation[1] if operation else []) for part in nodes(operand)]


def is_known(node: ast.expr) -> bool:
    return _operation(node) is not None or isinstance(node, ast.Name) or number(node) is not None


def evaluate(node: ast.expr, data: Data) -> Any:
    if isinstance(node, ast.Name):
        return numbers_of(data[node.id], node.id)
    if operation := _operation(node):
        function, operands = operation
        return function(*(evaluate(operand, data) for operand in operands)) * 1.0
    return np.float64(number(node))


def numbers_of(values: Any, label: str) -> Floats:
    """The values as floats, or an error that shows one that is not a number."""
    if not pd.api.types.is_numeric_dtype(values.dtype):
        values = pd.Series(values).infer_objects()
        if not pd.api.types.is_numeric_dtype(values):
            raise DataError(f"{label} must be numeric, but holds values such as {values.iloc[0]!r}.")
    return np.asarray(values, dtype=float)


def _operation(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]] | None:
    """The function that a node stands for and its operands, if it is in the vocabulary."""
    match node:
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)], [left, right]
        case ast.Compare(left, [comparison], [right]) if type(comparison) in _OPERATORS:
            return _OPERATORS[type(comparison)], [left, right]
        case ast.UnaryOp(ast.USub(), operand):
            return np.negative, [operand]
        case ast.Call(ast.Name(name), [operand], []) if name in FUNCTIONS:
            return FUNCTIONS[name], [operand]
    return None
