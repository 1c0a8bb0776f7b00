"""The report's sections on the number of states, covariates, checks and the reader's own observations."""

from typing import Any

import pandas as pd

from movestate import plot
from movestate.plot.effects import Effect, varies
from movestate.plot.labels import Units, name_of
from movestate.plot.sources import is_walk
from movestate.report.blocks import Block, bullets, figure, table, text
from movestate.report.verdict import ENOUGH, Point
from movestate.report.wording import percent

_MOST_COVARIATES = 8
_MOST_LEVELS_MOVED = 12
_CRITERIA = {
    "n_states": ("States", "{:.0f}"),
    "n_parameters": ("Parameters", "{:.4g}"),
    "log_likelihood": ("Log-likelihood", "{:,.1f}"),
    "delta_aic": ("ΔAIC", "{:,.1f}"),
    "delta_bic": ("ΔBIC", "{:,.1f}"),
    "delta_icl": ("ΔICL", "{:,.1f}"),
    "delta_held_out": ("ΔHeld-out", "{:,.1f}"),
    "share_best": ("Starts that agree", "{:.0%}"),
}


def comparison_blocks(choice: Any, units: Units) -> list[Block]:
    found = choice.table
    cells = {
        name: found[key].map(form.format, na_action="ignore") for key, (name, form) in _CRITERIA.items() if key in found
    }
    marked = [row for row, size in enumerate(found["n_states"]) if size == choice.recommended]
    caption = "Δ is a criterion's distance from its best value. The recommended number is shaded."
    explanation = (
        "Lower is better, and each criterion's best is circled. On real data they often go on falling, since extra "
        "states patch the shape of a distribution. They are evidence, and do not decide alone."
    )
    blocks = [
        bullets(choice.reasons),
        table(pd.DataFrame(cells), "The models compared", caption, numbers=found, marked=marked),
        figure(plot.criteria(choice), "Criteria against the number of states", explanation),
    ]
    if not is_walk(choice.best) and (others := [size for size in choice.fits if size != choice.recommended]):
        rival = choice.fits[min(others, key=lambda size: abs(size - choice.recommended - 0.5))]
        pair = sorted([rival, choice.best], key=lambda fit: fit.n_states)
        caption = "Each model numbers its own states."
        blocks.append(figure(plot.densities(*pair, units=units), "The recommended model beside its neighbour", caption))
    return blocks


def effect_blocks(result: Any, covariates: list[str], units: Units) -> list[Block]:
    blocks = []
    for covariate in covariates[:_MOST_COVARIATES]:
        effect, name = Effect(result, covariate, None, 0.95, units), name_of(covariate)
        marks = "Bands are 95% intervals." if effect.is_numeric else "Lines are 95% intervals."
        if varies(effect.shares).any():
            caption = f"The share of time that the model expects in each state in the long run. {marks}"
            blocks.append(figure(effect.occupancy(), f"{name}: the share of each state", caption))
        if varies(effect.moves).any() and (effect.is_numeric or len(effect.values) <= _MOST_LEVELS_MOVED):
            caption = f"Each panel is the present state, and each colour the next. {marks}"
            blocks.append(figure(effect.transitions(), f"{name}: switches between states", caption))
        if len(effect.parameters):
            blocks.append(figure(effect.emissions(), f"{name}: within each state", marks))
    if len(covariates) > _MOST_COVARIATES:
        blocks.append(text(f"These are the first {_MOST_COVARIATES} of {len(covariates)} covariates."))
    return blocks


def check_blocks(checks: Any) -> list[Block]:
    caption = (
        "A residual says how surprising a value is, given those before it. If the model is right, the points of the "
        "first panel follow the line, and the bars of the second stay in the band, which holds 95% of them."
    )
    return [bullets(checks.sentences), figure(plot.residuals(checks), "Residuals", caption)]


def on_labels(validation: Any) -> Point:
    answer = (
        f"The states agree with {percent(validation.agreement)} of {validation.n:,} observations, and with "
        f"{percent(validation.balanced_accuracy)} when each label counts equally."
    )
    if validation.balanced_accuracy >= ENOUGH:
        return Point("Do your labels agree?", "good", answer)
    return Point("Do your labels agree?", "care", answer, "Take care in naming the states after these behaviours.")


def validation_blocks(validation: Any, labels: list[str]) -> list[Block]:
    counts = validation.confusion.rename(columns=lambda state: labels[state - 1])
    counts = counts.reset_index(names="Observed label", allow_duplicates=True)
    found = validation.calibration
    cells = {
        "Probability that the model gave": found["probability"].map(percent),
        "Share that was right": found["observed"].map(percent),
        "Observations": found["n"].map("{:,}".format),
    }
    caption = "If the probabilities are honest, the first two columns are alike."
    return [
        bullets(validation.findings()),
        table(counts, "Observed labels against states", "Each cell counts observations."),
        table(pd.DataFrame(cells), "How honest the probabilities are", caption, numbers=found),
    ]
