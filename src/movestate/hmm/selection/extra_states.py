"""What each extra state does."""

from itertools import pairwise

import numpy as np
import pandas as pd

from movestate.hmm.selection.states import States

COLUMNS = ["n_states", "state", "role", "parent", "from_parent", "nearest", "occupancy", "dwell", "overlap", "sentence"]


def extra_state_table(states: dict[int, States]) -> pd.DataFrame:
    rows = []
    for smaller, larger in pairwise(states.values()):
        n, state = larger.fit.n_states, int(np.argmin(larger.occupancy))
        sources = np.bincount(smaller.path[larger.path == state], minlength=1)
        parent, real = int(sources.argmax()) + 1, larger.fit.bic < smaller.fit.bic
        what = "is a new behaviour" if real else f"splits state {parent} of the {smaller.fit.n_states}-state model"
        rows.append(
            {"n_states": n, "state": state + 1, "role": "behaviour" if real else "split", "parent": parent}
            | {"from_parent": sources.max() / max(sources.sum(), 1), "occupancy": larger.occupancy[state]}
            | {"sentence": f"With {n} states, state {state + 1} {what}."}
        )
    return pd.DataFrame(rows, columns=COLUMNS)
