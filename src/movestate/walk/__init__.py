"""The switching walk: true paths and hidden states from irregular, noisy fixes."""

from movestate.walk.switching.comparison import compare_posteriors
from movestate.walk.switching.model import SwitchingWalk
from movestate.walk.switching.posterior import Posterior
from movestate.walk.switching.setup.grid import suggest_interval
from movestate.walk.switching.storage import load_posterior

__all__ = ["Posterior", "SwitchingWalk", "compare_posteriors", "load_posterior", "suggest_interval"]
