"""The options of the continuous walk, which `ContinuousWalk` explains."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from datetime import timedelta
from numbers import Integral
from typing import Any

from movestate.common.durations import parse_interval
from movestate.common.errors import ModelError
from movestate.formula import Formula, typical_values
from movestate.results.names import checked_names
from movestate.walk.continuous.data.nodes import Nodes
from movestate.walk.continuous.data.record import Record
from movestate.walk.continuous.estimation.structure import Structure
from movestate.walk.data.covariates import switching_design

MAX_STATES = 6
MAX_COEFFICIENTS = 90


@dataclass(frozen=True, repr=False)
class Specification:
    n_states: int = 2
    _: KW_ONLY
    transitions: str = "~ 1"
    state_names: Sequence[str] | None = None
    avoid: Any = None
    max_gap: str | timedelta | None = None
    velocity: str | None = None
    missed_fixes: bool = True
    heavy_tails: bool = True

    def __post_init__(self) -> None:
        if not (isinstance(self.n_states, Integral) and 1 <= self.n_states <= MAX_STATES):
            raise ModelError(f"`n_states` must be a whole number from 1 to {MAX_STATES}, not {self.n_states!r}.")
        object.__setattr__(self, "n_states", int(self.n_states))
        object.__setattr__(self, "state_names", checked_names(self.state_names, self.n_states))
        if not isinstance(self.transitions, str):
            raise ModelError('`transitions` must be one formula for all switches, such as "~ cycle(solar_hour)".')
        if Formula(self.transitions).terms and self.n_states == 1:
            raise ModelError("With one state there are no transitions for a formula to describe.")
        if self.velocity not in (None, "fresh", "carried"):
            raise ModelError(f'`velocity` must be "fresh" or "carried", not {self.velocity!r}.')
        if self.max_gap is not None:
            parse_interval(self.max_gap, "max_gap")

    def __repr__(self) -> str:
        given = [(field.name, getattr(self, field.name), field.default) for field in fields(self)[1:]]
        changed = [f"{name}={value!r}" for name, value, default in given if repr(value) != repr(default)]
        return f"ContinuousWalk({', '.join([f'n_states={self.n_states}', *changed])})"


def record_for(model: Specification, data: Any) -> Record:
    max_gap = None if model.max_gap is None else parse_interval(model.max_gap, "max_gap")
    return Record.of(data, max_gap, model.missed_fixes)


def learn(model: Specification, record: Record) -> tuple[Structure, Nodes]:
    formula, nodes = Formula(model.transitions), Nodes.of(record, model.n_states)
    covariates = nodes.covariates(record, formula)
    design = switching_design(formula, covariates, model.n_states, MAX_COEFFICIENTS)
    structure = Structure.learn(record, model.n_states, design, typical_values(covariates, [design]), model.heavy_tails)
    record.require_movement(structure.size)
    return replace(structure, fresh_velocity=model.velocity != "carried"), nodes.with_design(design, covariates)
