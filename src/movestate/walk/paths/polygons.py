"""Polygons repaired, clipped and turned into degrees, across the dateline and round a pole."""

from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

TURNS = (-360, 0, 360)
_BEND_DEGREES = 0.01


def united(shapes: Any) -> Any:
    """The area that any of some shapes covers. Outlines that cross themselves are repaired."""
    valid = shapely.make_valid(np.array(shapes, object), method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(valid))
    polygons = parts[shapely.area(parts) > 0]
    return shapely.disjoint_subset_union_all(polygons) if len(polygons) else shapely.Polygon()


def clipped(shape: Any, turns: tuple[int, ...], west: float, south: float, east: float, north: float) -> Any:
    """What lies within a box, of copies of a shape that are shifted east by each of `turns`."""
    parts = [(shapely.clip_by_rect(shape, west - turn, south, east - turn, north), turn) for turn in turns]
    return united([translate(part, turn) for part, turn in parts])


def in_degrees(shape: Any, crs: Any) -> Any:
    """From a `pyproj.CRS`, or None if the numbers are not of that system. Longitudes may run past ±180."""
    from pyproj import Transformer

    # An edge that is straight in a projection bends in degrees.
    longest = _BEND_DEGREES * (1 if crs.is_geographic else 111_000 / crs.axis_info[0].unit_conversion_factor)
    parts = shapely.get_parts(shapely.segmentize(shape, max(longest, shape.length / 1e6)))
    parts = shapely.transform(parts, Transformer.from_crs(crs, 4326, always_xy=True).transform, interleaved=False)
    return united([_whole(part) for part in parts]) if np.isfinite(shapely.get_coordinates(parts)).all() else None


def _whole(polygon: Any) -> Any:
    """A polygon whose longitudes may have jumped at the dateline, or gone round a pole."""
    if polygon.bounds[2] - polygon.bounds[0] < 180:
        return polygon
    filled = []
    for ring in shapely.get_rings(polygon):
        lon, lat = shapely.get_coordinates(ring).T
        # The edge of a map of the whole world is no jump.
        lon = lon if (np.abs(np.diff(lon)) % 360 < 180).all() else np.unwrap(lon, period=360)
        if abs(lon[-1] - lon[0]) > 180:
            lon, lat = np.append(lon, lon[[-1, 0]]), np.append(lat, [np.copysign(90, lat.mean())] * 2)
        filled.append(shapely.polygons(np.stack([lon, lat], axis=1)))
    return united(filled[:1]).difference(united([translate(hole, turn) for hole in filled[1:] for turn in TURNS]))
