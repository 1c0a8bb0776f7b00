"""What the report says of a hidden Markov model."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movestate import plot
from movestate.common.arrays import Floats, Integers
from movestate.common.wording import counted
from movestate.hmm import Fit
from movestate.hmm.spec.model import stream_columns, stream_name
from movestate.plot.effects import IN_THE_STREAMS_UNIT
from movestate.plot.labels import Units, label, name_of, unit_of
from movestate.plot.sources import first_levels, first_stream, in_order, interval_of, is_dated, state_labels
from movestate.plot.timelines import probability_figure, rows_to_draw
from movestate.report.blocks import Block, figure, table
from movestate.report.explorer import Rows
from movestate.report.portrait import DATA_QUESTION, Portrait, Request
from movestate.report.verdict import ENOUGH, Point, search_agreement
from movestate.report.wording import length, number, percent, period

_MOST_FACTS = 4
_WINDOW = 100


def hmm_portrait(fit: Fit, request: Request) -> Portrait:
    data, units, sampling = fit.data, request.units, fit.solution.sampling
    decoded = fit.decode(level=0.95) if request.table is None else request.table
    observed = data[fit.model.modelled_columns()].notna().any(axis=1).to_numpy()
    whose, labels = "animal" if sampling.coordinates or "step" in fit.model.streams else "individual", state_labels(fit)
    checks = fit.check(seed=fit.seed or 0)
    first = label(fit.model.modelled_columns()[0], data, units)
    densities = (
        "The bars are the data. Each curve is one state's fitted distribution, weighted by its share of the rows, and "
        "their sum should follow the bars. Where curves overlap, only the neighbouring rows can tell the states apart."
    )
    simulated = "The dots are the data, and the bands hold 95% of the series that were simulated from the fitted model."
    return Portrait(
        Rows(decoded, first_stream(fit, data), first, first_levels(fit), {}, unit_of("x", data, units), whose),
        _extent(fit, whose),
        _facts(fit, units),
        _use(fit, request, observed, whose),
        search_agreement(fit.optima),
        decoded["p_max"][observed],
        checks,
        partial(_unit, fit, units),
        (3600 if is_dated(data) else "units of time") if fit.model.time == "continuous" else sampling.seconds or "rows",
        fit.methods(),
        ["Zucchini et al. 2016"] + ["Langrock et al. 2012"] * ("step" in fit.model.streams),
        call=_call(fit),
        notes=_segments(fit)
        + [each.sentence for each in fit.findings() if each.kind in ("wild_values", "covariate_gaps")],
        states=[
            figure(plot.densities(fit, units=units), "Distributions in each state", densities),
            *_certainty(fit, decoded, observed, units),
        ],
        effects=_penalised(fit, labels),
        more_checks=[
            figure(plot.simulation_checks(checks, labels=labels), "Data against simulations", simulated),
            *_stays(fit),
        ],
    )


def _unit(fit: Fit, units: Units, row: Any) -> str:
    if row.to_state:
        return "per h" * (fit.model.time == "continuous" and is_dated(fit.data))
    return unit_of(row.component, fit.data, units) if row.parameter in IN_THE_STREAMS_UNIT else ""


def _call(fit: Fit) -> str:
    if hasattr(fit, "fits"):
        call = f"ms.impute(model, walk, {interval_of(fit)!r}, draws={len(fit.fits)}, seed={fit.seed})"
        return f"{call}  # With your fitted walk, and any other options that you gave."
    if fit.inner is fit:
        return ""
    named = f".named({list(fit.state_names)})" if fit.state_names else ""
    return f"model.fit(data, seed={fit.seed}).grouped({fit.behaviour_of_state}){named}"


def _extent(fit: Fit, whose: str) -> str:
    data = fit.data
    what = counted(int(data["step"].count()), "step") if "step" in fit.model.streams else None
    interval = f" at intervals of {interval_of(fit)}" if interval_of(fit) and fit.model.time != "continuous" else ""
    animals = f" of {counted(data['id'].nunique(), whose)}" if "id" in data else ""
    return f"{what or counted(fit.n_observations, 'observation')}{animals}{interval}{period(data)}"


def _use(fit: Fit, request: Request, observed: Any, whose: str) -> Point:
    data, tracks = fit.data, request.inspection.tracks if request.inspection else None
    answer, share, advice = f"All {len(data):,} rows have data.", observed.mean(), ""
    if 0.995 <= share < 1:
        answer = f"All but {np.sum(~observed):,} of the {len(data):,} rows have data."
    elif share < 1:
        answer = (
            f"{percent(share)} of the {len(data):,} rows have data, and the rest get their state from their neighbours."
        )
        advice = "If gaps come with one behaviour, its share is too low."
    if tracks is not None and "step" in data:
        n_used = int(data.filter(["lon", "x"]).iloc[:, 0].count())
        answer = f"The steps use {n_used:,} of {len(tracks):,} fixes. " + answer * bool(share < ENOUGH)
        lost = tracks["id"].nunique() - data["id"].nunique()
        answer += f" Nothing is used of {counted(lost, whose)}." * (lost > 0)
        if lost or n_used < ENOUGH * len(tracks):
            return Point(
                DATA_QUESTION, "care", answer.strip(), "The continuous walk (--model continuous) uses every fix."
            )
    return (
        Point(DATA_QUESTION, "good", answer.strip())
        if share >= ENOUGH
        else Point(DATA_QUESTION, "care", answer.strip(), advice)
    )


def _segments(fit: Fit) -> list[str]:
    segments = len(fit.solution.scored(None)[0].bounds) - 1
    return [f"The {len(fit.data):,} rows formed {segments:,} independent segments."] * (segments > 1)


def _facts(fit: Fit, units: Units) -> list[list[str]]:
    """The averages of each state's rows, weighted by their probabilities."""
    likelihood, found = fit.solution.scored(None)[1], []
    for weights in likelihood.terms(fit.solution.theta).smoothed():
        facts = []
        for stream in fit.model.streams:
            family = fit.solution.structure.learnt.families[stream_name(stream)]
            values = np.atleast_2d(likelihood.series.values[stream_name(stream)])
            for column, y in zip(stream_columns(stream), values, strict=True):
                if weights[seen := ~np.isnan(y)].sum() > 0:
                    facts.append(_average(column, family, y[seen], weights[seen], unit_of(column, fit.data, units)))
        found.append(facts[:_MOST_FACTS])
    return found


def _average(column: str, family: Any, y: Floats, weights: Floats, unit: str) -> str:
    name = name_of(column)
    if levels := family.learnt.get("levels"):
        shares = np.bincount(y.astype(int), weights) / weights.sum()
        return f"{name} is most often “{levels[shares.argmax()]}” ({percent(shares.max())})"
    if column == "angle":
        turn = np.average(np.abs(np.angle(np.exp(1j * y), deg=True)), weights=weights)
        return f"Mean turn, left or right: {turn:.0f}°"
    if family.circular:
        return f"Mean {name}: {number(float(np.angle(np.average(np.exp(1j * y), weights=weights))))} radians"
    mean = float(np.average(y, weights=weights))
    return f"Mean step: {length(mean, unit, 3)}" if column == "step" else f"Mean {name}: {number(mean)} {unit}".strip()


def _certainty(fit: Fit, decoded: pd.DataFrame, observed: Any, units: Units) -> list[Block]:
    if fit.n_states == 1:
        return []
    caption = "A short, varied stretch of the data. " * (len(decoded) > _WINDOW) + (
        "The bands show how far the probabilities could move, since the parameters are estimated. On "
        f"{percent((decoded['p_max_lower'][observed] < 0.5).mean())} of all the rows with data, the band of the most "
        "probable state reaches below one half."
    )
    rows = _telling_rows(decoded, observed)
    drawn = probability_figure(fit, rows_to_draw(fit, decoded.iloc[rows], rows), 0.95, units)
    return [figure(drawn, "State probabilities", caption)]


def _telling_rows(decoded: pd.DataFrame, observed: Any) -> Integers:
    """The run of one segment that has the most observed rows in the most even mix of states."""
    table, begins = in_order(decoded.filter(["id", "segment", "time", "state"]).reset_index(drop=True))
    rows, places, states = table.index.to_numpy(), np.arange(len(table)), table["state"].to_numpy(int)
    run = np.cumsum((places - np.maximum.accumulate(places * begins)) % _WINDOW == 0) - 1
    width = states.max() + 1
    counts = np.bincount(run * width + states, observed[rows], (run[-1] + 1) * width).reshape(-1, width)
    return np.sort(rows[run == np.sqrt(counts).sum(axis=1).argmax()])


def _stays(fit: Fit) -> list[Block]:
    if fit.model.dwell is None or fit.n_states == 1:
        return []
    caption = "Decoding overlooks some very short stays, so the first bar may fall short even if the model is right."
    return [figure(plot.stays(fit), "Fitted and decoded stays", caption)]


def _penalised(fit: Fit, labels: list[str]) -> list[Block]:
    terms, blocks = fit.solution.structure.penalised, []
    if any(term.penalty.levels for term in terms):
        caption = "How far each lies from the population, with its 95% interval."
        blocks.append(figure(plot.random_effects(fit), "Random effects", caption))
    if terms:
        found = fit.penalised_terms()
        cells = {
            "Parameter": [
                f"Move to “{labels[row.to_state - 1]}”"
                if row.to_state
                else f"{name_of(row.component)}: {row.parameter}"
                for row in found.itertuples()
            ],
            "State": [labels[state - 1] for state in found["state"]],
            "Term": found["term"],
            "Effective degrees of freedom": found["edf"].round(1),
        }
        caption = "A smooth with 1 is a straight line."
        blocks.append(
            table(pd.DataFrame(cells), "Flexibility of smooths and random effects", caption, numbers=found, folded=True)
        )
    return blocks
