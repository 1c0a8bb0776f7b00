"""Hidden Markov models: specify, fit, decode, check and compare."""

from movestate.hmm.fit import Bootstrap, Fit
from movestate.hmm.ranking import compare_fits
from movestate.hmm.selection import Choice, compare_states
from movestate.hmm.spec.model import HMM
from movestate.hmm.storage import load

__all__ = ["HMM", "Bootstrap", "Choice", "Fit", "compare_fits", "compare_states", "load"]
