"""The vector of parameters: where each lies in it, the range in which it is plausible, and its value for the filter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.formula import Design
from movestate.kernels.lanes import WIDTH, lane_array
from movestate.walk.continuous.data.errors import Errors, Kind
from movestate.walk.continuous.data.record import Record
from movestate.walk.continuous.kernels import arrays
from movestate.walk.continuous.kernels.arrays import Values
from movestate.walk.continuous.kernels.motion import glide

SHARES = ("carry_over", "tail", "argos_tail")
"""The sizes of errors that lie between 0 and 1. They are held as logits, and the others as logarithms."""
DRIFT = ("drift_scale", "drift_time")
# So far outside its range, a parameter is held still. No fit gets there, but a search for a boundary does.
_OUT_OF_REACH = 8.0
_MOST_EFFECT = 4.0


class Parts(NamedTuple):
    """Views of parameter vectors [..., P]."""

    speed: Any
    """[..., states] the logarithm of the velocity's standard deviation."""
    persistence: Any
    swerves: Any
    """[..., states] the logarithm of the rate of sharp changes of velocity, or empty."""
    rates: Any
    """[..., moves, columns]"""
    success: Any
    """[..., states] the logit of the chance of a fix, or empty."""
    errors: Any


@dataclass(frozen=True)
class Structure:
    """All that a model learnt from its data, but for the parameters."""

    n_states: int
    design: Design
    typical: dict[str, Any]
    """A typical value of each covariate."""
    has_success: bool
    error_names: list[str]
    geographic: bool
    interval: float
    step: float
    span: float
    """The typical seconds and distance between fixes, and the seconds in all the tracks."""
    fresh_velocity: bool = True
    """Whether a switch starts a new velocity, or carries on the old one."""
    has_swerves: bool = False

    @classmethod
    def learn(cls, record: Record, n_states: int, design: Design, typical: dict[str, Any], heavy_tails: bool) -> Self:
        names = [name for name in _names(record.errors.kinds) if heavy_tails or name not in SHARES[1:]]
        scales = record.interval, record.typical_step, max(float(np.nansum(record.gaps)), record.interval)
        return cls(n_states, design, typical, len(record.missed) > 0, names, record.geographic, *scales)

    def require_fit(self, record: Record) -> None:
        """That the parameters cover other data."""
        if record.geographic != self.geographic:
            fitted = "longitude and latitude" if self.geographic else "planar coordinates"
            raise DataError(f"The walk was fitted to {fitted}, so other fixes must have them too.")
        if unknown := set(_names(record.errors.kinds)) - {*self.error_names, *SHARES}:
            raise DataError(f"These fixes have a kind of error that the fit has not seen ({min(unknown)}). Fit again.")

    @cached_property
    def moves(self) -> tuple[Integers, Integers]:
        """The state that each leaves, and the state that it enters."""
        leaves, enters = np.nonzero(~np.eye(self.n_states, dtype=bool))
        return leaves, enters

    @cached_property
    def _cuts(self) -> list[int]:
        n, n_rates = self.n_states, len(self.moves[0]) * len(self.design.names)
        return list(
            map(int, np.cumsum([n, n, n * self.has_swerves, n_rates, n * self.has_success, len(self.error_names)]))
        )

    @property
    def size(self) -> int:
        return self._cuts[-1]

    def split(self, theta: Any) -> Parts:
        speed, persistence, swerves, rates, success, errors = np.split(theta, self._cuts[:-1], axis=-1)
        rates = rates.reshape(*theta.shape[:-1], len(self.moves[0]), len(self.design.names))
        return Parts(speed, persistence, swerves, rates, success, errors)

    @cached_property
    def walls(self) -> Floats:
        """[2, P] the range in which the data could tell values apart. Outside it, the search is pushed back."""
        walls = np.empty((2, self.size))
        parts, pace = self.split(walls), self.step / self.interval
        parts.speed[:] = np.log([[1e-4 * pace], [1e5 * pace]])
        parts.persistence[:] = np.log([[self.interval / 10], [max(self.span, 10 * self.interval)]])
        parts.rates[:] = [[[-_MOST_EFFECT]], [[_MOST_EFFECT]]]
        parts.rates[..., 0] = np.log([[0.01 / self.span], [2 / self.interval]])
        parts.swerves[:] = np.log([[0.01 / self.span], [1 / self.interval]])
        parts.success[:] = [[-8], [10]]
        ranges = {
            "error_scale": np.log([1e-5 * self.step, 100 * self.step]),
            "argos_power": np.log([0.1, 2]),
            "drift_scale": np.log([1e-3, 10]),
            "drift_time": np.log([600, 86_400]),
            "carry_over": (-8, 3),
            "tail": (-10, -0.6),
            "argos_tail": (-10, -0.6),
        }
        for place, name in enumerate(self.error_names):
            parts.errors[:, place] = ranges.get(name, np.log([1e-3, 100]))
        return walls

    def near(self, theta: Floats, moves: Floats) -> Floats:
        """theta + moves, but no further beyond the walls than theta is."""
        return np.asarray(np.clip(theta + moves, np.minimum(self.walls[0], theta), np.maximum(self.walls[1], theta)))

    def ordered(self, theta: Floats) -> Floats:
        """With the states in order of speed."""
        result = theta.copy()
        old, new, order = self.split(theta), self.split(result), np.argsort(self.split(theta).speed)
        new.speed[:], new.persistence[:] = old.speed[order], old.persistence[order]
        new.success[:], new.swerves[:] = (each[order[: len(each)]] for each in (old.success, old.swerves))
        place = np.zeros((self.n_states, self.n_states), int)
        place[self.moves] = np.arange(len(old.rates))
        new.rates[:] = old.rates[place[order[self.moves[0]], order[self.moves[1]]]]
        return result

    def generators(self, theta: Floats, design: Floats) -> Floats:
        """[..., rows, states, states] the rates of switching per second, at rows of the design."""
        linear = np.einsum("...mc,rc->...rm", self.split(theta).rates, design)
        rates = np.zeros((*linear.shape[:-1], self.n_states, self.n_states))
        rates[..., self.moves[0], self.moves[1]] = np.exp(linear.clip(-100, 20))
        return np.asarray(rates - rates.sum(axis=-1, keepdims=True) * np.eye(self.n_states))

    def displacements(self, theta: Floats, seconds: Any) -> Floats:
        """[..., states] the standard deviation, along one axis, of how far each state moves in so long."""
        variance, persistence = np.exp(2 * self.split(theta).speed), np.exp(self.split(theta).persistence)
        reach, _, wander, _, _ = glide(variance, persistence, seconds)
        return np.asarray(np.sqrt(wander + variance * reach**2))

    def error_sizes(self, theta: Floats) -> dict[str, Floats]:
        linked = np.moveaxis(self.split(theta).errors, -1, 0)
        return {n: expit(x) if n in SHARES else np.exp(x) for n, x in zip(self.error_names, linked, strict=True)}

    def values(self, theta: Floats, errors: Errors) -> Values:
        """Of up to `WIDTH` parameter vectors. Spare lanes repeat them."""
        theta = np.clip(
            theta[np.arange(WIDTH) % len(theta)], self.walls[0] - _OUT_OF_REACH, self.walls[1] + _OUT_OF_REACH
        )
        parts, sizes = self.split(theta), self.error_sizes(theta)
        states = lane_array(self.n_states, arrays.N_STATE_COLUMNS)
        states[:, arrays.VARIANCE], states[:, arrays.PERSISTENCE] = (
            np.exp(2 * parts.speed.T),
            np.exp(parts.persistence.T),
        )
        if self.has_success:
            states[:, arrays.LOG_HIT], states[:, arrays.LOG_MISS] = (
                log_expit(parts.success.T),
                log_expit(-parts.success.T),
            )
        states[:, arrays.CARRIES] = not self.fresh_velocity
        if self.has_swerves:
            states[:, arrays.SWERVES] = np.exp(parts.swerves.T)
        rates = lane_array(self.n_states, self.n_states, len(self.design.names))
        rates[self.moves] = parts.rates.transpose(1, 2, 0)
        table, drift = lane_array(len(errors.kinds), arrays.N_ERROR_COLUMNS), lane_array(2)
        for row, kind in zip(table, errors.kinds, strict=True):
            row[arrays.FACTORS], row[arrays.FACTORS + 1] = sizes.get(kind.major, 1), sizes.get(kind.minor, 1)
            row[arrays.POWER], row[arrays.FLOOR] = sizes.get(kind.power, 1), errors.floor**2
            row[arrays.CARRY_OVER], row[arrays.TAIL] = sizes.get(kind.carry_over, 0), sizes.get(kind.tail, 0)
            row[arrays.DRIFTS] = kind.drifts
        drift[0], drift[1] = sizes.get("drift_scale", 0) ** 2, sizes.get("drift_time", 1)
        return Values(states, rates, table, drift)


def stationary(generators: Floats) -> Floats:
    """[..., states] the long-run shares, by the elimination of Grassmann, Taksar and Heyman, which never subtracts."""
    rates, n_states = generators.copy(), generators.shape[-1]
    for last in range(n_states - 1, 0, -1):
        rates[..., :last, last] /= rates[..., last, :last].sum(axis=-1, keepdims=True)
        rates[..., :last, :last] += rates[..., :last, last, None] * rates[..., None, last, :last]
    shares = np.ones(rates.shape[:-1])
    for state in range(1, n_states):
        shares[..., state] = np.sum(shares[..., :state] * rates[..., :state, state], axis=-1)
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


def _names(kinds: list[Kind]) -> list[str]:
    names = [name for kind in kinds for name in kind[:-1]] + [*DRIFT] * any(kind.drifts for kind in kinds)
    return [name for name in dict.fromkeys(names) if name]
