"""The report of a fit, or of a comparison of numbers of states."""

from typing import Any

import numpy as np
import pandas as pd

from movestate import plot
from movestate.hmm import Choice, Fit
from movestate.hmm.checks import Checks
from movestate.hmm.summary import overview
from movestate.plot.labels import Units, label, name_of, shorten, unit_of
from movestate.plot.sources import as_fit, first_levels, first_stream, modelled_columns
from movestate.plot.timelines import clock_of
from movestate.report import findings
from movestate.report.explorer import explorer
from movestate.report.page import Block, Origin, Page, bullets, code, figure, table, text
from movestate.report.wording import joined, number, percent, with_interval

_SURE = 0.9
_WINDOW = 200
_MOST_ANIMALS_DRAWN = 60
_MOST_COVARIATES = 8
_CRITERIA = {
    "n_states": ("States", "{:.0f}"),
    "n_parameters": ("Parameters", "{:.4g}"),
    "log_likelihood": ("Log-likelihood", "{:,.1f}"),
    "delta_aic": ("ΔAIC", "{:,.1f}"),
    "delta_bic": ("ΔBIC", "{:,.1f}"),
    "delta_icl": ("ΔICL", "{:,.1f}"),
    "delta_held_out": ("ΔHeld-out", "{:,.1f}"),
    "delta_held_out_se": ("Its s.e.", "{:,.1f}"),
    "n_optima": ("Optima", "{:.0f}"),
    "share_best": ("Starts at best", "{:.0%}"),
}


def hmm_page(result: Any, origin: Origin, decoded: pd.DataFrame | None, units: Units) -> Page:
    fit = as_fit(result)
    sizes = result.table["n_states"].tolist() if isinstance(result, Choice) else []
    decoded = fit.decode(level=0.95) if decoded is None else decoded
    observed = fit.data[modelled_columns(fit)].notna().any(axis=1).to_numpy()
    # Each drawn path costs a pass over the rows.
    budgeting: dict[str, Any] = {"draws": int(np.clip(4e6 // len(decoded), 39, 499)), "seed": fit.solution.outcome.seed}
    has_animals = fit.n_states > 1 and "id" in fit.data and 1 < fit.data["id"].nunique() <= _MOST_ANIMALS_DRAWN
    budgets = plot.time_budget(fit, "id", **budgeting) if has_animals else None
    checks = fit.check(seed=fit.solution.outcome.seed)
    page = Page(
        origin.title,
        findings.headline(fit, sizes),
        findings.lead(fit, sizes, float((decoded["p_max"][observed] >= _SURE).mean()), checks),
        findings.cards(fit, fit.time_budget(**budgeting), units),
        fit.doubts() + (findings.unlike_animals(budgets.table) if budgets else []),
        explorer(
            decoded,
            first_stream(fit, fit.data),
            label(modelled_columns(fit)[0], fit.data, units),
            fit.n_states,
            units=units,
        )
        | {"levels": [shorten(level, 9) for level in first_levels(fit) or ()] or None},
    )
    sections = {
        "The data": _data(fit, origin, observed),
        "The states": _states(fit, units, budgets),
        "How many states": _how_many(result, units) if len(sizes) > 1 else [],
        "What changes behaviour": _effects(fit, units),
        "How sure": _certainty(fit, decoded, observed, units) if fit.n_states > 1 else [],
        "Model checks": _checks(result, checks),
        "Methods": [text(findings.methods(fit, sizes)), code(origin.command or findings.python_call(fit, sizes))],
    }
    page.sections = {heading: blocks for heading, blocks in sections.items() if blocks}
    return page


def _data(fit: Fit, origin: Origin, observed: Any) -> list[Block]:
    segments, empty = len(fit.solution.scored(None)[0].bounds) - 1, int(np.sum(~observed))
    sentence = f"The model saw {len(observed):,} rows"
    sentence += f" in {segments:,} independent segments" * (segments > 1) + "."
    sentence += f" The {empty:,} with no observation get their state from their neighbours." * (empty > 1)
    return [text(sentence), bullets(origin.account([], fit.doubts())), *origin.tables()]


def _states(fit: Fit, units: Units, budgets: plot.Plot | None) -> list[Block]:
    estimates = overview(fit.parameters(), with_interval).rename(columns=str.capitalize).reset_index(names="Parameter")
    unit = unit_of("step", fit.data, units) if "step" in fit.model.streams else ""
    step_unit = f"Steps are in {unit}. " if unit else ""
    is_coefficient = estimates["Parameter"].str.contains(": ")
    caption = "Each state's fitted distribution over the data. Curves are weighted by the state's share of the rows."
    blocks = [
        figure(plot.densities(fit, units=units), caption),
        table(estimates[~is_coefficient], f"Estimates, with 95% intervals. {step_unit}Dwell times are in rows."),
        bullets([str(each) for each in fit.findings() if not each.is_doubt]),
    ]
    if is_coefficient.any():
        blocks.append(table(estimates[is_coefficient], "Coefficients on the link scale", folded=True))
    if budgets:
        caption = "Time budget of each animal. The intervals describe these animals over this period, not a population."
        blocks.append(figure(budgets, caption))
    return blocks


def _how_many(choice: Choice, units: Units) -> list[Block]:
    cells = {name: choice.table[key].map(form.format, na_action="ignore") for key, (name, form) in _CRITERIA.items()}
    marked = choice.table["n_states"].tolist().index(choice.recommended)
    blocks = [
        bullets(choice.reasons),
        table(pd.DataFrame(cells), "The models compared. Δ is the distance from the best value.", marked=marked),
        figure(plot.criteria(choice), "Criteria against the number of states. Lower is better."),
    ]
    if others := [size for size in choice.fits if size != choice.recommended]:
        rival = min(others, key=lambda size: abs(size - choice.recommended - 0.5))
        pair = [choice.fits[size] for size in sorted([rival, choice.recommended])]
        caption = "The recommended model beside its neighbour. Each numbers its own states."
        blocks.append(figure(plot.densities(*pair, units=units), caption))
    return blocks


def _effects(fit: Fit, units: Units) -> list[Block]:
    blocks, structure = [], fit.solution.structure
    groups = {f.columns[0] for formula in fit.model.formulas() for f in formula.factors if f.kind == "re"}
    for covariate in fit.model.covariates()[:_MOST_COVARIATES]:
        name = name_of(covariate)
        held = {c: value for c, value in structure.learnt.typical.items() if c != covariate and value is not None}
        others = joined([f"{c} at {number(v) if isinstance(v, float) else v}" for c, v in held.items()])
        rest = "95% intervals" + f", holding {others}" * bool(held) + "."
        if fit.n_states > 1 and covariate in structure.chain.transitions.covariates:
            if structure.chain.irreducible:
                blocks.append(
                    figure(plot.occupancy(fit, covariate, units=units), f"{name}: long-run occupancy. {rest}")
                )
            if covariate not in groups:
                blocks.append(figure(plot.transitions(fit, covariate, units=units), f"{name}: transitions. {rest}"))
        if any(covariate in emission.predictors.covariates for emission in structure.emissions):
            blocks.append(figure(plot.emissions(fit, covariate, units=units), f"{name}: within each state. {rest}"))
    if any(term.penalty.levels for term in structure.penalised):
        blocks.append(figure(plot.random_effects(fit), "Departures from the population. 95% intervals."))
    if structure.penalised:
        terms = fit.penalised_terms().round({"edf": 1})
        blocks.append(table(terms, "Effective degrees of freedom of smooths and random effects", folded=True))
    return blocks


def _certainty(fit: Fit, decoded: pd.DataFrame, observed: Any, units: Units) -> list[Block]:
    seen = decoded[observed]
    sentence = (
        f"The most probable state has a probability of {_SURE} or more on {percent((seen['p_max'] >= _SURE).mean())} "
        f"of the observed rows. On {percent((seen['p_max_lower'] < 0.5).mean())}, its 95% interval reaches below one "
        "half. Both figures assume that the model is right."
    )
    animal, window = _telling_window(decoded, observed)
    caption = "State probabilities" + " over a short, varied stretch" * (len(decoded) > _WINDOW)
    caption += ". The bands show the uncertainty of the parameters."
    return [text(sentence), figure(plot.probabilities(fit, animal, window, units=units), caption)]


def _telling_window(decoded: pd.DataFrame, observed: Any) -> tuple[Any, tuple[Any, Any]]:
    """The run of one segment that has the most observed rows in the most even mix of states."""
    rows = decoded.filter(["id", "segment", "state"]).assign(clock=clock_of(decoded), seen=observed)
    rows = rows.assign(all=0).sort_values("clock", kind="stable")
    keys = [key for key in ("all", "id", "segment") if key in rows]
    rows["run"] = rows.groupby(keys, observed=True).cumcount() // _WINDOW
    run = rows.groupby([*keys, "run"], observed=True).ngroup()
    best = np.sqrt(rows["seen"].groupby([run, rows["state"]]).sum()).groupby(level=0).sum().idxmax()
    chosen = rows[(run == best).to_numpy()]
    return chosen["id"].iloc[0] if "id" in chosen else None, (chosen["clock"].min(), chosen["clock"].max())


def _checks(result: Any, checks: Checks) -> list[Block]:
    return [
        bullets(checks.sentences),
        figure(plot.residuals(checks), "Pseudo-residuals. The bands are pointwise 95% intervals under the model."),
        figure(plot.simulation_checks(checks), "The data against simulations from the fit. The bands hold 95%."),
        figure(plot.optima(result), "Where the search ended. The area of a mark shows how many starts reached it."),
    ]
