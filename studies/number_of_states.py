"""How often `compare_states` finds the true number of behaviours, beside AIC, BIC and ICL.

    python studies/number_of_states.py --replicates 20 --seed 11

Every series draws its own settings: the form of the data, its length, the number of animals, the states'
separation and persistence, and the strength of whatever the fitted model leaves out. Nothing here is simulated
by movestate.
"""

import argparse
import warnings
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

import movestate as ms

MODELS = {
    "track": ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises()}),
    "steps": ms.HMM({"step": ms.Gamma()}),
    "gaussian": ms.HMM({"value": ms.Normal()}),
    "counts": ms.HMM({"count": ms.Poisson()}),
}


@dataclass(frozen=True)
class Kind:
    """Pairs are ranges from which each series draws its setting."""

    n_states: int
    flaws: tuple[str, ...] = ()
    separation: tuple[float, float] = (2.0, 4.0)
    """Between neighbouring states, in standard deviations of the value, its logarithm or its root."""
    staying: tuple[float, float] = (0.8, 0.95)
    rows: tuple[int, ...] = (500, 1000, 2000, 5000)


MAIN_KINDS = {
    "1 state": Kind(1),
    "2 states": Kind(2),
    "3 states": Kind(3),
    "3 states, one of them rare": Kind(3, ("rare",), rows=(1000, 2000, 5000)),
    "2 states, outliers": Kind(2, ("outliers",)),
    "2 states, heavy tails": Kind(2, ("tails",)),
    "2 states, daily cycle in switching": Kind(2, ("daily switching",)),
    "2 states, daily cycle in the mean": Kind(2, ("daily mean",)),
    "2 states, animals differ": Kind(2, ("animals",)),
    "2 states, non-geometric dwell times": Kind(2, ("dwell",)),
    "2 states, drifting mean": Kind(2, ("drift",)),
}
FURTHER_KINDS = {
    "4 states": Kind(4, rows=(1000, 2000, 5000)),
    "2 overlapping states": Kind(2, separation=(1.0, 1.6), rows=(1000, 2000, 5000)),
    "3 overlapping states": Kind(3, separation=(1.2, 1.8), rows=(2000, 5000)),
    "2 states, low persistence": Kind(2, staying=(0.55, 0.7)),
    "3 states, low persistence": Kind(3, staying=(0.5, 0.7), rows=(1000, 2000, 5000)),
    "2 states, one of them rare": Kind(2, ("rare",)),
    "2 states, 200 rows": Kind(2, rows=(200,)),
    "3 states, 200 rows": Kind(3, rows=(200,)),
    "3 states, zeros and missing rows": Kind(3, ("zeros", "missing")),
    "1 state, heavy tails": Kind(1, ("tails",)),
    "1 state, drifting mean": Kind(1, ("drift",)),
    "2 states, autocorrelation within them": Kind(2, ("wobble",)),
    "2 states, animals switch differently": Kind(2, ("animal switching",)),
    "3 states, outliers": Kind(3, ("outliers",)),
    "3 states, heavy tails": Kind(3, ("tails",)),
    "3 states, animals differ": Kind(3, ("animals",)),
    "3 states, daily cycle in switching": Kind(3, ("daily switching",)),
    "2 states, three flaws, 30,000 rows": Kind(2, ("tails", "animals", "dwell"), rows=(30_000,)),
    "2 states, one of them a mixture": Kind(2, ("mixture",)),
    "3 states, two alternate quickly": Kind(3, ("alternation",), staying=(0.9, 0.97), rows=(1000, 2000, 5000)),
    "2 states, three flaws, 100,000 rows": Kind(2, ("tails", "animals", "dwell"), rows=(100_000,)),
}
KINDS = MAIN_KINDS | FURTHER_KINDS


def simulate(kind, form, rng):
    """A table with `id`, the true `state` from 1, and the streams of MODELS[form]."""
    several = any(flaw.startswith("animal") for flaw in kind.flaws)
    n_animals = rng.choice([4, 6, 10, 20] if several else [1, 1, 2, 5, 10] if min(kind.rows) > 200 else [1])
    length = rng.choice(kind.rows) // n_animals
    animal, time = np.divmod(np.arange(n_animals * length), length)
    matrix, day = transition_matrix(kind, rng), rng.choice([12, 24, 24, 48, 96])
    state = state_path(kind, matrix, (n_animals, length), day, rng).ravel()
    shift = shift_of_mean(kind, state, animal, time, day, rng)
    data = pd.DataFrame(observations(kind, form, state, shift, rng))
    if "missing" in kind.flaws:
        data[rng.random(len(data)) < rng.uniform(0.05, 0.3)] = np.nan
    return data.assign(id=animal, state=state + 1)


def transition_matrix(kind, rng):
    n = kind.n_states
    if n == 1:
        return np.ones((1, 1))
    staying = rng.uniform(*kind.staying, n)
    moves = rng.uniform(0.2, 1, (n, n)) * (1 - np.eye(n))
    matrix = np.diag(staying) + (1 - staying[:, None]) * moves / moves.sum(axis=1, keepdims=True)
    if "rare" in kind.flaws:
        rare, share = rng.integers(n), rng.uniform(0.05, 0.1)
        matrix[rare] = moves[rare] / moves[rare].sum() * rng.uniform(0.1, 0.3)
        matrix[:, rare] = matrix[rare].sum() * share / (1 - share)
        np.fill_diagonal(matrix, 0)
        np.fill_diagonal(matrix, 1 - matrix.sum(axis=1))
    if "alternation" in kind.flaws:
        # Two neighbours make one long phase, within which they swap every two or three rows, or at nearly every row.
        a = rng.integers(n - 1)
        swapping = rng.uniform(0.25, 0.4, 2) if rng.random() < 0.7 else rng.uniform(0.65, 0.9, 2)
        for (i, j), chance in zip([(a, a + 1), (a + 1, a)], swapping, strict=True):
            matrix[i, [i, j]] = matrix[i, [i, j]].sum() * np.array([1 - chance, chance])
    return matrix


def state_path(kind, matrix, shape, day, rng):
    n, path = kind.n_states, np.empty(shape, dtype=int)
    swing = rng.uniform(1, 2.5) * ("daily switching" in kind.flaws)
    dwell_form = rng.integers(3) if "dwell" in kind.flaws else None
    towards_faster = np.sign(np.arange(n) - np.arange(n)[:, None])
    for row in path:
        own = matrix * np.exp(rng.normal(0, 0.8, (n, n)) * (1 - np.eye(n)) * ("animal switching" in kind.flaws))
        by_hour = own * np.exp(swing * np.sin(2 * np.pi * np.arange(day) / day)[:, None, None] * towards_faster)
        limits = np.cumsum(by_hour / by_hour.sum(axis=2, keepdims=True), axis=2)
        state, t = rng.choice(n, p=np.linalg.matrix_power(matrix, 500)[0]), 0
        while t < len(row):
            if dwell_form is None:
                row[t], t = state, t + 1
                state = np.searchsorted(limits[t % day, state], rng.random())
            else:
                stay = dwell_time(1 / (1 - matrix[state, state]), dwell_form, rng)
                row[t : t + stay], t = state, t + stay
                onward = matrix[state] * (np.arange(n) != state)
                state = rng.choice(n, p=onward / onward.sum())
    return path


def dwell_time(mean, form, rng):
    """Poisson, which is regular; negative binomial; or a mixture of brief and long bouts."""
    if form == 2:
        return rng.geometric(1 / 1.5 if rng.random() < 0.6 else 1 / (2.5 * mean))
    return 1 + rng.poisson((mean - 1) * (rng.gamma(4, 1 / 4) if form else 1))


def shift_of_mean(kind, state, animal, time, day, rng):
    """How far each row's mean lies from its state's, in the state's standard deviations."""
    shift, size = np.zeros(len(state)), rng.uniform(0.3, 0.8)
    if "animals" in kind.flaws:
        by_state = rng.normal(size=(animal.max() + 1, rng.choice([1, kind.n_states])))
        shift += size * by_state[animal, state % by_state.shape[1]]
    if "daily mean" in kind.flaws:
        shift += size * np.sqrt(2) * np.sin(2 * np.pi * time / day)
    if "wobble" in kind.flaws:
        shift += size * autoregression(len(state), rng.uniform(0.6, 0.9), rng)
    if "drift" in kind.flaws:
        progress = time / time.max()
        trend, wave = np.sqrt(12) * (progress - 0.5), np.sqrt(2) * np.sin(2 * np.pi * rng.uniform(1, 4) * progress)
        shift += size * [trend, wave, autoregression(len(state), rng.uniform(0.95, 0.995), rng)][rng.integers(3)]
    if "mixture" in kind.flaws:
        # The second component lies on the far side from the other states, and is drawn afresh on every row.
        mixed, away = (0, -1) if rng.random() < 0.5 else (kind.n_states - 1, 1)
        return away * rng.uniform(2, 4) * (state == mixed) * (rng.random(len(state)) < rng.uniform(0.2, 0.5))
    only_in_last_state = rng.random() < 0.4
    return 1.3 * shift * (state == kind.n_states - 1) if only_in_last_state else shift


def autoregression(length, persistence, rng):
    values = rng.normal(size=length)
    for t in range(1, length):
        values[t] = persistence * values[t - 1] + np.sqrt(1 - persistence**2) * values[t]
    return values


def observations(kind, form, state, shift, rng):
    n, rows = kind.n_states, len(state)
    widths = np.ones(n) if form == "counts" else rng.uniform(0.7, 1.3, n)
    gaps = rng.uniform(*kind.separation, n - 1) * (widths[1:] + widths[:-1]) / 2
    level, width = np.r_[0, np.cumsum(gaps)][state] + shift * widths[state], widths[state]
    heavy = "tails" in kind.flaws
    outlier = rng.random(rows) < rng.uniform(0.005, 0.03) * ("outliers" in kind.flaws)
    if form == "gaussian":
        value = level + width * (rng.standard_t(rng.uniform(3, 6), rows) if heavy else rng.normal(size=rows))
        wild = rng.normal(0, 10, rows) if rng.random() < 0.5 else rng.uniform(5, 15, rows)
        return {"value": value + outlier * wild}
    if form == "counts":
        size = rng.uniform(4, 15)
        rate = np.maximum(rng.uniform(0.8, 3) + level / 2, 0.2) ** 2
        count = rng.poisson(rate * (rng.gamma(size, 1 / size, rows) if heavy else 1))
        return {"count": count + outlier * np.round(rate.max() * rng.uniform(1, 4, rows) + 5)}
    spread = rng.uniform(0.5, 0.85)
    mean, cv = np.exp(spread * level), spread * width
    step = mean * rng.gamma(1 / cv**2, cv**2)
    if heavy:
        tail = rng.uniform(3, 6)
        step = (
            mean * np.exp(cv * rng.normal(size=rows)) if rng.random() < 0.5 else step * tail / rng.gamma(tail, 1, rows)
        )
    step += outlier * np.quantile(mean, 0.98) * rng.uniform(3, 12, rows)
    step *= rng.random(rows) > rng.uniform(0.02, 0.2) * ("zeros" in kind.flaws) / (1 + 4 * state)
    if form == "steps":
        return {"step": step}
    concentration = rng.uniform(0.2, 0.8) * rng.uniform(1, 1.7) ** np.r_[0, np.cumsum(gaps)]
    reverses = (state == 0) & (kind.separation[0] >= 2) & (rng.random() < 0.3)
    return {"step": step, "angle": rng.vonmises(np.pi * reverses, np.minimum(concentration, 15)[state])}


def series_of(name, replicate, seed):
    """The model to fit and one series of the named kind. The forms take turns."""
    form = list(MODELS)[replicate % len(MODELS)]
    rng = np.random.default_rng([seed, zlib.crc32(name.encode()), replicate])
    return MODELS[form], simulate(KINDS[name], form, rng)


def verdicts(name, replicate, seed):
    """Whether each method found the truth. There is always room to choose too many states."""
    truth = KINDS[name].n_states
    choice = ms.compare_states(*series_of(name, replicate, seed), n_states=range(1, max(4, truth + 1) + 1))
    table = choice.table.set_index("n_states")
    chosen = {"Recommended": choice.recommended} | {c.upper(): table[c].idxmin() for c in ("aic", "bic", "icl")}
    return {method: size == truth for method, size in chosen.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=20, help="series of each kind")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kinds", default="", help="only the kinds with these words in their names")
    parser.add_argument("--cores", type=int)
    settings = parser.parse_args()
    warnings.simplefilter("ignore", ms.MovestateWarning)
    print("| Kind | Recommended | AIC | BIC | ICL |\n|---|--:|--:|--:|--:|")
    shares = []
    with ms.workers(settings.cores):
        for name in [name for name in KINDS if settings.kinds in name]:
            shares.append(pd.DataFrame(verdicts(name, k, settings.seed) for k in range(settings.replicates)).mean())
            print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares[-1])} |", flush=True)
    print(f"| **All** | {' | '.join(f'**{share:.1%}**' for share in pd.DataFrame(shares).mean())} |")


if __name__ == "__main__":
    main()
