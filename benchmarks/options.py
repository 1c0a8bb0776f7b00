"""What a model's options cost on one core, against the plain fit of the same rows or against hmmlearn.

python benchmarks/options.py [moves] [animals] [columns]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import likelihood_gap, markov_path, movement, timed

import movestate as ms

STREAMS = {"step": ms.Gamma(), "angle": ms.VonMises()}
BY_ANIMAL = "~ (1 | id)"


def herd(n_animals, n_states):
    """100 rows for each animal, whose switching depends on the animal and on x, but not on z."""
    rng, n_rows = np.random.default_rng(1), 100 * n_animals
    x, z, ids = *rng.random((2, n_rows)), np.arange(n_rows) // 100
    shift = np.sin(6 * x) + rng.normal(0, 0.4, n_animals)[ids]
    return movement(n_rows, rng, n_states, shift).assign(id=ids, x=x, z=z)


def beside_the_first(works):
    seconds = {name: timed(work, 3).seconds for name, work in works.items()}
    for name, each in seconds.items():
        print(f"| {name} | {each:.2g} | × {each / next(iter(seconds.values())):.1f} |", flush=True)


def moves():
    table = herd(200, 3)
    options = {
        "Plain, 3 states": {},
        "A forbidden move": {"forbidden": [(1, 3)]},
        "Two smooths": {"transitions": "~ s(x) + s(z)"},
        "A random effect": {"transitions": BY_ANIMAL},
    }
    beside_the_first({name: partial(ms.HMM(STREAMS, 3, **option).fit, table) for name, option in options.items()})


def animals():
    plain, mixed, table = ms.HMM(STREAMS), ms.HMM(STREAMS, transitions=BY_ANIMAL), herd(200, 2)
    beside_the_first({f"A random effect, {n:,} animals": partial(mixed.fit, herd(n, 2)) for n in (200, 600, 2000)})
    beside_the_first(
        {
            "The default comparison": partial(ms.compare_states, plain, table),
            "The same with a random effect": partial(ms.compare_states, mixed, table),
        }
    )


def columns(n_rows=20_000, n_columns=24):
    from hmmlearn.hmm import GaussianHMM

    rng = np.random.default_rng(1)
    path, noise = markov_path(3, n_rows, rng), rng.normal(size=(n_rows, n_columns))
    mixing = np.eye(n_columns) + rng.normal(0, 0.1, (3, n_columns, n_columns))
    values = rng.normal(0, 0.5, (3, n_columns))[path] + np.einsum("tij,tj->ti", mixing[path], noise)
    table = pd.DataFrame(values).add_prefix("y")
    peer = partial(GaussianHMM, 3, "full", n_iter=1000, implementation="scaling", random_state=1)
    theirs = timed(lambda: peer().fit(values), 3)
    ours = timed(partial(ms.HMM({tuple(table): ms.MultivariateNormal()}, 3, initial="free").fit, table), 3)
    gap = likelihood_gap(ours.result.log_likelihood, theirs.result.score(values), 0.5)
    print(f"{n_columns} columns: our search {ours.seconds:.2g} s, hmmlearn's one start {theirs.seconds:.2g} s; {gap}")


if __name__ == "__main__":
    with ms.workers(1), threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for section in (moves, animals, columns):
            if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
                section()
