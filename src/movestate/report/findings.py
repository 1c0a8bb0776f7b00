"""An HMM's result and method, in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.wording import counted
from movestate.hmm import Fit
from movestate.hmm.checks import Checks
from movestate.hmm.spec.model import stream_columns, stream_name
from movestate.plot.labels import Units, name_of, unit_of
from movestate.plot.sources import interval_of
from movestate.report.page import Card, software
from movestate.report.wording import duration, joined, number, percent, period, share_of_time

_UNLIKE = 0.6
# The least mean cosine of the turns for each description.
_TURNING = {0.7: "Nearly straight", 0.2: "Tends to keep its heading", -0.2: "Turns freely", -1.0: "Often turns back"}
_FAMILY_NAMES = {"VonMises": "von Mises", "WrappedCauchy": "wrapped Cauchy", "LogNormal": "log-normal"}
_FAMILY_NAMES |= {"NegativeBinomial": "negative binomial", "MultivariateNormal": "multivariate normal"}
_FAMILY_NAMES |= {name: name.lower() for name in ("Gamma", "Normal", "Exponential", "Beta", "Categorical")}
_FAMILY_NAMES |= {"StudentT": "Student t"}


def headline(fit: Fit, sizes: list[int]) -> str:
    states = counted(fit.n_states, "state")
    return f"Recommended: {states}" if len(sizes) > 1 else f"A model with {states}"


def lead(fit: Fit, sizes: list[int], sure: float, checks: Checks) -> str:
    sentences = [f"From {extent(fit)}."]
    if len(sizes) < 2:
        sentences.append("The number of states was given, not chosen.")
    else:
        largest = ", and the largest won, so there may be more" if fit.n_states == sizes[-1] else ""
        sentences.append(f"Models with {_tried(sizes)} states were compared{largest}.")
    if fit.n_states > 1:
        sentences.append(
            f"If the model is right, the state is at least 90% certain on {percent(sure)} of the observed rows."
        )
    if not checks.passed:
        sentences.append("The model checks below show where it misfits these data.")
    return " ".join(sentences)


def unlike_animals(budgets: pd.DataFrame) -> list[str]:
    """A caution if some state all but belongs to certain animals."""
    by_state = budgets.groupby("state")
    contrast = by_state["share_lower"].max() - by_state["share_upper"].min()
    if contrast.max() < _UNLIKE:
        return []
    rows = by_state.get_group(contrast.idxmax())
    most, least = (rows.loc[row] for row in (rows["share_lower"].idxmax(), rows["share_upper"].idxmin()))
    return [
        f"State {most['state']} takes {percent(most['share'])} of the time of {most['id']} but "
        f"{percent(least['share'])} of that of {least['id']}. It may describe how animals differ, not a behaviour."
    ]


def extent(fit: Fit) -> str:
    data = fit.data
    what = counted(int(data["step"].count()), "step") if "step" in fit.model.streams else None
    interval = f" at intervals of {interval_of(fit)}" if fit.solution.sampling.seconds else ""
    whose = "animal" if fit.solution.sampling.coordinates else "individual"
    animals = f" of {counted(data['id'].nunique(), whose)}" if "id" in data else ""
    return f"{what or counted(fit.n_observations, 'observation')}{animals}{interval}{period(data)}"


def cards(fit: Fit, budget: pd.DataFrame, units: Units) -> list[Card]:
    """Each state's share of the time, and the averages of its rows, weighted by their probabilities."""
    likelihood, found = fit.solution.scored(None)[1], []
    for row, weights in zip(budget.itertuples(), likelihood.smoothed(fit.solution.theta), strict=True):
        facts = []
        for stream in fit.model.streams:
            family = fit.solution.structure.learnt.families[stream_name(stream)]
            values = likelihood.series.values[stream_name(stream)]
            for column, y in zip(stream_columns(stream), np.atleast_2d(values), strict=True):
                seen = ~np.isnan(y)
                if weights[seen].sum() > 0:
                    facts.append(_average(column, family, y[seen], weights[seen], unit_of(column, fit.data, units)))
        if fit.n_states > 1:
            seconds, length = fit.solution.sampling.seconds, row.bout_length
            facts.append(f"Mean bout: {duration(length * seconds) if seconds else number(length, 2) + ' rows'}")
        found.append(Card(row.state, share_of_time(row.share, row.share_lower, row.share_upper), facts))
    return found


def methods(fit: Fit, sizes: list[int]) -> str:
    model, streams = fit.model, joined([_described(fit, stream) for stream in fit.model.streams])
    parts = [f"We fitted a {fit.n_states}-state hidden Markov model to {extent(fit)}, describing {streams}."]
    if fit.n_states > 1:
        if fit.solution.structure.chain.transitions.covariates:
            parts.append(f"Transitions followed a multinomial logit with the formula “{model.transitions}”.")
        elif not isinstance(model.transitions, str):
            parts.append(f"Rows of the transition matrix were fixed as {model.transitions}.")
        start = {"stationary": "the stationary distribution", "free": "one estimated distribution"}
        parts.append(
            f"Each segment started from {start.get(str(model.initial), f'the probabilities {model.initial}')}."
        )
    if model.forbidden:
        parts.append(f"The moves {joined([f'{i} → {j}' for i, j in model.forbidden])} were forbidden.")
    if model.known_states:
        parts.append(f"States were taken as known where “{model.known_states}” gave them.")
    starts = fit.optima["starts"]
    parts.append(
        f"The {'penalised ' * bool(fit.solution.structure.penalised)}likelihood was maximised from "
        f"{counted(starts.sum(), 'start')}, of which {starts[fit.optima['status'] == 'best'].sum()} reached the "
        f"reported optimum (log-likelihood {fit.log_likelihood:.2f}, {fit.n_parameters:.4g} parameters)."
    )
    kinds = {
        "random-effect variances" if term.penalty.levels else "smoothing parameters"
        for term in fit.solution.structure.penalised
    }
    if kinds:
        parts.append(f"The {joined(sorted(kinds))} were estimated from the data.")
    if len(sizes) > 1:
        parts.append(
            f"We compared {_tried(sizes)} states by AIC, BIC, ICL, held-out likelihood and what each state added."
        )
    parts.append(
        "States were decoded by the Viterbi algorithm. Intervals are 95% delta-method intervals on the link scale; "
        "those of time budgets come from state paths drawn under parameters drawn from their sampling distribution. "
        f"The analysis used {software()}, with seed {fit.solution.outcome.seed}."
    )
    return " ".join(parts)


def python_call(fit: Fit, sizes: list[int]) -> str:
    model = fit.model
    streams = ", ".join(f"{stream!r}: ms.{family!r}" for stream, family in model.streams.items())
    defaults = {"transitions": "~ 1", "initial": "stationary", "forbidden": (), "known_states": None}
    options = "".join(f", {k}={getattr(model, k)!r}" for k, v in defaults.items() if str(getattr(model, k)) != str(v))
    seed = f"seed={fit.solution.outcome.seed}"
    call = f"ms.compare_states(model, data, n_states={sizes}, {seed})" if sizes else f"model.fit(data, {seed})"
    return f"import movestate as ms\n\nmodel = ms.HMM({{{streams}}}, n_states={fit.n_states}{options})\nresult = {call}"


def _described(fit: Fit, stream: Any) -> str:
    family = fit.solution.structure.learnt.families[stream_name(stream)]
    terms = [
        f"its {name} following “{value}”" if isinstance(value, str) else f"its {name} fixed at {value}"
        for name, value in family.settings.items()
    ]
    terms += [f"a point mass at {mass.removesuffix('_mass')}" for mass in family.learnt["masses"]]
    columns = [name_of(name).lower() if name in ("step", "angle") else str(name) for name in stream_columns(stream)]
    name = _FAMILY_NAMES.get(type(family).__name__, type(family).__name__)
    return f"{joined(columns)} by the {name} distribution" + (f" (with {joined(terms)})" if terms else "")


def _tried(sizes: list[int]) -> str:
    unbroken = len(sizes) > 2 and sizes[-1] - sizes[0] == len(sizes) - 1
    return f"{sizes[0]} to {sizes[-1]}" if unbroken else joined(list(map(str, sizes)))


def _average(column: str, family: Any, y: Floats, weights: Floats, unit: str) -> str:
    name = name_of(column)
    if levels := family.learnt.get("levels"):
        shares = np.bincount(y.astype(int), weights) / weights.sum()
        return f"{name} is most often “{levels[shares.argmax()]}” ({percent(shares.max())})"
    if not family.circular:
        mean = float(np.average(y, weights=weights))
        return f"Mean {'step' if column == 'step' else name}: {number(mean)} {unit}".strip()
    resultant = np.average(np.exp(1j * y), weights=weights)
    if column == "angle":
        return next(words for least, words in _TURNING.items() if resultant.real >= least or least == -1)
    return f"Mean {name}: {number(float(np.angle(resultant)))} radians"
