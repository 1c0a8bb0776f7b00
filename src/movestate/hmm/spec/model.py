"""What the user specifies: streams, number of states, and the rules of the chain."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from movestate.common.errors import ModelError
from movestate.families import Family
from movestate.formula import Formula

MAX_STATES = 20


@dataclass(frozen=True)
class Specification:
    """Everything that an `HMM` says, which describes each field."""

    streams: Mapping[Any, Family]
    n_states: int = 2
    _: KW_ONLY
    transitions: str | Sequence[Sequence[float] | None] = "~ 1"
    initial: str | Sequence[float] = "stationary"
    forbidden: Sequence[tuple[int, int]] = ()
    known_states: str | None = None
    keep_wild: bool = False

    def __post_init__(self) -> None:
        families = self.streams.values() if isinstance(self.streams, Mapping) else []
        if not families or not all(isinstance(family, Family) for family in families):
            raise ModelError('Give the streams as columns and families, such as {"step": Gamma()}.')
        if not isinstance(self.n_states, int | np.integer) or not 1 <= self.n_states <= MAX_STATES:
            raise ModelError(f"n_states must be a whole number from 1 to {MAX_STATES}, not {self.n_states!r}.")
        if not isinstance(self.initial, str):
            self._check_probabilities(self.initial, "initial")
        elif self.initial not in ("stationary", "free"):
            raise ModelError(f'initial must be "stationary", "free" or probabilities, not {self.initial!r}.')
        for move in self.forbidden:
            if np.shape(move) != (2,) or move[0] == move[1] or not set(move) <= set(range(1, self.n_states + 1)):
                raise ModelError(f"A forbidden move is a pair of states from 1 to {self.n_states}, not {move}.")
        if not isinstance(self.transitions, str):
            self._check_fixed_rows(self.transitions)
        self.formulas()

    def resized(self, n_states: int) -> Self:
        return replace(self, n_states=n_states)

    def formulas(self) -> list[Formula]:
        settings = [setting for family in self.streams.values() for setting in family.settings.values()]
        return [Formula(text) for text in (self.transitions, *settings) if isinstance(text, str)]

    def covariates(self) -> list[str]:
        """The columns that any formula reads."""
        return list(dict.fromkeys(column for formula in self.formulas() for column in formula.columns))

    def pins(self) -> list[str]:
        """What singles out particular states, and so ties the model to its number of them."""
        by_state = [
            f"the {name} of {stream_name(stream)} fixed state by state"
            for stream, family in self.streams.items()
            for name, setting in family.settings.items()
            if isinstance(setting, list)
        ]
        others = {
            "known states": self.known_states is not None,
            "forbidden moves": len(self.forbidden) > 0,
            "fixed transition rows": not isinstance(self.transitions, str),
            "fixed initial probabilities": not isinstance(self.initial, str),
        }
        return by_state + [name for name, present in others.items() if present]

    def _check_fixed_rows(self, rows: Sequence[Sequence[float] | None]) -> None:
        if rows is None or len(rows) != self.n_states:
            raise ModelError(f"transitions must be a formula, or a matrix with {self.n_states} rows.")
        for state, row in enumerate(rows):
            if row is not None:
                self._check_probabilities(row, f"Row {state + 1} of transitions")
                if row[state] == 0 or any(i == state + 1 and row[j - 1] for i, j in self.forbidden):
                    raise ModelError(f"Row {state + 1} of transitions must allow staying and no forbidden move.")

    def _check_probabilities(self, values: Any, what: str) -> None:
        values = np.asarray(values, dtype=float)
        if values.shape != (self.n_states,) or not (values >= 0).all() or abs(values.sum() - 1) > 1e-6:
            raise ModelError(f"{what} must be {self.n_states} probabilities that sum to 1.")


HMM = Specification


def stream_columns(stream: Any) -> list[str]:
    return list(stream) if isinstance(stream, tuple) else [stream]


def stream_name(stream: Any) -> str:
    return "+".join(map(str, stream_columns(stream)))
