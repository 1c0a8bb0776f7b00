"""What each size adds to the one below it, in numbers and in a sentence."""

from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Integers
from movestate.common.wording import counted
from movestate.hmm.selection.latent_effect import LatentEffectFit
from movestate.hmm.selection.rule import Verdict
from movestate.hmm.selection.states import crossed
from movestate.results.grouping import Pair

COLUMNS = [
    *("n_states", "state", "role", "cause", "parent", "from_parent", "nearest"),
    *("occupancy", "dwell", "overlap", "persistence", "by_animal", "distinctness", "bic_gain", "lead", "sentence"),
]
_ROLES = {"distinct": "behaviour", "outliers": "outliers", "animals": "animals"}


def extra_state_table(verdicts: dict[int, Verdict]) -> pd.DataFrame:
    return pd.DataFrame([_describe(*pair) for pair in pairwise(verdicts.values())], columns=COLUMNS)


def _describe(below: Verdict, verdict: Verdict) -> dict[str, Any]:
    smaller, states = below.states, verdict.states
    n, m = states.fit.n_states, smaller.fit.n_states
    counts = crossed(states.path, smaller.path, (n, m))
    state = _newcomer(counts, verdict)
    cause, pair = _cause(state, below, verdict)
    if pair:
        state, nearest = pair.rarer[0], pair.commoner[0]
    else:
        nearest = max(set(range(n)) - {state}, key=lambda other: states.grouping.states[state, other].overlap)
        pair = states.grouping.states[state, nearest]
    # A state that is never decoded has the parent of its nearest neighbour.
    sources = counts[state] if counts[state].any() else counts[nearest]
    row = {
        "n_states": n,
        "state": state + 1,
        "role": _ROLES.get(cause, "split"),
        "cause": cause,
        "parent": int(sources.argmax()) + 1,
        "from_parent": sources.max() / max(sources.sum(), 1),
        "nearest": nearest + 1,
        "occupancy": states.occupancy[state],
        "dwell": states.dwell[state],
        "overlap": pair.overlap,
        "persistence": pair.persistence,
        "by_animal": pair.by_animal,
        "distinctness": pair.distinctness,
        "bic_gain": verdict.bic_gain,
        "lead": verdict.evidence.lead if verdict.evidence else np.nan,
    }
    return row | {"sentence": _sentence(row, below, verdict)}


def _newcomer(counts: Integers, verdict: Verdict) -> int:
    """The state left over when each smaller state is matched to the one that took most of its rows."""
    # If the newcomer is a behaviour, the states that are not are matched first.
    first = [each.rarer[0] for each in verdict.states.grouping.merges if verdict.adds_behaviour]
    larger, smaller = list(range(len(counts))), list(range(counts.shape[1]))
    while smaller:
        a, b = max(product(larger, smaller), key=lambda pair: (pair[0] in first, counts[pair]))
        larger.remove(a)
        smaller.remove(b)
    return larger[0]


def _cause(newcomer: int, below: Verdict, verdict: Verdict) -> tuple[str, Pair | None]:
    """Why the size adds a behaviour or does not, and the merge that is to blame, if any."""
    if verdict.adds_behaviour:
        return "distinct", None
    if verdict.evidence:
        return "degree" if verdict.evidence.rival else "weak", None
    merges = verdict.states.grouping.merges
    involved = [each for each in merges if newcomer in each.rarer + each.commoner]
    blamed = min(involved or merges, key=lambda each: each.rarer[0] != newcomer)
    # Chance alone can give a needless state any look, so only the plainest is named.
    if verdict.bic_gain <= 0 and (blamed.cause, blamed.rarer[0]) != ("outliers", newcomer):
        return "weak", None
    if involved or len(merges) > len(below.states.grouping.merges):
        return blamed.cause, blamed
    return "unclear", None


def _sentence(row: dict[str, Any], below: Verdict, verdict: Verdict) -> str:
    subject = (
        f"With {row['n_states']} states, state {row['state']} "
        f"({_percent(row['occupancy'])} of rows, mean stay {row['dwell']:,.1f} rows)"
    )
    nearest, evidence = f"state {row['nearest']}", verdict.evidence
    overlaps = f"Its distribution overlaps that of {nearest} by {_percent(row['overlap'])}"
    split = f"{subject} splits {_parent_name(below, row['parent'])}"
    match row["cause"]:
        case "distinct" if evidence and evidence.outright:
            return (
                f"{subject} looks like a new behaviour. {overlaps}, "
                "and fewer states that vary by degree describe the data less well."
            )
        case "distinct":
            return f"{subject} may be a new behaviour, though with blurred edges. {overlaps}."
        case "outliers":
            return f"{subject} absorbs a few outliers: it is too rare and too brief to count as a behaviour."
        case "animals":
            return (
                f"{subject} belongs to particular animals: the animal decides {_percent(row['by_animal'])} of the "
                f"choice between it and {nearest}."
            )
        case "timing":
            return (
                f"{subject} is a near copy of {nearest} (overlap {_percent(row['overlap'])}). The split describes "
                "when switches happen, as with a daily cycle, quiet phases or stays of a typical length."
            )
        case "shape":
            return (
                f"{split}. It comes and goes from row to row, so it patches the shape of a distribution, such as a "
                "heavy tail, and marks no phase of behaviour."
            )
        case "degree" if evidence and evidence.rival:
            return (
                f"{split} by degree, not by kind. {overlaps}, and the data are better described by "
                f"{counted(evidence.rival.n_states, 'state')} with a level that {_pace(evidence.rival)}."
            )
        case "unclear":
            spent = verdict.states.grouping.merges[0].rarer[0] + 1
            return f"{split}. It may be real, but this fit also spends state {spent} on something that is no behaviour."
    fit = verdict.states.fit
    return (
        f"{split}. {overlaps}, and it gains {fit.log_likelihood - below.states.fit.log_likelihood:,.1f} in "
        f"log-likelihood, which on {fit.n_observations:,} rows is too little to count."
    )


def _parent_name(below: Verdict, parent: int) -> str:
    n_states, first = below.states.fit.n_states, below.states.fit.solution.structure.emissions[0]
    if n_states == 1:
        return "the single state"
    name = f"state {parent} of the {n_states}-state model"
    if 1 < parent < n_states or first.family.circular:
        return name
    if first.stream == "step":
        return f"{name} (the {'short' if parent == 1 else 'long'}-step state)"
    return f"{name} (the one with the {'lowest' if parent == 1 else 'highest'} {first.stream})"


def _pace(effect: LatentEffectFit) -> str:
    if effect.period:
        return f"rises and falls every {effect.period:,.0f} rows"
    rows = 1 / max(1 - effect.persistence, 1e-9)
    if rows < 1.5:
        return "varies from row to row, as with heavy tails"
    if rows > 500:
        return "hardly changes along a track, as with a slow drift or differences between animals"
    return f"wanders over about {rows:.0f} rows, as with {'autocorrelation' if rows < 5 else 'a cycle or a drift'}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0095 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"
