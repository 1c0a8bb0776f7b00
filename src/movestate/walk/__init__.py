"""The switching walk: true paths and hidden states from irregular, noisy fixes."""

from movestate.walk.switching.model import SwitchingWalk
from movestate.walk.switching.posterior import Posterior
from movestate.walk.switching.setup.grid import suggest_interval

__all__ = ["Posterior", "SwitchingWalk", "suggest_interval"]
