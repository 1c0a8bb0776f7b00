"""Reasons not to rely on a posterior, and the account of it that a paper needs."""

from collections.abc import Iterator

import numpy as np

from movestate.common.durations import format_interval
from movestate.common.wording import counted, listed
from movestate.geo.surfaces import Globe
from movestate.results.findings import Finding
from movestate.walk.switching.results.evenness import is_uneven
from movestate.walk.switching.results.sample import Sample

_FLEETING_STAY = 0.65
_CLEAR = 0.75
_OVERLAP = 0.05  # of either state's posterior
_FASTEST = 70  # m/s, well above the ground speed of any tracked bird in a gale


def findings_of(sample: Sample) -> list[Finding]:
    found = [] if sample.convergence.converged else [Finding("not_converged", str(sample.convergence), True)]
    if sample.model.n_states > 1:
        found += [*_on_separation(sample), *_on_duration(sample), *_on_meaning(sample)]
    if is_uneven(sample):
        sentence = (
            "The movement is more uneven than this walk's one noise allows, so its paths wander where the animal kept "
            "still. Distances are therefore given with wide limits, and bouts of travel may begin too early."
        )
        found.append(Finding("uneven_movement", sentence, True, "The continuous walk suits such an animal."))
    if isinstance(sample.guide.surface, Globe):
        found += _on_speed(sample)
    return found + [Finding("data", note) for note in sample.notes]


def _on_separation(sample: Sample) -> Iterator[Finding]:
    states, advice = sample.states[sample.spread(1000)][:, sample.grid.place_in_segment > 1], "Try fewer states."
    for state in range(sample.model.n_states):
        if (most := (states == state).mean(axis=0).max()) < _CLEAR:
            sentence = (
                f"No step is clearly in state {state + 1} (its probability never exceeds {most:.2f}), so these data "
                "give little support for it."
            )
            yield Finding("state_unsupported", sentence, True, advice)
    low, high = np.quantile(sample.persistence, [_OVERLAP, 1 - _OVERLAP], axis=0)
    for state in (np.flatnonzero((high[:, :-1] > low[:, 1:]).all(axis=0)) + 1).tolist():
        sentence = (
            f"The data do not separate states {state} and {state + 1}: the 90% intervals of their persistence overlap."
        )
        yield Finding("states_not_separated", sentence, True, advice)


def _on_duration(sample: Sample) -> Iterator[Finding]:
    for state, stay in enumerate(sample.variables["stay"].draws.reshape(-1, sample.model.n_states).T, start=1):
        if np.quantile(stay, 0.95) < _FLEETING_STAY:
            sentence = (
                f"State {state} lasts only about {1 / (1 - np.median(stay)):.1f} steps. Such a state usually stands "
                "in for sudden moves, not for a behaviour."
            )
            yield Finding("fleeting_state", sentence, True, "Compare the fit with fewer states.")


def _on_meaning(sample: Sample) -> Iterator[Finding]:
    if len(sample.grid.tracks) > 1 and not sample.shared_persistence:
        sentence = "Each animal has its own persistences, so a state's number need not mean the same for all."
        advice = "Fit with shared_persistence=True before you compare animals or pool their time."
        yield Finding("states_differ_by_animal", sentence, True, advice)


def _on_speed(sample: Sample) -> Iterator[Finding]:
    speed = sample.step_lengths(sample.spread(200)).mean(axis=0) * 1000 / sample.grid.interval.total_seconds()
    if (too_fast := speed > _FASTEST).any():
        keys = sample.grid.keys()
        animal, _, time = keys.iloc[speed.argmax()]
        sentence = (
            f"On {counted(int(too_fast.sum()), 'step')} of {listed(keys['id'][too_fast].unique())} the speed is above "
            f"{_FASTEST} m/s, which no animal keeps up. It reaches {speed.max():,.0f} m/s for {animal} at "
            f"{time:%Y-%m-%d %H:%M} UTC."
        )
        advice = (
            "Look there for false fixes, wrong times or errors larger than stated, such as too short an antenna range."
        )
        yield Finding("impossible_speed", sentence, True, advice)


def methods_of(sample: Sample) -> str:
    setting, model = sample.fitted("The account of the methods"), sample.model
    several, (a, b), names = model.n_states > 1, model.persistence_prior, setting.errors.names
    kind = f"{model.n_states}-state switching " * several
    errors = f"Student-t errors with {model.df:g} degrees of freedom" if np.isfinite(model.df) else "normal errors"
    errors += f" whose sizes we estimated ({', '.join(names).replace('_', ' ')})" * bool(names)
    errors += "; Argos fixes were assumed to share a further error as large as the scatter" * ("scatter" in names)
    scales = setting.problem.layout.prior_shape[setting.parameters.noise, 0]
    scale = " to ".join(dict.fromkeys(f"{value:.3g}" for value in (scales.min(), scales.max())))
    priors = [
        f"Beta({a:g}, {b:g}) for persistence",
        f"half-normal with scale {scale}{' km' * isinstance(sample.guide.surface, Globe)} for noise",
        *[f"Dirichlet for transitions, with weight {model.stay_prior:g} on staying and 1 on each move"] * several,
        *["N(0, 1.5²) for the effect of one standard deviation of a covariate"] * (len(setting.design.names) > 1),
    ]
    alike: dict[str, list[str]] = {}
    for name in names:
        centre, spread = setting.errors.prior(name)
        log_normal = f"log-normal with median {np.exp(centre):.2g} and log-scale sd {spread:g}"
        alike.setdefault("uniform" if name == "carry_over" else log_normal, []).append(name.replace("_", " "))
    priors += [f"{prior} for the {', '.join(sizes)}" for prior, sizes in alike.items()]
    start = "in steady travel" if setting.problem.nodes.starts_moving else "from rest"
    switching = f", and switching followed the formula “{model.transitions}”" * (len(setting.design.names) > 1)
    return (
        f"We fitted a Bayesian {kind}first-difference correlated random walk (Jonsen et al. 2005), with true "
        f"positions every {format_interval(sample.grid.interval)}, starting {start}. "
        "These were interpolated to the time of each fix, "
        f"which had bivariate {errors}. Persistence was "
        f"{'shared by all animals' if sample.shared_persistence else 'estimated for each animal'}, process noise was "
        f"each animal's own{switching}. Priors were {'; '.join(priors)}. We ran {len(sample.draws.paths)} Markov "
        f"chains for {sample.convergence.sweeps:,} sweeps each after warm-up (highest rank-normalised R-hat "
        f"{sample.convergence.r_hat:.3f}, at least {sample.convergence.effective_draws:,.0f} effective draws; Vehtari "
        "et al. 2021). Intervals for parameters and positions were those of highest posterior density."
    )
