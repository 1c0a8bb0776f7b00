"""What the user says about one parameter: a number, a formula or "shared", for all states or state by state."""

import re
from typing import Any, NamedTuple

import numpy as np

from movestate.common.errors import ModelError

_SHARED = re.compile(r"\s*shared\s*(~.*)?", re.DOTALL)


class Rule(NamedTuple):
    """How one state gets the parameter."""

    formula: str = "~ 1"
    value: float = np.nan
    """NaN unless it is fixed."""
    shared: bool = False
    """Whether it is the same as in the other states that have this rule."""


def rules_in(setting: Any, n_states: int, what: str) -> list[Rule]:
    """One for each state."""
    if not isinstance(setting, list):
        return [_rule(setting, what)] * n_states
    if len(setting) != n_states:
        raise ModelError(f"The {what} needs one setting, or one for each of the {n_states} states, not {setting}.")
    return [_rule(each, what) for each in setting]


def formulas_in(setting: Any) -> list[str]:
    texts = setting if isinstance(setting, list) else [setting]
    return [_rule(text, "").formula for text in texts if isinstance(text, str)]


def _rule(setting: Any, what: str) -> Rule:
    if setting is None:
        return Rule()
    if isinstance(setting, int | float):
        return Rule(value=setting)
    if not isinstance(setting, str):
        raise ModelError(f'The {what} takes numbers, formulas or "shared", not {setting}.')
    shared = _SHARED.fullmatch(setting)
    return Rule(shared[1] or "~ 1", shared=True) if shared else Rule(setting)
