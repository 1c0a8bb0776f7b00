"""Which random effects share rows. Those that share none make separate blocks of the information."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from movestate.common.arrays import Integers
from movestate.formula import Design
from movestate.formula.bases import level_codes
from movestate.inference.arrows import Arrow

Blocks = dict[str, dict[str, int]]
"""By grouping column and level, the number of its block. The effects of any other grouping lie in the border."""


def learn_blocks(designs: Iterable[Design], covariates: pd.DataFrame, segment_of_row: Integers) -> Blocks:
    """Levels that meet in a segment share a block. A grouping goes into blocks if that makes the arrow narrower.

    So animals do, and trips within them. Sites that hold many animals, and days that all of them share, do not.
    """
    levels: dict[str, list[str]] = {}
    for design in designs:
        for penalty in design.random:
            column = design.grouping(penalty)
            levels[column] = list(dict.fromkeys(levels.get(column, []) + penalty.levels))
    best: Blocks = {}
    narrowest = sum(map(len, levels.values()))
    for column in sorted(levels, key=lambda column: -len(levels[column])):
        trial = _components({each: levels[each] for each in [*best, column]}, covariates, segment_of_row)
        deepest = np.bincount([block for blocks in trial.values() for block in blocks.values()]).max()
        if (width := deepest + sum(len(levels[other]) for other in levels.keys() - trial.keys())) < narrowest:
            best, narrowest = trial, width
    return best


def arrow_of(size: int, effects: Sequence[tuple[Integers, list[int]]]) -> Arrow:
    """From the places in theta of each random effect that lies in blocks, and the block of each."""
    if not effects:
        return Arrow(size)
    places, numbers = (np.concatenate(parts) for parts in zip(*effects, strict=True))
    order, counts = np.argsort(numbers, kind="stable"), np.bincount(numbers)
    blocks = np.full((len(counts), counts.max()), -1)
    blocks[np.arange(counts.max()) >= counts.max() - counts[:, None]] = places[order]
    return Arrow(size, blocks)


def blocks_that_meet(blocks: Blocks, covariates: pd.DataFrame, segment_of_row: Integers) -> Integers:
    """Those that share a segment with another block, as they can in data other than the fitted."""
    met = [np.empty((0, 2), dtype=int)]
    for column, numbers in blocks.items():
        if column in covariates:
            segments, codes = _meetings(covariates[column], list(numbers), segment_of_row)
            met.append(np.c_[segments, np.array(list(numbers.values()))[codes]])
    segments, numbers_met = np.unique(np.vstack(met), axis=0).T
    return np.unique(numbers_met[np.bincount(segments)[segments] > 1])


def _components(levels: dict[str, list[str]], covariates: pd.DataFrame, segment_of_row: Integers) -> Blocks:
    from scipy.sparse import coo_array, csgraph

    firsts = np.cumsum([0, *map(len, levels.values())])
    links = []
    for first, (column, names) in zip(firsts, levels.items(), strict=False):
        segments, codes = _meetings(covariates[column], names, segment_of_row)
        links.append([first + codes, firsts[-1] + segments])
    ends, n_nodes = np.hstack(links), firsts[-1] + segment_of_row[-1] + 1
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(n_nodes, n_nodes))
    numbers = pd.factorize(csgraph.connected_components(graph, directed=False)[1][: firsts[-1]])[0].tolist()
    return {
        column: dict(zip(names, numbers[first:], strict=False))
        for first, (column, names) in zip(firsts, levels.items(), strict=False)
    }


def _meetings(groups: pd.Series, levels: list[str], segment_of_row: Integers) -> tuple[Integers, Integers]:
    """Each segment and level that share a row."""
    codes = level_codes(groups, levels)
    pairs = pd.unique((segment_of_row.astype(np.int64) * len(levels) + codes)[codes >= 0])
    return pairs // len(levels), pairs % len(levels)
