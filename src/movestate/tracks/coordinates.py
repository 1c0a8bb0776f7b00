"""The positions in a tracks table, on the globe or on a plane."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.geo.geodesy import in_space

PLANAR = "planar"


def axes_of(table: pd.DataFrame) -> list[str]:
    return ["lon", "lat"] if "lon" in table and "lat" in table else ["x", "y"]


def points_of(table: pd.DataFrame) -> Floats:
    """Positions as columns of a matrix, in a space where straight lines give their distances."""
    first, second = (table[axis].to_numpy(float) for axis in axes_of(table))
    return in_space(first, second) if "lon" in axes_of(table) else np.stack([first, second])


def apart(these: Floats, those: Floats) -> Floats:
    difference = these - those
    distance: Floats = np.sqrt(np.einsum("ij,ij->j", difference, difference))
    return distance


def could_be_degrees(x: Floats, y: Floats) -> Any:
    return (x >= -180) & (x <= 360) & (np.abs(y) <= 90)


def are_degrees_in_range(x: Floats, y: Floats) -> bool:
    """Whether the positions fit the globe, but for strays and a logger's code for a failed fix, such as 999."""
    inside = could_be_degrees(x, y)
    outside = ~inside & ~np.isnan(x)
    n_distinct = len(pd.unique(x[outside] + 1j * y[outside]))
    return not outside.any() or (inside.sum() > n_distinct and n_distinct <= max(1, 0.005 * inside.sum()))


def remoteness(x: Floats, y: Floats) -> float:
    """How far from 0,0 the other positions begin, as a multiple of how far they then extend."""
    radii = np.hypot(x, y)
    radii = radii[radii > 0]
    return float(radii.min() / np.ptp(radii)) if len(radii) and np.ptp(radii) else 0.0


def resemble_degrees(x: Floats, y: Floats) -> bool:
    """Whether positions fit the globe and keep to a small part of it, as an arena's would not."""
    return are_degrees_in_range(x, y) and remoteness(x, y) > 5
