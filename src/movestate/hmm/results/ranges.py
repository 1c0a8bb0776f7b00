"""Whether new data lie where a model has seen data and, if not, which unit would put them there."""

from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.families import Categorical, Family
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.series import Series
from movestate.hmm.data.wild import Extent, extents_of
from movestate.hmm.spec.model import stream_columns, stream_name

# The larger unit, the smaller, and their ratio.
_UNITS = {
    1000.0: ("kilometres", "metres"),
    100.0: ("metres", "centimetres"),
    10.0: ("centimetres", "millimetres"),
    3.28084: ("metres", "feet"),
    60.0: ("hours", "minutes"),
    3600.0: ("hours", "seconds"),
    24.0: ("days", "hours"),
}
_DRAWS, _COUNTED, _SAMPLE = 4000, 5000, 300
# Data are refused when this share of them, and so many values, lie half the seen range outside it.
_SHARE_OUTSIDE, _LEAST_OUTSIDE = 0.15, 5
# Or when another unit gains this much log-likelihood: for each value, and in all.
_GAIN_EACH, _GAIN = 0.5, 12.0


def families_with_extents(structure: Structure, theta: Floats) -> dict[str, Family]:
    """A model that was saved without the extent of its data takes that of draws from its states."""
    families = dict(structure.learnt.families)
    for emission in structure.emissions:
        family = families[emission.stream]
        if "extents" not in family.learnt and not isinstance(family, Categorical) and not emission.mass:
            parameters = (np.repeat(p[0], _DRAWS) for p in structure.typical_parameters(emission, theta[None]))
            draws = np.atleast_2d(family.sample(np.random.default_rng(0), *parameters))
            points = [*family.point_masses.values()]
            extents = [Extent.of(np.r_[y, points], fenced=not family.circular)._asdict() for y in draws]
            families[emission.stream] = family.having(family.learnt | {"extents": extents})
    return families


def require_seen_range(
    structure: Structure,
    theta: Floats,
    families: dict[str, Family],
    series: Series,
    read: dict[str, Floats],
    *,
    suspect: bool,
) -> None:
    """`read` has the streams with their wild values. Data are `suspect` if their coordinates are of another kind."""
    for stream in structure.model.streams:
        name = stream_name(stream)
        if (family := families[name]).circular:
            continue
        emission = next(each for each in structure.emissions if each.stream == name)
        for place, extent in enumerate(extents_of(family)):
            y = np.atleast_2d(read[name])[place]
            rows = np.flatnonzero(np.isfinite(y))
            rows = rows[:: 1 + len(rows) // _COUNTED]
            rows = rows[~extent.coded(y[rows])]
            n_outside = np.count_nonzero(extent.beyond(y[rows]) > 0.5)
            all_wild = len(rows) > 0 and np.isnan(np.atleast_2d(series.values[name])[place, rows]).all()
            is_outside = bool(all_wild or n_outside >= max(_LEAST_OUTSIDE, _SHARE_OUTSIDE * len(rows)))
            rows = rows[~np.isin(y[rows], [0, *family.point_masses.values()])]
            rows = rows[:: 1 + len(rows) // _SAMPLE]
            unusual = len(rows) > 0 and not extent.sizes[0] <= np.median(np.abs(y[rows])) <= extent.sizes[-1]
            factor = None
            if len(rows) and not family.discrete and (is_outside or unusual or suspect):
                parameters = emission.parameters_by_row(theta, series.covariates.iloc[rows])
                states = _States(family, parameters, place, len(stream_columns(stream)))
                factor = _likely_factor(y[rows], extent, states, is_outside=is_outside)
            if is_outside or factor:
                raise DataError(_refusal(stream_columns(stream)[place], y[np.isfinite(y)], extent, factor))


class _States(NamedTuple):
    """The distribution in each state of one of a stream's `width` columns."""

    family: Family
    parameters: list[Floats]
    place: int
    width: int

    @np.errstate(all="ignore")
    def log_likelihood(self, y: Floats) -> float:
        """Of the values to within 5%, which no unit favours, with the states in whatever shares suit them."""
        chances = np.nan_to_num(np.abs(self._cdf(1.05 * y) - self._cdf(0.95 * y))) + 1e-12
        shares = np.full((len(chances), 1), 1 / len(chances))
        for _ in range(10):
            shares = np.mean(shares * chances / np.sum(shares * chances, axis=0), axis=1, keepdims=True)
        return float(np.log(np.sum(shares * chances, axis=0)).sum())

    def _cdf(self, y: Floats) -> Floats:
        if self.width > 1:
            return np.asarray(self.family.cdf(np.tile(y, (self.width, 1)), *self.parameters)[self.place])
        return self.family.cdf(y, *self.parameters)


def _likely_factor(y: Floats, extent: Extent, states: _States, *, is_outside: bool) -> float | None:
    """What the values would have to be multiplied by, if one of the usual factors suits them far better than 1."""
    ratios = np.array(extent.sizes) / np.quantile(np.abs(y), [0.1, 0.5, 0.9])
    # One animal can be ten times as slow as another, but hardly so in every state alike.
    factors = [
        factor
        for ratio in _UNITS
        for factor in (ratio, 1 / ratio)
        if ratio == 1000 or ((is_outside or ratio >= 10) and np.abs(np.log(ratios / factor)).max() < 0.3)
    ]
    gains = np.array([states.log_likelihood(factor * y) for factor in factors]) - states.log_likelihood(y)
    if not is_outside and gains.max() < max(_GAIN, _GAIN_EACH * len(y)):
        return None
    best = factors[gains.argmax()]
    suits = len(y) >= _LEAST_OUTSIDE and gains.max() > 0 and np.mean(extent.beyond(best * y) > 0) < 0.25
    return best if suits else None


def _refusal(column: str, y: Floats, extent: Extent, factor: float | None) -> str:
    low, high = np.quantile(y, [0.05, 0.95])
    facts = (
        f"Column {column!r} lies mostly from {low:.3g} to {high:.3g}, unlike anything the model was fitted to "
        f"(from {extent.least:.3g} to {extent.greatest:.3g}, typically {extent.sizes[1]:.3g})."
    )
    if factor is None:
        return f"{facts} If it is in another unit, convert it; if not, fit the model to data that include these."
    ratio = min(_UNITS, key=lambda each: abs(np.log(each) - abs(np.log(factor))))
    theirs, ours = _UNITS[ratio][:: 1 if factor > 1 else -1]
    return (
        f"{facts} It is probably in another unit, such as {theirs} where the model has {ours}: "
        f"{'multiply' if factor > 1 else 'divide'} it by {ratio:g}. If not, fit the model to data that include these."
    )
