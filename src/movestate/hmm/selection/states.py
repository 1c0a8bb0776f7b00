"""The states of one fit, in the numbers by which they are judged."""

from functools import cached_property

import numpy as np
import pandas as pd

from movestate.arrays import Floats, Integers
from movestate.hmm.decoding import most_probable_path
from movestate.hmm.fit import Fit
from movestate.hmm.series import Table


def animals_in(table: Table) -> Integers:
    """Each row's animal, numbered from 0 in the order of the chain."""
    return np.asarray(pd.factorize(table.frame["id"])[0]) if "id" in table.frame else np.zeros(len(table), dtype=int)


class States:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.series = fit, fit.scored(None)[1].series
        self.path = most_probable_path(fit.scored(None)[1].terms(fit.theta))

    @cached_property
    def occupancy(self) -> Floats:
        return np.bincount(self.path, self.series.observed, self.fit.n_states) / self.series.observed.sum()
