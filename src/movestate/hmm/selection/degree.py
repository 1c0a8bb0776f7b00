"""Whether a size's behaviours differ in kind, or fewer states that vary by degree explain the data as well."""

from functools import cache
from typing import NamedTuple

import numpy as np

from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.selection.latent_effect import LatentEffectFit, fit_latent_effect
from movestate.hmm.selection.states import States
from movestate.results.recommendation import EVIDENCE_ROWS

# Behaviours that vary by degree themselves must make up in distinctness what they lack in share of the gain.
LEAST_SHARPNESS = 0.5
# An effect that outlasts the longest stays by this factor is a drift, or belongs to the animal, and is no continuum.
SLOW_EFFECT = 5
# The persistence of an effect below which it is a heavy tail and above which it is a drift, and the overlap of two
# states that a slight drift makes.
FLEETING, DRIFTING, SLIGHT = 0.5, 0.9, 1 / 3
_AIC_PRICE = 2.0
_SAMPLE_ROWS, _RUN = 20_000, 1000


class Evidence(NamedTuple):
    lead: float
    """Over the best smaller model, on the scale of AIC. The behaviours count if it is positive."""
    rival: LatentEffectFit | None = None
    """That smaller model, if its states vary by degree."""
    outright: bool = True
    """Whether the size competed as it was fitted, without varying by degree itself."""
    is_sharp: bool = True


class _PlainFit(NamedTuple):
    log_likelihood: float
    n_parameters: float


class DegreeTest:
    """Of each of the sizes, which come in increasing size, against those before it."""

    def __init__(self, sizes: list[States]) -> None:
        self.sizes, fits = sizes, [states.fit for states in sizes]
        # The same rows whatever the user's seed, which should not sway a verdict.
        self.series = fits[0].solution.scored()[1].series.sample(_SAMPLE_ROWS, np.random.default_rng(0), _RUN)
        self.weight = min(1.0, EVIDENCE_ROWS / self.series.observed.sum())
        self.plain, self.varying = cache(self._plain), cache(lambda k: fit_latent_effect(fits[k], self.series))

    def __call__(self, k: int, known: int = 1) -> Evidence:
        """For the k-th size, which claims more behaviours than the `known` ones."""
        own, states = self.plain(k), self.sizes[k]
        distinctness = states.grouping.distinctness
        price, is_clear = _AIC_PRICE / distinctness, distinctness > LEAST_SHARPNESS

        def criterion(model: _PlainFit | LatentEffectFit) -> float:
            return float(price * model.n_parameters - 2 * self.weight * model.log_likelihood)

        plain = [self.plain(smaller) for smaller in range(k)]
        if (plain_lead := min(map(criterion, plain)) - criterion(own)) <= 0:
            return Evidence(plain_lead)
        varying = [self.varying(smaller) for smaller in range(k)]
        # A few varying states can mimic clear ones with parameters to spare, which is no reason to deny those.
        least = own.n_parameters if k == 1 or is_clear else 0
        rival = min((each._replace(n_parameters=max(least, each.n_parameters)) for each in varying), key=criterion)
        if (lead := min(plain_lead, criterion(rival) - criterion(own))) > 0:
            return Evidence(lead)

        # The behaviours may be real and vary by degree as well.
        base, reach = max(each.log_likelihood for each in plain), max(each.log_likelihood for each in varying)
        share = (own.log_likelihood - base) / (max(reach, own.log_likelihood) - base)
        is_sharp, claimed = bool(share * np.sqrt(distinctness) > LEAST_SHARPNESS), len(states.grouping.groups)
        if not is_sharp and is_clear and claimed == known + 1:
            is_sharp = bool((1 - self.varying(k).persistence) * states.dwell.max() * SLOW_EFFECT < 1)
        # A continuum is cut once, as the coarsest description that says anything.
        if is_sharp or claimed == 2:
            lead = max(lead, min(*map(criterion, plain), *map(criterion, varying)) - criterion(self.varying(k)))
        if lead <= 0 and k == 1 and _is_worth_cutting(rival.persistence, states.grouping.states[0, 1].overlap):
            return Evidence(plain_lead, rival, False, False)
        return Evidence(lead, rival, False, is_sharp)

    def _plain(self, k: int) -> _PlainFit:
        fit = self.sizes[k].fit
        value = Likelihood(fit.solution.structure, self.series)(fit.solution.theta[None]).value[0]
        return _PlainFit(value, fit.n_parameters)


def _is_worth_cutting(persistence: float, overlap: float) -> bool:
    """Whether a single state that varies by degree does so in bouts, or so widely that one state would say nothing."""
    return persistence > FLEETING and (persistence < DRIFTING or overlap < SLIGHT)
