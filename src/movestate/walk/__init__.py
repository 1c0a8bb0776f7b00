"""The walks: true paths and hidden states from irregular, noisy fixes."""

from movestate.walk.continuous.comparison import WalkChoice, compare_walks
from movestate.walk.continuous.fit import ContinuousFit
from movestate.walk.continuous.model import ContinuousWalk, load_walk
from movestate.walk.switching.comparison import compare_posteriors
from movestate.walk.switching.model import SwitchingWalk
from movestate.walk.switching.posterior import Posterior
from movestate.walk.switching.setup.grid import suggest_interval
from movestate.walk.switching.storage import load_posterior

__all__ = [
    "ContinuousFit",
    "ContinuousWalk",
    "Posterior",
    "SwitchingWalk",
    "WalkChoice",
    "compare_posteriors",
    "compare_walks",
    "load_posterior",
    "load_walk",
    "suggest_interval",
]
