"""What each size adds to the one below it, in numbers and in a sentence."""

from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from movestate.arrays import Floats
from movestate.hmm.selection.rule import Redundancy, Verdict

COLUMNS = [
    *("n_states", "state", "role", "cause", "parent", "from_parent", "nearest"),
    *("occupancy", "dwell", "overlap", "persistence", "by_animal", "bic_gain", "lead", "sentence"),
]
_ROLES = {"distinct": "behaviour", "outliers": "outliers", "animals": "animals"}


def extra_state_table(verdicts: dict[int, Verdict]) -> pd.DataFrame:
    return pd.DataFrame([_describe(*pair) for pair in pairwise(verdicts.values())], columns=COLUMNS)


def _describe(below: Verdict, verdict: Verdict) -> dict[str, Any]:
    smaller, states = below.states, verdict.states
    n, m = states.fit.n_states, smaller.fit.n_states
    crossed = np.bincount(states.path.astype(int) * m + smaller.path, minlength=n * m).reshape(n, m)
    state = _newcomer(crossed, verdict)
    nearest = int(np.argmax(states.overlap[state] - (np.arange(n) == state)))
    gain = smaller.fit.bic - states.fit.bic
    cause = "distinct" if verdict.adds_behaviour else "degree" if verdict.lead <= 0 and verdict.rival else "weak"
    if redundancy := _redundancy_behind(state, below, verdict):
        state, nearest = redundancy.state, redundancy.partner
        # Chance alone can give a needless state any of these looks, except that of a few stray rows.
        cause = redundancy.cause if gain > 0 or redundancy.cause == "outliers" else "weak"
    # A state that is never decoded has the parent of its nearest neighbour.
    sources = crossed[state] if crossed[state].any() else crossed[nearest]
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
        "overlap": states.overlap[state, nearest],
        "persistence": states.persistence(state, nearest),
        "by_animal": states.by_animal[state, nearest],
        "bic_gain": gain,
        "lead": verdict.lead,
    }
    return row | {"sentence": _sentence(row, below, verdict)}


def _newcomer(crossed: Floats, verdict: Verdict) -> int:
    """The state left over when each smaller state is matched to the one that took most of its rows."""
    # If the newcomer is a behaviour, the states that are not are matched first.
    first = [each.state for each in verdict.redundancies if verdict.adds_behaviour]
    larger, smaller = list(range(len(crossed))), list(range(crossed.shape[1]))
    while smaller:
        a, b = max(product(larger, smaller), key=lambda pair: (pair[0] in first, crossed[pair]))
        larger.remove(a)
        smaller.remove(b)
    return larger[0]


def _redundancy_behind(state: int, below: Verdict, verdict: Verdict) -> Redundancy | None:
    """The one that explains why this size adds nothing: by choice, one that involves its new state."""
    if verdict.adds_behaviour or not np.isnan(verdict.lead):
        return None
    involved = [each for each in verdict.redundancies if state in (each.state, each.partner)]
    others = verdict.redundancies if len(verdict.redundancies) > len(below.redundancies) else []
    return min(involved or others, key=lambda each: each.state != state, default=None)


def _sentence(row: dict[str, Any], below: Verdict, verdict: Verdict) -> str:
    subject = (
        f"With {row['n_states']} states, state {row['state']} "
        f"({_percent(row['occupancy'])} of rows, in stays of {row['dwell']:,.1f} rows)"
    )
    nearest, overlap = f"state {row['nearest']}", f"overlap {_percent(row['overlap'])}"
    split = f"{subject} splits {_parent_name(below, row['parent'])}"
    match row["cause"]:
        case "distinct":
            return (
                f"{subject} looks like a new behaviour: it can be told from its nearest neighbour, {nearest} "
                f"({overlap}), and fewer states that vary by degree do not explain it."
            )
        case "outliers":
            return f"{subject} absorbs a few outliers: it is too rare and too brief to count as a behaviour."
        case "animals":
            return (
                f"{subject} belongs to particular animals: the animal decides {_percent(row['by_animal'])} of the "
                f"choice between it and {nearest}."
            )
        case "timing":
            return (
                f"{split}: its values are much like those of {nearest} ({overlap}), so it serves to describe when "
                "switches happen, as with a daily cycle or stays of a typical length."
            )
        case "shape":
            return (
                f"{split}: it comes and goes from row to row, so it patches the shape of a distribution, such as a "
                "heavy tail, and marks no phase of behaviour."
            )
        case "degree":
            assert verdict.rival is not None
            fewer = count_of_states(verdict.rival.n_states)
            return (
                f"{split} by degree, not by kind ({overlap} with {nearest}): the data are better described by "
                f"{fewer} with a level that {_pace(verdict.rival.persistence)}."
            )
    gain = verdict.states.fit.log_likelihood - below.states.fit.log_likelihood
    return f"{split} ({overlap} with {nearest}), and its gain of {gain:,.1f} in log-likelihood is too slight to count."


def _parent_name(below: Verdict, parent: int) -> str:
    fit = below.states.fit
    if fit.n_states == 1:
        return "the single state"
    first = fit.structure.emissions[0]
    rank = "lowest" if parent == 1 else "highest" if parent == fit.n_states else None
    if rank is None or first.family.circular:
        return f"state {parent} of the {fit.n_states}-state model"
    if first.stream == "step":
        return f"state {parent} of the {fit.n_states}-state model, the {'short' if parent == 1 else 'long'}-step state"
    return f"state {parent} of the {fit.n_states}-state model, the one with the {rank} {first.stream}"


def _pace(persistence: float) -> str:
    rows = 1 / max(1 - persistence, 1e-9)
    if rows < 1.5:
        return "varies from row to row, as with heavy tails"
    if rows > 500:
        return "hardly changes along a track, as with a slow drift or differences between animals"
    return f"wanders over about {rows:.0f} rows, as with a cycle, a drift or autocorrelation within states"


def count_of_states(n: int) -> str:
    return "1 state" if n == 1 else f"{n} states"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0095 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"
