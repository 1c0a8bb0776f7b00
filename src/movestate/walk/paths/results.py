"""What can be asked of any fitted walk."""

from collections.abc import Sequence
from copy import copy
from datetime import timedelta
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from movestate.common.durations import parse_interval
from movestate.common.errors import DataError, ModelError
from movestate.results.findings import Finding
from movestate.results.names import checked_names, with_names
from movestate.results.timeline import check_drawing
from movestate.walk.data.drawing import PathSource
from movestate.walk.paths.distances import Asked, distance_table
from movestate.walk.paths.grouping import By, Grouping
from movestate.walk.paths.intervals import Intervals
from movestate.walk.paths.moments import MAX_TIMES
from movestate.walk.paths.positions import path_table, track_table
from movestate.walk.paths.rows import At, Rows
from movestate.walk.paths.sampler import Sampler
from movestate.walk.paths.stays import bout_table, budget_table
from movestate.walk.paths.utilisation import Utilisation, checked_levels, write_geojson


class PathResults:
    """Numbers derived from paths that are drawn given the data, so that they carry the paths' uncertainty.

    `stored` is the number of paths that the source holds, if it cannot make new ones. `centre` is the summary that
    `track` gives as the position: "mean" or "median".
    """

    def __init__(
        self,
        source: PathSource,
        state_names: Sequence[str] | None = None,
        avoid: Any = None,
        *,
        stored: int | None = None,
        centre: str = "mean",
    ) -> None:
        self.sampler, self._centre = Sampler(source, avoid, stored), centre
        self.state_names = checked_names(state_names, source.n_states)

    @property
    def n_states(self) -> int:
        return self.sampler.source.n_states

    def findings(self) -> list[Finding]:
        """What a reader should know of how paths were kept out of the area to avoid."""
        return [] if self.sampler.route is None else list(self.sampler.route.findings)

    def named(self, names: Sequence[str] | None) -> Self:
        """A copy whose tables give these names, one for each state, in `state_name`."""
        other = copy(self)
        other.state_names = checked_names(names, self.n_states)
        return other

    def track(
        self,
        level: float = 0.95,
        interval: str = "hdi",
        *,
        at: At = None,
        draws: int | None = None,
        seed: int | None = 0,
    ) -> pd.DataFrame:
        """Position, step and state, with their uncertainty.

        level, interval: the intervals' probability, and whether they have the highest density ("hdi") or equal
            tails ("eti").
        at: a duration such as "1h", or a table with `id` and `time`, whose rows, order and columns are kept.
            By default, the times at which the model follows the animal.
        draws, seed: the paths that are summarised.

        `distance` and `speed` describe the step from the time before. Do not add them up: use `distance()`.

        >>> hours = pd.date_range("2024-05-01", periods=97, freq="h")
        >>> x, y = np.random.default_rng(0).normal(1, 0.5, (2, 97)).cumsum(axis=1)
        >>> fit = ms.ContinuousWalk(1).fit(pd.DataFrame({"time": hours, "x": x, "y": y}))
        >>> len(fit.track(at="6h", draws=40))
        17
        """
        if isinstance(level, str | timedelta | pd.DataFrame) or interval not in ("hdi", "eti"):
            raise ModelError('Give times by name, as in track(at="1h"). `interval` is "hdi" or "eti" (equal tails).')
        intervals, rows = Intervals(level, interval), Rows.of(self.sampler, at)
        check_drawing(level, draws)
        as_line, rng = not isinstance(at, pd.DataFrame), np.random.default_rng(seed)
        table = track_table(self.sampler, rows.moments, draws, intervals, self._centre, as_line, rng)
        return with_names(rows.beside(table), self.state_names)

    def draws(self, n: int = 50, *, at: At = None, seed: int | None = 0) -> pd.DataFrame:
        """`n` whole paths that the data allow: a row for each `draw` and time. `at` is as for `track`.

        >>> hours = pd.date_range("2024-05-01", periods=97, freq="h")
        >>> x, y = np.random.default_rng(0).normal(1, 0.5, (2, 97)).cumsum(axis=1)
        >>> fit = ms.ContinuousWalk(1).fit(pd.DataFrame({"time": hours, "x": x, "y": y}))
        >>> fit.draws(3, at="2D")["draw"].tolist()
        [1, 1, 1, 2, 2, 2, 3, 3, 3]
        """
        rows = Rows.of(self.sampler, at)
        most = min(self.sampler.stored or MAX_TIMES, max(1, MAX_TIMES // len(rows.keys)))
        if not (isinstance(n, int | np.integer) and 1 <= n <= most):
            raise ModelError(f"The number of paths must be a whole number from 1 to {most:,}, not {n!r}.")
        paths = self.sampler.draw(rows.moments, n, np.random.default_rng(seed))
        table = path_table(self.sampler.ground, rows.moments, paths)
        return with_names(rows.repeated(n).beside(table), self.state_names)

    def time_budget(
        self,
        by: By = (),
        *,
        level: float = 0.95,
        draws: int | None = None,
        seed: int | None = 0,
        timezone: str | None = None,
    ) -> pd.DataFrame:
        """Each state's share of the time, number of bouts and mean bout duration in hours.

        by: any of "id", "hour", "day", "month", "year" and the columns of the fixes.
        timezone: that of the hours and days; by default, UTC.

        The intervals describe these animals over this period, not the population that they come from.

        >>> hours = pd.date_range("2024-05-01", periods=97, freq="h")
        >>> x, y = np.random.default_rng(0).normal(1, 0.5, (2, 97)).cumsum(axis=1)
        >>> fit = ms.ContinuousWalk(1).fit(pd.DataFrame({"time": hours, "x": x, "y": y}))
        >>> fit.time_budget("day", draws=40)["hours"].tolist()
        [24.0, 24.0, 24.0, 24.0]
        """
        check_drawing(level, draws)
        grouping = Grouping(self.sampler, by, timezone)
        table = budget_table(self.sampler, grouping, level, draws, np.random.default_rng(seed))
        return with_names(table, self.state_names)

    def bouts(
        self, *, radius: float | None = None, level: float = 0.95, draws: int | None = None, seed: int | None = 0
    ) -> pd.DataFrame:
        """A row for each stay in one state, with its start, end, duration in hours and mean position.

        radius: for stopovers. Moves that go no farther than this many km count as part of the stay in state 1.

        `probability` is that of the state, averaged over the bout, and `unbroken` the chance that no other state
        interrupts it. `start_seen` or `end_seen` is false where the track begins or ends, and not the behaviour.

        >>> hours = pd.date_range("2024-05-01", periods=97, freq="h")
        >>> x, y = np.random.default_rng(0).normal(1, 0.5, (2, 97)).cumsum(axis=1)
        >>> fit = ms.ContinuousWalk(1).fit(pd.DataFrame({"time": hours, "x": x, "y": y}))
        >>> fit.bouts(draws=40)["duration"].round().tolist()
        [96.0]
        """
        check_drawing(level, draws)
        if radius is not None and not (isinstance(radius, int | float | np.number) and radius > 0):
            raise DataError(f"radius must be a distance above 0, in km or the unit of planar fixes, not {radius!r}.")
        rivals, rng = [Sampler(each) for each in self._rivals()], np.random.default_rng(seed)
        return with_names(bout_table(self.sampler, rivals, radius, level, draws, rng), self.state_names)

    def distance(
        self,
        by: By = "id",
        interval: str | timedelta = "1D",
        *,
        level: float = 0.95,
        draws: int | None = None,
        seed: int | None = 0,
        timezone: str | None = None,
    ) -> pd.DataFrame:
        """Distance in km and speed in m/s, along straight lines between positions that are `interval` apart.

        by, timezone: as for `time_budget`, and "state". Lines then also end where the state changes.
        interval: the time scale. A path is longer the more closely it is followed, so report this with the distance.

        Where the data cannot tell movement at that scale from error, `resolved` is false and `note` says so.

        >>> hours = pd.date_range("2024-05-01", periods=97, freq="h")
        >>> x, y = np.random.default_rng(0).normal(1, 0.5, (2, 97)).cumsum(axis=1)
        >>> fit = ms.ContinuousWalk(1).fit(pd.DataFrame({"time": hours, "x": x, "y": y}))
        >>> fit.distance(interval="1D", draws=40)["distance"].round(-1).tolist()
        [140.0]
        """
        check_drawing(level, draws)
        (grouping, by_state), rng = self._with_state(by, timezone), np.random.default_rng(seed)
        asked = Asked(by_state, parse_interval(interval), level, self._wanders())
        table = distance_table(self.sampler, grouping, asked, draws, rng)
        return with_names(table, self.state_names if by_state else None)

    def utilisation(
        self,
        levels: float | Sequence[float] = (0.5, 0.95),
        by: By = "id",
        *,
        geojson: str | PathLike[str] | None = None,
        geotiff: str | PathLike[str] | None = None,
        level: float = 0.95,
        draws: int | None = None,
        seed: int | None = 0,
        timezone: str | None = None,
    ) -> pd.DataFrame:
        """The smallest regions that hold each of `levels` of the time: their `area` in km², and their `geometry`.

        by, timezone: as for `time_budget`, and "state".
        geojson, geotiff: files to write, of the regions and of the share of the time in each cell of a grid.
        level: that of the limits on the share that the animal really spent there, and on the area of the contour
            that really held its level of the time.

        This is where the animals were while they were tracked, and not a home range.

        >>> hours = pd.date_range("2024-05-01", periods=97, freq="h")
        >>> x, y = np.random.default_rng(0).normal(1, 0.5, (2, 97)).cumsum(axis=1)
        >>> fit = ms.ContinuousWalk(1).fit(pd.DataFrame({"time": hours, "x": x, "y": y}))
        >>> fit.utilisation(0.5, draws=40)[["level", "hours"]]
           level  hours
        0    0.5   96.0
        """
        check_drawing(level, draws)
        shares, (grouping, by_state) = checked_levels(levels), self._with_state(by, timezone)
        use = Utilisation(self.sampler, grouping, by_state, draws, np.random.default_rng(seed))
        table = with_names(use.table(shares, level), self.state_names if by_state else None)
        if geojson is not None:
            write_geojson(table, geojson)
        if geotiff is not None:
            use.write_geotiff(geotiff)
        return table

    def _rivals(self) -> Sequence[PathSource]:
        """The models whose paths are mixed, if the fixes cannot choose among several."""
        return ()

    def _wanders(self) -> bool:
        """Whether the paths are known to move where the animal kept still."""
        return False

    def _with_state(self, by: By, timezone: str | None) -> tuple[Grouping, bool]:
        """The groups but for the state, which differs between paths, and whether that is asked for."""
        names = [by] if isinstance(by, str) else list(by or ())
        return Grouping(self.sampler, [name for name in names if name != "state"], timezone), "state" in names
