"""The regular times at which true positions are estimated, and where each fix falls among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.durations import format_interval
from movestate.common.errors import DataError, ModelError
from movestate.common.wording import counted, listed, option
from movestate.geo.guide import Moments
from movestate.walk.data.fixes import clean

MAX_NODES = 250_000
GAP_INTERVALS = 120
_FEWEST = 3  # nodes, and times with a fix: two steps are the least that can persist
_ROUND_SECONDS = np.concatenate(
    [
        [1, 2, 5, 10, 15, 30],
        60 * np.array([1, 2, 5, 10, 15, 30]),
        3600 * np.array([1, 2, 3, 4, 6, 8, 12]),
        86400 * np.array([1, 2, 3, 5, 7, 14, 30]),
    ]
)


def suggest_interval(fixes: pd.DataFrame) -> pd.Timedelta:
    """The schedule of the fixes if they keep one, and otherwise a round interval that holds one or two fixes."""
    table, usable, _ = clean(fixes)
    gaps = table[usable].groupby("id", observed=True)["time"].diff().dt.total_seconds().to_numpy()
    gaps = gaps[gaps > 0]
    if len(gaps) == 0:
        raise DataError("No animal has fixes at two different times, so there is no track to estimate.")
    median = np.quantile(gaps, 0.5, method="lower")
    if np.mean(gaps == median) >= 0.5:
        return pd.Timedelta(seconds=median)
    # Fixes come in bursts, so the median gap is too short, and a few silences make the mean too long.
    typical = np.minimum(gaps, 50 * np.quantile(gaps, 0.75)).mean()
    return pd.Timedelta(seconds=next((int(s) for s in _ROUND_SECONDS if s >= 0.9 * typical), round(typical)))


@dataclass(frozen=True)
class Grid:
    interval: pd.Timedelta
    segments: pd.DataFrame  # id, segment, start
    bounds: Integers  # [segments + 1] where each segment's nodes start
    rows: Integers  # [fixes] the rows of the table that the grid holds
    node: Integers  # [fixes] the node that ends the fix's interval
    share: Floats  # [fixes] how much of that interval had passed
    notes: list[str]

    @classmethod
    def over(cls, fixes: pd.DataFrame, interval: pd.Timedelta, max_gap: pd.Timedelta | None) -> "Grid":
        """`fixes` is sorted by animal and time, and indexed by row number."""
        max_gap = GAP_INTERVALS * interval if max_gap is None else max_gap
        gaps = fixes.groupby("id", observed=True)["time"].diff()
        piece = np.cumsum(~(gaps <= max_gap).to_numpy()) - 1
        pieces = fixes.groupby(piece).agg(
            id=("id", "first"), start=("time", "first"), end=("time", "last"), times=("time", "nunique")
        )
        sizes = (1 - (pieces["start"] - pieces["end"]) // interval).to_numpy()
        kept = (sizes >= _FEWEST) & (pieces["times"].to_numpy() >= _FEWEST)
        if not kept.any():
            raise _nothing_to_model(fixes, interval, max_gap)
        if (n_nodes := sizes[kept].sum()) > MAX_NODES:
            raise ModelError(
                f"An interval of {format_interval(interval)} gives {n_nodes:,} positions to estimate, and the limit is "
                f"{MAX_NODES:,}. Use a longer interval, or fit fewer animals at a time."
            )
        segments = pieces.loc[kept, ["id", "start"]].reset_index(drop=True)
        segments.insert(1, "segment", segments.groupby("id", observed=True).cumcount() + 1)
        bounds = np.concatenate([[0], np.cumsum(sizes[kept])])

        held = kept[piece]
        segment = (np.cumsum(kept) - 1)[piece[held]]
        elapsed = fixes["time"].array[held] - segments["start"].array[segment]
        step = np.maximum(-(-elapsed // interval), 1)
        share = elapsed / interval - (step - 1)
        notes = _notes(fixes, (gaps > max_gap).to_numpy(), held, max_gap)
        return cls(interval, segments, bounds, fixes.index[held].to_numpy(), bounds[segment] + step, share, notes)

    @property
    def n_nodes(self) -> int:
        return int(self.bounds[-1])

    @cached_property
    def segment_of_node(self) -> Integers:
        return np.repeat(np.arange(len(self.segments)), np.diff(self.bounds))

    @cached_property
    def segment_of_fix(self) -> Integers:
        return self.segment_of_node[self.node]

    @cached_property
    def place_in_segment(self) -> Integers:
        return np.asarray(np.arange(self.n_nodes) - self.bounds[self.segment_of_node])

    @cached_property
    def track_of_segment(self) -> Integers:
        return np.asarray(pd.factorize(self.segments["id"])[0])

    @cached_property
    def tracks(self) -> pd.Series:
        """The animals' names, in order."""
        return self.segments["id"].drop_duplicates().reset_index(drop=True)

    @property
    def moments(self) -> tuple[Moments, Moments]:
        """Of the fixes and of the nodes, in intervals."""
        of_nodes = Moments(self.segment_of_node, np.arange(float(self.n_nodes)))
        return Moments(self.segment_of_fix, self.node - 1 + self.share), of_nodes

    def find(self, at: pd.DataFrame) -> tuple[Integers, Floats]:
        """For each `id`, `segment` and `time`, the first node that is not before it, and the share of that step."""
        labels = ["id", "segment"]
        segment = pd.MultiIndex.from_frame(self.segments[labels]).get_indexer(pd.MultiIndex.from_frame(at[labels]))
        clock = (at["time"].array - self.segments["start"].array[segment]) / self.interval
        # Times come rounded to microseconds.
        clock = np.where(np.abs(clock - clock.round()) <= pd.Timedelta(1, "us") / self.interval, clock.round(), clock)
        place = np.ceil(clock).astype(int)
        return self.bounds[segment] + place, clock - place + 1

    def keys(self) -> pd.DataFrame:
        """id, segment and time of every node."""
        table = self.segments.iloc[self.segment_of_node].reset_index(drop=True)
        table["time"] = table.pop("start") + pd.to_timedelta(self.place_in_segment * self.interval.to_numpy())
        return table


def _notes(fixes: pd.DataFrame, after_gap: Booleans, held: Booleans, max_gap: pd.Timedelta) -> list[str]:
    notes, ids = [], fixes["id"]
    modelled = ids.isin(ids[held]).to_numpy()
    enough = f"{_FEWEST} fixes that span more than one interval"
    if (splits := after_gap & modelled).any():
        notes.append(
            f"Split the tracks of {listed(ids[splits].unique())} at {counted(int(splits.sum()), 'gap')} longer than "
            f"{format_interval(max_gap)}, where no position is estimated."
        )
    if (stray := modelled & ~held).any():
        notes.append(
            f"Left out {counted(int(stray.sum()), 'fix')} of {listed(ids[stray].unique())}: "
            f"a stretch between gaps needs {enough}."
        )
    if not modelled.all():
        notes.append(f"Too short to model: {listed(ids[~modelled].unique(), 40)}. A track needs {enough}.")
    return notes


def _nothing_to_model(fixes: pd.DataFrame, interval: pd.Timedelta, max_gap: pd.Timedelta) -> Exception:
    if fixes.groupby("id", observed=True)["time"].nunique().max() < _FEWEST:
        return DataError(f"No animal has fixes at {_FEWEST} different times, so there is no track to estimate.")
    suggested = suggest_interval(fixes)
    remedy = f"Try {option('interval', format_interval(suggested))}." if suggested != interval else "Raise max_gap."
    return ModelError(
        f"No track has {_FEWEST} fixes that span more than one interval of {format_interval(interval)} "
        f"without a gap longer than {format_interval(max_gap)}. {remedy}"
    )
