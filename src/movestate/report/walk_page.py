"""The report of a switching walk."""

import numpy as np
import pandas as pd

from movestate.common.durations import format_interval
from movestate.common.wording import counted
from movestate.plot.labels import shorten
from movestate.plot.sources import floats
from movestate.plot.timelines import speed_of
from movestate.report.explorer import MOST_LAYER_POINTS, explorer
from movestate.report.page import Block, Card, Origin, Page, bullets, code, figure, software, table, text
from movestate.report.wording import joined, number, percent, period, share_of_time, with_interval
from movestate.walk import Posterior

_DRAWS = 50
_DRAWS_FOR_SHARES = 400
_MOST_DRAWN_POSITIONS = 2_000_000
_MOST_ANIMALS_DRAWN = 6
_SURE = 0.9
_CLEAR = 0.75
_MEANINGS = {
    "_factor": "A factor multiplies the errors that fixes of its kind state or are assumed to have.",
    "scatter": "Scatter is a further error of every Argos fix, in km.",
    "carry_over": "Carry-over is the share of an error that an Argos fix of class B keeps from the fix before.",
    "stay": "“stay” and “to_” are the chances, at each step, of keeping a state and of moving to another.",
}


def walk_page(posterior: Posterior, origin: Origin, track: pd.DataFrame | None, receivers: pd.DataFrame | None) -> Page:
    track = posterior.track() if track is None else track
    fixes, parameters, n_states = posterior.fixes(), posterior.parameters(), posterior.model.n_states
    used = fixes[fixes["weight"].notna()]
    n_draws = max(_DRAWS, min(_DRAWS_FOR_SHARES, _MOST_DRAWN_POSITIONS // len(track)))
    draws = posterior.draws(n_draws)
    mapped = np.linspace(1, n_draws, max(1, min(_DRAWS, MOST_LAYER_POINTS // len(track)))).astype(int)
    layers = {
        "draws": draws[draws["draw"].isin(mapped)],
        "fixes": used[~used["outlier"]],
        "outliers": used[used["outlier"]],
        "receivers": pd.DataFrame() if receivers is None else receivers,
    }
    animals, interval = counted(track["id"].nunique(), "animal"), format_interval(posterior.interval)
    extent = f"{len(used):,} fixes of {animals}{period(used)}"
    spread = ((track["x_sd"] ** 2 + track["y_sd"] ** 2) / 2) ** 0.5
    lead = (
        f"From {extent}, positions were estimated every {interval}. Their standard deviation along each axis is "
        f"typically {number(spread.median(), 2)} {posterior.distance_unit}, and above "
        f"{number(spread.quantile(0.9), 2)} {posterior.distance_unit} for one in ten."
    )
    cautions = ([] if posterior.converged else [str(posterior.convergence)]) + posterior.doubts()
    if n_states > 1:
        chances = track[[f"p{state + 1}" for state in range(n_states)]].dropna()
        lead += f" The state is at least 90% certain on {percent((chances.max(axis=1) >= _SURE).mean())} of the steps."
        cautions += [
            f"No step is clearly in state {state} (its probability never exceeds {most:.2f}), so these data give "
            "little support for it. Try fewer states."
            for state, most in enumerate(chances.max(), start=1)
            if most < _CLEAR
        ]
    left_out = len(fixes) - len(used)
    account = f"The walk used {counted(len(used), 'fix')}" + f", and left out {left_out:,}" * bool(left_out)
    account += (
        f". It all but ignored {counted(int(used['outlier'].sum()), 'outlier')}." if used["outlier"].any() else "."
    )
    return Page(
        origin.title,
        f"The estimated path{'s' * (track['id'].nunique() > 1)} of {animals}"
        + f", in {n_states} states" * (n_states > 1),
        lead,
        [_card(posterior, track, draws, parameters, state) for state in range(1, n_states + 1)],
        cautions,
        explorer(track, floats(track["speed"]), f"Speed ({posterior.speed_unit})", n_states, layers=layers),
        {
            "The data": [
                text(account),
                bullets(origin.account(posterior.notes, cautions)),
                *origin.tables(),
            ],
            "Speed and state": _timelines(posterior, track),
            "Parameters": _parameters(posterior, parameters),
            "Methods": [
                text(_methods(posterior, parameters, extent, interval)),
                code(origin.command or _python_call(posterior)),
            ],
        },
    )


def _card(posterior: Posterior, track: pd.DataFrame, draws: pd.DataFrame, parameters: pd.DataFrame, state: int) -> Card:
    within = draws["state"] == state
    lower, upper = within.groupby(draws["draw"]).mean().quantile([0.025, 0.975])
    speed = floats(draws["speed"])[within.fillna(False)]
    own = parameters[(parameters["parameter"] == "persistence") & (parameters["state"] == state).fillna(False)]
    least, most = own["estimate"].agg(["min", "max"])
    persistence = f"{least:.2f}" if len(own) == 1 else f"{least:.2f} to {most:.2f}, by animal"
    facts = [f"Persistence: {persistence}"]
    facts += [f"Mean speed: {number(speed.mean(), 2)} {posterior.speed_unit}"] if len(speed) else []
    return Card(state, share_of_time(track[f"p{state}"].mean(), lower, upper), facts)


def _timelines(posterior: Posterior, track: pd.DataFrame) -> list[Block]:
    sizes = track.groupby("id", observed=True).size().sort_values(ascending=False, kind="stable")
    sentence = (
        "States differ in persistence: how much of each step carries on into the next. Between fixes, speed and state "
        "come from the model rather than from the data."
    )
    if len(sizes) > _MOST_ANIMALS_DRAWN:
        sentence += f" These are the {_MOST_ANIMALS_DRAWN} longest tracks; the timeline above has them all."
    return [text(sentence)] + [
        figure(speed_of(track[track["id"] == animal], posterior, 0.95), f"Speed and state of {shorten(animal, 60)}.")
        for animal in sizes.index[:_MOST_ANIMALS_DRAWN]
    ]


def _parameters(posterior: Posterior, parameters: pd.DataFrame) -> list[Block]:
    shown = parameters[["parameter", "id", "state"]].set_axis(["Parameter", "Animal", "State"], axis=1)
    shown["Mean (95% interval)"] = list(map(with_interval, parameters.itertuples()))
    shown["R-hat"] = parameters["r_hat"].map("{:.3f}".format)
    shown["Effective draws"] = parameters[["ess_bulk", "ess_tail"]].min(axis=1).map("{:,.0f}".format)
    caption = f"Posterior means and highest-density intervals. Noise is in {posterior.distance_unit} for each step."
    meanings = [meaning for name, meaning in _MEANINGS.items() if parameters["parameter"].str.contains(name).any()]
    return [text(str(posterior.convergence)), table(shown, caption), bullets(meanings)]


def _methods(posterior: Posterior, parameters: pd.DataFrame, extent: str, interval: str) -> str:
    model = posterior.model
    kind = f"{model.n_states}-state switching " * (model.n_states > 1)
    errors = f"Student-t errors with {model.df:g} degrees of freedom" if model.df < float("inf") else "normal errors"
    if estimated := parameters["parameter"][parameters["component"] == "error"].tolist():
        errors += f" (estimating their {joined(estimated).replace('_', ' ')})"
    switching = f" Switching followed the formula “{model.transitions}”." * (model.transitions != "~ 1")
    return (
        f"We fitted a Bayesian {kind}correlated random walk to {extent}. True positions lay on a regular grid at "
        f"intervals of {interval}, and were interpolated to the time of each fix, which had bivariate {errors}. "
        f"Persistence was {'shared by all animals' if model.shared_persistence else 'estimated for each animal'}, "
        f"and process noise for each animal.{switching} The posterior was sampled by Markov chain Monte Carlo, with "
        f"{posterior.convergence.sweeps:,} sweeps of each chain after warm-up. {posterior.convergence} "
        f"The analysis used {software()}, with seed {posterior.seed}."
    )


def _python_call(posterior: Posterior) -> str:
    return f"import movestate as ms\n\nposterior = ms.{posterior.model!r}.fit(fixes, seed={posterior.seed})"
