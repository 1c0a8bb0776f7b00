"""One report for every model."""

from typing import Any

import pandas as pd

from movestate.common.wording import counted
from movestate.hmm.spec.model import stream_name
from movestate.plot.sheets import narrow_columns
from movestate.plot.sources import best_of, is_walk, state_labels
from movestate.report import budgets, evidence, methods, verdict
from movestate.report.blocks import bullets
from movestate.report.estimates import estimate_blocks
from movestate.report.explorer import explorer
from movestate.report.hmm import hmm_portrait
from movestate.report.page import Card, Page
from movestate.report.portrait import Portrait, Request, draws_for
from movestate.report.walks import walk_portrait
from movestate.report.wording import percent, share_with_interval
from movestate.results.validation import Validation, validate


@narrow_columns()
def compose(source: Any, request: Request) -> Page:
    result = best_of(source)
    sizes = [] if result is source else source.table["n_states"].tolist()
    labels, findings, parameters = state_labels(result), result.findings(), result.parameters()
    portrait = (walk_portrait if is_walk(result) else hmm_portrait)(result, request)
    view, whose, has_states = explorer(portrait.rows, labels), portrait.rows.whose, result.n_states > 1
    draws = draws_for(portrait.rows.table)
    overall, each = _budgets(result, request.budget, portrait.rows.table, draws)
    validation = request.labels
    if not isinstance(validation, Validation | None):
        validation = validate(result, validation)

    points = [verdict.on_data(portrait.use, each, whose), *verdict.on_fit(findings, portrait.soundness)]
    points += [verdict.on_number(source, sizes)] if len(sizes) > 1 else []
    points += [verdict.on_separation(portrait.certainty)] if has_states else []
    points += [*portrait.points, *verdict.on_unlike_animals(each, labels)]
    points += [verdict.on_checks(portrait.checks.findings)] if portrait.checks else []
    points += [evidence.on_labels(validation)] if validation else []

    spent = budgets.budget_blocks(overall, each, labels, whose, view["ids"]) if has_states else []
    if has_states:
        bouts = result.bouts(draws=min(draws, 199)) if request.bouts is None else request.bouts
        spent[1:1] = budgets.dwell_blocks(parameters, portrait.dwell_unit)
        spent += budgets.bout_blocks(bouts, labels, whose, view["ids"], "time" in portrait.rows.table)
    streams = [] if is_walk(result) else [*map(stream_name, result.model.streams), "dwell"]
    remarks = [each for each in findings if not each.is_doubt and each.sentence not in portrait.notes]
    sections = {
        "Time budgets and bouts": spent,
        "Distance travelled": portrait.travel,
        "The states" if has_states else "The model": [
            *portrait.states,
            *estimate_blocks(parameters, labels, result.state_names, streams, portrait.unit_of),
            bullets(remarks),
        ],
        "Your observations": evidence.validation_blocks(validation, labels) if validation else [],
        "How many states": evidence.comparison_blocks(source, request.units) if len(sizes) > 1 else [],
        "What changes behaviour": evidence.effect_blocks(result, list(result.covariates), request.units)
        + portrait.effects,
        "Model checks": evidence.check_blocks(portrait.checks) + portrait.more_checks if portrait.checks else [],
        "The data": methods.data_blocks(request, portrait),
        "Methods": methods.method_blocks(request, portrait, sizes, result),
    }
    return Page(
        request.title,
        _headline(result, overall, verdict.Verdict(points)),
        f"From {portrait.extent}. "
        + "The number of states was given, not chosen from the data." * (has_states and len(sizes) < 2),
        view,
        _cards(overall, labels, portrait),
        verdict.Verdict(points),
        {heading: blocks for heading, blocks in sections.items() if blocks},
    )


def _budgets(
    result: Any, each: pd.DataFrame | None, rows: pd.DataFrame, draws: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """That of all the animals together, and that of each."""
    each = result.time_budget("id" if "id" in rows else (), draws=draws) if each is None else each
    return each if len(each) == result.n_states else result.time_budget(draws=draws), each


def _headline(result: Any, overall: pd.DataFrame, judged: verdict.Verdict) -> str:
    states = counted(result.n_states, "state")
    if judged.grade == "bad":
        return f"{'A path' if is_walk(result) else 'A model'} with {states} was fitted, but it is in doubt"
    if result.n_states == 1:
        return "The estimated path, in a single state" if is_walk(result) else "A single state throughout"
    most, words = int(overall["share"].argmax()), result.state_names or result.state_descriptions
    name = f"“{words[most]}”" if any(words) and words[most] and words.count(words[most]) == 1 else f"state {most + 1}"
    return f"{states}, of which {name} takes the most time ({percent(overall['share'].max())})"


def _cards(overall: pd.DataFrame, labels: list[str], portrait: Portrait) -> list[Card]:
    if len(labels) == 1:
        return [Card("All the time", "", portrait.facts[0])]
    return [
        Card(
            label,
            share_with_interval(row.share, row.share_lower, row.share_upper, " of the time"),
            facts + [f"Mean bout: {budgets.mean_bout(row)}"] * bool(budgets.mean_bout(row)),
        )
        for label, row, facts in zip(labels, overall.itertuples(), portrait.facts, strict=True)
    ]
