"""What the user specifies: streams, number of states, and the rules of the chain."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from movestate.common.errors import ModelError
from movestate.families import Family, NegativeBinomial, Poisson
from movestate.formula import Formula
from movestate.hmm.spec.settings import formulas_in
from movestate.results.names import checked_names

MAX_STATES = 20


@dataclass(frozen=True, repr=False)
class Specification:
    """Everything that an `HMM` says, which describes each field."""

    streams: Mapping[Any, Family]
    n_states: int = 2
    _: KW_ONLY
    transitions: str | Mapping[tuple[int, int], str] | Sequence[Sequence[float] | None] = "~ 1"
    initial: str | Sequence[float] = "stationary"
    forbidden: Sequence[tuple[int, int]] = ()
    known_states: str | None = None
    keep_wild: bool = False
    dwell: Family | None = None
    time: str | None = None
    state_names: Sequence[str] | None = None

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
            self._check_move(move, "A forbidden move")
        if isinstance(self.transitions, Mapping):
            self._check_move_formulas(self.transitions)
        elif not isinstance(self.transitions, str):
            self._check_fixed_rows(self.transitions)
        self._check_process()
        checked_names(self.state_names, self.n_states)
        self.formulas()

    def __repr__(self) -> str:
        given = ((field, getattr(self, field.name)) for field in fields(self)[2:])
        options = "".join(f", {field.name}={value!r}" for field, value in given if repr(value) != repr(field.default))
        return f"{type(self).__name__}({dict(self.streams)!r}, n_states={self.n_states}{options})"

    @property
    def fixed_rows(self) -> Sequence[Sequence[float] | None]:
        return () if isinstance(self.transitions, str | Mapping) else self.transitions

    def formula_of(self, origin: int, destination: int) -> str:
        """Of one move, with states numbered from 1."""
        if isinstance(self.transitions, Mapping):
            return self.transitions.get((origin, destination), "~ 1")
        return self.transitions if isinstance(self.transitions, str) else "~ 1"

    def resized(self, n_states: int) -> Self:
        return replace(self, n_states=n_states, state_names=self.state_names if n_states == self.n_states else None)

    def formulas(self) -> list[Formula]:
        moves = list(self.transitions.values()) if isinstance(self.transitions, Mapping) else self.formula_of(1, 2)
        settings = [setting for family in self._families().values() for setting in family.settings.values()]
        return [Formula(text) for setting in (moves, *settings) for text in formulas_in(setting)]

    def modelled_columns(self) -> list[str]:
        """The columns of all the streams."""
        return [column for stream in self.streams for column in stream_columns(stream)]

    def covariates(self) -> list[str]:
        """The columns that any formula reads."""
        return list(dict.fromkeys(column for formula in self.formulas() for column in formula.columns))

    def pins(self) -> list[str]:
        """What singles out particular states, and so ties the model to its number of them."""
        by_state = [
            f"the {name} of {stream} set state by state"
            for stream, family in self._families().items()
            for name, setting in family.settings.items()
            if isinstance(setting, list)
        ]
        others = {
            "known states": self.known_states is not None,
            "forbidden moves": len(self.forbidden) > 0,
            "fixed transition rows": len(self.fixed_rows) > 0,
            "formulas for single moves": isinstance(self.transitions, Mapping),
            "a distribution of stays": self.dwell is not None,
            "fixed initial probabilities": not isinstance(self.initial, str),
        }
        return by_state + [name for name, present in others.items() if present]

    def _families(self) -> dict[str, Family]:
        streams = {stream_name(stream): family for stream, family in self.streams.items()}
        return streams | ({} if self.dwell is None else {"dwell": self.dwell})

    def _check_process(self) -> None:
        if self.time not in (None, "continuous", "rows"):
            raise ModelError(f'time must be "continuous" or "rows", not {self.time!r}.')
        if self.fixed_rows and (self.dwell is not None or self.time == "continuous"):
            raise ModelError(
                'Fixed rows of transitions are chances for one row, which dwell= and time="continuous" do not have.'
            )
        if self.dwell is None:
            return
        if type(self.dwell) not in (Poisson, NegativeBinomial):
            raise ModelError(f"dwell must be Poisson() or NegativeBinomial(), not {self.dwell!r}.")
        if self.time == "continuous" or self.n_states == 1 or "dwell" in self.streams:
            raise ModelError(
                'dwell= needs two states or more, stays that are counted in rows, and no stream called "dwell".'
            )
        if self.n_states == 2 and any(Formula(self.formula_of(*move)).terms for move in ((1, 2), (2, 1))):
            raise ModelError(
                "With dwell= and two states, a stay can only lead to the other. "
                'Put covariates on the stays, as in NegativeBinomial(mean="~ x").'
            )

    def _check_move(self, move: Any, what: str) -> None:
        if np.shape(move) != (2,) or move[0] == move[1] or not set(move) <= set(range(1, self.n_states + 1)):
            raise ModelError(f"{what} is a pair of different states from 1 to {self.n_states}, not {move}.")

    def _check_move_formulas(self, formulas: Mapping[tuple[int, int], str]) -> None:
        for move, formula in formulas.items():
            self._check_move(move, "A key of transitions")
            if not isinstance(formula, str):
                raise ModelError(f'The move {move} takes a formula such as "~ depth", not {formula!r}.')
            if move in map(tuple, self.forbidden):
                raise ModelError(f"The move {move} is forbidden, so it cannot have the formula {formula!r}.")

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


def stream_columns(stream: Any) -> list[str]:
    return list(stream) if isinstance(stream, tuple) else [stream]


def stream_name(stream: Any) -> str:
    return "+".join(map(str, stream_columns(stream)))
