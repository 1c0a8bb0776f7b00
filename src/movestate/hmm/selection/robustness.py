"""How far the behaviours depend on the choices that a reviewer asks about."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate import families
from movestate.common.arrays import Floats, Integers
from movestate.common.columns import numbers_in
from movestate.common.errors import DataError, ModelError, MovestateError, MovestateWarning
from movestate.common.jobs import run_jobs
from movestate.families.links import wrap
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.table import Table
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.hmm.estimation.soundness import fault_in
from movestate.hmm.fit import Fit
from movestate.hmm.fitting import fit_model
from movestate.hmm.selection.sizes import checked_sizes
from movestate.hmm.selection.states import animals_in, crossed
from movestate.hmm.spec.model import stream_name

_OTHER_FAMILY: dict[type[families.Family], type[families.Family]] = {
    families.Gamma: families.LogNormal,
    families.LogNormal: families.Gamma,
    families.Weibull: families.Gamma,
    families.Exponential: families.Gamma,
    families.VonMises: families.WrappedCauchy,
    families.WrappedCauchy: families.VonMises,
    families.Normal: families.StudentT,
    families.StudentT: families.Normal,
    families.Poisson: families.NegativeBinomial,
    families.NegativeBinomial: families.Poisson,
}
_MEANS = ("mean", "meanlog", "rate")
# Beyond this many, animals are left out in batches, so that the time does not grow as the square of their number.
_MOST_REFITS = 50


class _Decoded(NamedTuple):
    """Observed rows, by their place in the fitted chain."""

    rows: Integers
    path: Integers
    probabilities: Floats
    note: str = ""


def robustness_table(best: Fit, fits: dict[int, Fit], seed: int | None) -> pd.DataFrame:
    reference = _of_fit(best)
    rows = [{"change": "none", "detail": "recommended"} | _compared(reference, reference, match=False)]
    for change, detail, decode in _variants(best, fits, seed):
        try:
            with warnings.catch_warnings(action="ignore", category=MovestateWarning):
                found = _compared(reference, decode(), match=True)
        except MovestateError as error:
            found = {"note": str(error)}
        rows.append({"change": change, "detail": detail} | found)
    for detail, decoded in _without_animals(best):
        found = {"note": decoded} if isinstance(decoded, str) else _compared(reference, decoded, match=False)
        rows.append({"change": "animal", "detail": detail} | found)
    return pd.DataFrame(rows)


def _compared(reference: _Decoded, other: _Decoded, *, match: bool) -> dict[str, Any]:
    """With `match`, each state of the other fit stands for the behaviour that holds most of its rows."""
    n_behaviours = len(reference.probabilities)
    _, ours, theirs = np.intersect1d(reference.rows, other.rows, assume_unique=True, return_indices=True)
    counts = crossed(other.path[theirs], reference.path[ours], (len(other.probabilities), n_behaviours))
    behaviour = counts.argmax(axis=1) if match else np.arange(n_behaviours)
    shares = np.bincount(behaviour, other.probabilities.mean(axis=1), n_behaviours)
    return (
        {"agreement": counts[np.arange(len(counts)), behaviour].sum() / counts.sum()}
        | {f"share{number}": share for number, share in enumerate(shares, 1)}
        | {"note": other.note}
    )


def _decoded(likelihood: Likelihood, theta: Floats, rows: Integers, note: str = "") -> _Decoded:
    terms, observed = likelihood.terms(theta), likelihood.series.observed
    return _Decoded(rows[observed], terms.most_probable_path()[observed], terms.smoothed()[:, observed], note)


def _of_fit(fit: Fit, rows: Integers | None = None) -> _Decoded:
    """`rows` are the places of the rows of its data, if those are not the data of the reference."""
    table, likelihood = fit.solution.scored()
    places = np.arange(len(table)) if rows is None else rows if table.order is None else rows[table.order]
    return _decoded(likelihood, fit.solution.theta, places, " ".join(fit.doubts()))


def _variants(best: Fit, fits: dict[int, Fit], seed: int | None) -> Iterator[tuple[str, str, Callable[[], _Decoded]]]:
    model, table = best.inner.model, best.solution.scored()[0]
    refit = partial(fit_model, seed=seed, starts=None, init=None)

    def resized(n: int) -> _Decoded:
        checked_sizes(model, n)
        return _of_fit(fits[n] if n in fits else refit(model.resized(n), table.given))

    def in_other_family(stream: Any) -> _Decoded:
        streams = {**model.streams, stream: _other_family(model.streams[stream])}
        return _of_fit(refit(replace(model, streams=streams), table.given))

    def coarser() -> _Decoded:
        data, rows = _every_second_row(best, table)
        return _of_fit(refit(model, data), rows)

    for n in range(max(1, best.n_states - 1), best.n_states + 2):
        if n != best.n_states or n != model.n_states:
            yield "states", f"plain {n}-state fit", partial(resized, n)
    for stream, family in model.streams.items():
        if type(family) in _OTHER_FAMILY:
            detail = f"{stream_name(stream)} as {_OTHER_FAMILY[type(family)].__name__}"
            yield "family", detail, partial(in_other_family, stream)
    yield "interval", "twice the interval", coarser


def _other_family(family: families.Family) -> families.Family:
    """A formula for the mean carries over, and so does the setting of any parameter with the same name and link."""
    other, settings = _OTHER_FAMILY[type(family)], {}
    for name, setting in family.settings.items():
        if name in _MEANS and isinstance(setting, str):
            settings[next(iter(other.links))] = setting
        elif other.links.get(name) == family.links.get(name):
            settings[name] = setting
        else:
            raise ModelError(f"{other.__name__} has no parameter like the {name} that the model sets.")
    return other(**settings)


def _every_second_row(best: Fit, table: Table) -> tuple[pd.DataFrame, Integers]:
    """The data as if every second fix or reading had not been taken, and where those left lie in the chain."""
    series, frame = best.solution.scored()[1].series, table.frame.reset_index(drop=True)
    streams = best.model.modelled_columns()
    frame[streams] = frame[streams].where(pd.Series(series.observed), axis=0)
    segment = series.segment_of_row
    rows = np.flatnonzero((np.arange(len(frame)) - series.bounds[segment]) % 2 == 0)
    data = frame.iloc[rows].assign(segment=segment[rows])
    if {"step", "angle"} & set(streams):
        if not {"step", "angle"} <= set(frame):
            raise DataError("Steps of twice the length need both `step` and `angle`.")
        step, angle = (series.values.get(name, table.emptied(numbers_in(frame[name]))) for name in ("step", "angle"))
        longer, turns = doubled_steps(step, angle, segment)
        data = data.assign(step=longer[rows], angle=turns[rows])
    return data, rows


def doubled_steps(step: Floats, angle: Floats, segment: Integers) -> tuple[Floats, Floats]:
    """On each row, the step to the fix after next, and the turn into it from the fix before last."""

    def later(values: Floats, by: int) -> Floats:
        return np.where(np.roll(segment, -by) == segment, pd.Series(values).shift(-by), np.nan)

    second, bend = later(step, 1), later(angle, 1)
    way = step + second * np.exp(1j * bend)
    deflection = np.where(way == 0, np.nan, np.angle(way))
    # A turn is unknown beside a step of next to no length, where it makes next to no difference.
    lengths = np.where(np.isnan(bend), np.hypot(step, second), np.abs(way))
    return lengths, wrap(deflection + angle + later(bend - deflection, -2))


def _without_animals(best: Fit) -> Iterator[tuple[str, _Decoded | str]]:
    table, likelihood = best.solution.scored()
    animals = animals_in(table)
    seen = np.unique(animals[likelihood.series.observed])
    if len(seen) > 1:
        names, batches = pd.unique(table.frame["id"]), np.array_split(seen, min(len(seen), _MOST_REFITS))
        shared = best.solution.objective, best.solution.theta, animals
        refits = run_jobs(_without, shared, batches, "Leaving animals out", rows=len(animals))
        for batch, found in zip(batches, refits, strict=True):
            yield f"without {', '.join(map(str, names[batch]))}", found


def _without(shared: tuple[Penalised, Floats, Integers], left_out: Integers) -> _Decoded | str:
    """The climb starts from the full fit, so the states keep their meaning."""
    (whole, precision), theta, animals = shared
    rows = np.flatnonzero(~np.isin(animals, left_out))
    rest = Likelihood(whole.structure, whole.series.take(rows))
    (refitted,) = maximise(Penalised(rest, precision), theta[None]).theta
    with np.errstate(all="ignore"):
        fault = fault_in(rest, refitted)
    return f"The refit is unsound ({fault})." if fault and fault.kind == "collapsed" else _decoded(rest, refitted, rows)
