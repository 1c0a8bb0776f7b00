"""Hidden Markov models: specify, fit, decode, check and compare."""

from movestate.hmm.fit import Fit
from movestate.hmm.model import HMM, load
from movestate.hmm.ranking import compare_fits
from movestate.hmm.selection import Choice, compare_states
from movestate.hmm.solution import Bootstrap

__all__ = ["HMM", "Bootstrap", "Choice", "Fit", "compare_fits", "compare_states", "load"]
