"""From the text of a formula to its terms, each a product of factors."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from movestate.common.errors import ModelError
from movestate.formula.expressions import FUNCTIONS, Data, evaluate, is_known, label_of, nodes, number, syntax_tree

_MAX_LENGTH = 1000
_MAX_TERMS = 200
# The options of each kind of factor, in positional order, with their defaults.
_OPTIONS: dict[str, dict[str, float | None]] = {
    "C": {},
    "scale": {},
    "poly": {"degree": 2},
    "cycle": {"period": None, "harmonics": 1},
    "s": {"k": 8, "period": None},
    "re": {},
    "toward": {},
}
_SURFACE_K = 6
_SYNONYMS = {"factor": "C", "cosinor": "cycle", "te": "s"}
_VOCABULARY = f"Formulas know columns, + - * :, (1 | group), (x | group), lag, {', '.join([*_OPTIONS, *FUNCTIONS])}."


@dataclass(frozen=True)
class Factor:
    """One variable of a formula: an arithmetic expression of columns, and the kind of basis to make of it."""

    kind: str
    label: str
    expression: ast.expr = field(compare=False)
    options: dict[str, Any] = field(compare=False)
    second: "Factor | None" = field(default=None, compare=False)
    """The other variable of a smooth surface."""
    by: "Factor | None" = field(default=None, compare=False)
    """What multiplies a smooth or a random effect."""

    @cached_property
    def own_columns(self) -> list[str]:
        return [node.id for node in nodes(self.expression) if isinstance(node, ast.Name)]

    @property
    def is_a_column(self) -> bool:
        return isinstance(self.expression, ast.Name)

    @property
    def columns(self) -> list[str]:
        return self.own_columns + [column for part in (self.second, self.by) if part for column in part.columns]

    def values(self, data: Data) -> Any:
        if isinstance(self.expression, ast.Name):
            return data[self.expression.id]
        with np.errstate(all="ignore"):
            return evaluate(self.expression, data)


Term = tuple[Factor, ...]


class Formula:
    """The right-hand side of a model formula. There is always an intercept.

    Rows that lack a value in any of the columns `gaps` get a coefficient of their own, which is the last term.
    """

    def __init__(self, text: str, gaps: Sequence[str] = ()) -> None:
        self.text, self.gaps = text, list(gaps)
        if not isinstance(text, str) or len(text) > _MAX_LENGTH:
            raise ModelError(f'A formula is text such as "~ temperature", of up to {_MAX_LENGTH} characters.')
        try:
            terms = self._expand(syntax_tree(text))
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ModelError(f'The formula "{text}" cannot be read. {_VOCABULARY}') from error
        self.effects: list[Term] = sorted((term for term in terms if term), key=len)
        """The terms that the text asks for."""
        self.steers = any(factor.kind == "toward" for factor in self.factors)
        """Whether it is a circular regression, in which every term is a pull in some direction."""
        if self.steers and any([factor.kind for factor in term].count("toward") != 1 for term in self.effects):
            raise self.refusal("every term must have one toward(), as in toward(a) + toward(b):strength")
        gap = Factor("gap", f"missing({', '.join(gaps)})", ast.Constant(1), {})
        self.terms: list[Term] = [*self.effects, (gap,)] if gaps and not self.steers else self.effects

    @cached_property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.effects for factor in term))

    @cached_property
    def columns(self) -> list[str]:
        """The columns of the data that it reads."""
        return list(dict.fromkeys([*(column for factor in self.factors for column in factor.columns), *self.gaps]))

    def columns_in(self, *kinds: str) -> set[str]:
        """The columns that these kinds of factor are made of."""
        return {column for factor in self.factors if factor.kind in kinds for column in factor.own_columns}

    def refusal(self, reason: str) -> ModelError:
        return ModelError(f'In the formula "{self.text}", {reason.rstrip(".")}.')

    def _expand(self, node: ast.expr) -> list[Term]:
        match node:
            case ast.Constant(1):
                return [()]
            case ast.Constant(0) | ast.BinOp(op=ast.Sub(), right=ast.Constant(1)) | ast.UnaryOp():
                raise self.refusal("every formula keeps its intercept")
            case ast.BinOp(left, ast.BitOr(), ast.Name() as group):
                return self._random(left, group)
            case ast.BinOp(op=ast.Pow(), right=ast.Constant()):
                raise self.refusal("write a power as I(x^2) or poly(x, 2)")
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Pow() as operator, right):
                return self._combine(self._expand(left), operator, self._expand(right))
        factor = self._factor(node)
        # Curves that differ between groups differ in their level too.
        return [(factor.by,), (factor,)] if factor.by else [(factor,)]

    def _random(self, effects: ast.expr, group: ast.Name) -> list[Term]:
        """A random intercept unless there is a 0, and for each variable its mean slope and a random one."""
        parts = _summands(effects)
        intercept = Factor("re", f"re({group.id})", group, {})
        terms: list[Term] = [] if 0 in map(number, parts) else [(intercept,)]
        for slope in [self._factor(part) for part in parts if number(part) not in (0, 1)]:
            if slope.kind not in ("plain", "scale"):
                raise self.refusal(f"a random slope is on a number, not on {slope.label}")
            terms += [(slope,), (replace(intercept, label=f"re({slope.label} | {group.id})", by=slope),)]
        return terms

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
            raise self.refusal(f"it has more than {_MAX_TERMS} terms")
        return list(distinct.values())

    def _factor(self, node: ast.expr) -> Factor:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args:
            kind = _SYNONYMS.get(node.func.id, node.func.id)
            if kind == "s":
                return self._smooth(node)
            if kind in _OPTIONS:
                options = self._options(kind, node.args[1:], node.keywords)
                return Factor(kind, label_of(node), self._checked(node.args[0]), options)
        elif not isinstance(node, ast.Name):
            raise self.refusal(f"{label_of(node)} is not a term. {_VOCABULARY}")
        return Factor("plain", label_of(node), self._checked(node), {})

    def _smooth(self, call: ast.Call) -> Factor:
        first, *rest = call.args
        other = rest.pop(0) if rest and number(rest[0]) is None else None
        by = next((self._factor(keyword.value) for keyword in call.keywords if keyword.arg == "by"), None)
        keywords = [keyword for keyword in call.keywords if keyword.arg != "by"]
        if by and by.kind not in ("plain", "C"):
            raise self.refusal(f"by= takes a column, not {by.label}")
        options = self._options("s", rest, keywords, {"k": _SURFACE_K} if other else {})
        second = None
        if other:
            second = Factor("s", f"s({label_of(other)})", self._checked(other), options | {"period": None})
        return Factor("s", label_of(call), self._checked(first), options, second, by)

    def _checked(self, expression: ast.expr) -> ast.expr:
        for part in nodes(expression):
            if not is_known(part):
                raise self.refusal(f"{label_of(part)} is not allowed. {_VOCABULARY}")
        if not any(isinstance(part, ast.Name) for part in nodes(expression)):
            raise self.refusal(f"{label_of(expression)} names no column")
        return expression

    def _options(
        self, kind: str, arguments: list[ast.expr], keywords: list[ast.keyword], usual: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        defaults = _OPTIONS[kind] | (usual or {})
        given = dict(zip(defaults, arguments, strict=False)) | {str(each.arg): each.value for each in keywords}
        if len(arguments) > len(defaults) or not given.keys() <= defaults.keys():
            takes = "one or two columns, by, " if kind == "s" else "a column and "
            raise self.refusal(f"{kind}() takes {takes}{' and '.join(defaults) or 'nothing else'}")
        options = {name: number(node) for name, node in given.items()}
        for name, value in options.items():
            if value is None or value <= 0 or (name != "period" and value not in range(1, 51)):
                expected = "a positive number" if name == "period" else "a whole number from 1 to 50"
                raise self.refusal(f"{name} in {kind}() must be {expected}")
        return defaults | options


def _summands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _summands(node.left) + _summands(node.right)
    return [node]
