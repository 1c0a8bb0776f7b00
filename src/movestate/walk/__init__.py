"""The switching walk: true paths and hidden states from irregular, noisy fixes."""

from movestate.walk.grid import suggest_interval
from movestate.walk.model import SwitchingWalk
from movestate.walk.posterior import Posterior

__all__ = ["Posterior", "SwitchingWalk", "suggest_interval"]
