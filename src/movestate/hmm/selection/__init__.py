"""How many states? Fits of each size, what each extra state does, and a recommendation with its reasons."""

from movestate.hmm.selection.choice import Choice
from movestate.hmm.selection.comparison import compare_states

__all__ = ["Choice", "compare_states"]
