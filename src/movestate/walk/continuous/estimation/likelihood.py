"""The log-likelihood, and its derivatives from lanes that each hold one parameter a little further on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.jobs import run_jobs
from movestate.inference.objective import Evaluation
from movestate.kernels.lanes import WIDTH
from movestate.walk.continuous.data.errors import Errors
from movestate.walk.continuous.data.nodes import Nodes
from movestate.walk.continuous.estimation.structure import Structure
from movestate.walk.continuous.kernels.passes import Passes

_PIECE = 20_000
_MOST_TERMS = 1000


@dataclass(frozen=True)
class Likelihood:
    structure: Structure
    nodes: Nodes
    errors: Errors

    def passes(self, theta: Floats) -> Passes:
        return Passes(self.nodes.course, self.structure.values(theta, self.errors))

    @cached_property
    def n_observations(self) -> int:
        """The fixes that follow another."""
        return int(np.sum((self.nodes.course.fix >= 0) & (self.nodes.course.elapsed >= 0)))

    def values(self, theta: Floats) -> Floats:
        """[B] at parameter vectors [B, P]."""
        return np.asarray(self._runs(theta).sum(axis=0) + self._constant)

    def bending(self, theta: Floats, nudge: float) -> Floats:
        """[P, P] the second derivatives with their sign turned, from a nudge along each pair of parameters."""
        nudges, pairs = nudge * np.eye(len(theta) + 1)[:, 1:], np.triu_indices(len(theta) + 1)
        runs, rise = self._runs(theta + nudges[pairs[0]] + nudges[pairs[1]]), np.empty((len(nudges), len(nudges)))
        rise[pairs] = rise.T[pairs] = (runs - runs[:, :1]).sum(axis=0)
        return np.asarray((rise[1:, :1] + rise[:1, 1:] - rise[1:, 1:]) / nudge**2)

    def evaluate(self, theta: Floats, nudge: float) -> Evaluation:
        """The information is from the spread of the scores of short runs of fixes."""
        size = theta.shape[1]
        nudges = [np.eye(size)[first : first + WIDTH - 1] * nudge for first in range(0, size, WIDTH - 1)]
        value, gradient = np.empty(len(theta)), np.empty(theta.shape)
        information = np.empty((len(theta), size, size))
        for b, centre in enumerate(theta):
            terms = self._terms([np.vstack([centre, centre + each]) for each in nudges])
            scores = np.hstack([each[:, 1:] - each[:, :1] for each in terms])[:, :size] / nudge
            value[b], gradient[b] = terms[0][:, 0].sum() + self._constant, scores.sum(axis=0)
            information[b] = scores.T @ scores - np.outer(gradient[b], gradient[b]) / (len(scores) + 1)
        return Evaluation(value, gradient, information)

    @property
    def _constant(self) -> float:
        return float(-np.log(2 * np.pi) * self.n_observations)

    @cached_property
    def _pieces(self) -> list[tuple[int, int]]:
        """Runs of whole segments that are worth a thread."""
        starts = np.flatnonzero(self.nodes.course.elapsed < 0)
        starts = starts[np.diff(starts // _PIECE, prepend=-1) > 0].tolist()
        return list(zip(starts, [*starts[1:], len(self.nodes.clock)], strict=True))

    def _runs(self, theta: Floats) -> Floats:
        """[runs, B]"""
        terms = self._terms([theta[first : first + WIDTH] for first in range(0, len(theta), WIDTH)])
        return np.hstack(terms)[:, : len(theta)]

    def _terms(self, sets: list[Floats]) -> list[Floats]:
        """[runs, WIDTH] for each set of lanes."""
        tasks, n = [(theta, *piece) for theta in sets for piece in self._pieces], len(self._pieces)
        if len(self.nodes.clock) < _PIECE:
            found = [self._piece_terms(task) for task in tasks]
        else:
            found = run_jobs(Likelihood._piece_terms, self, tasks, local=True)
        return [np.concatenate(found[first : first + n]) for first in range(0, len(tasks), n)]

    def _piece_terms(self, task: tuple[Floats, int, int]) -> Floats:
        theta, first, stop = task
        return self.passes(theta).terms(first, stop, 1 + len(self.nodes.clock) // _MOST_TERMS)
