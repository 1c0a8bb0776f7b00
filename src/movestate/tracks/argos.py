"""Argos location classes and error ellipses."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats
from movestate.io.cells import as_text

# The error that Argos states for class 3.
_CLASS_3_KM = 0.25
# East-west and north-south errors in km, as aniMotum's multiples of class 3's. G is GPS.
CLASS_ERRORS = _CLASS_3_KM * pd.DataFrame(
    {
        "x": [0.1, 1, 1.54, 3.72, 13.51, 23.9, 44.22],
        "y": [0.1, 1, 1.29, 2.55, 14.99, 22.0, 32.53],
    },
    index=list("G3210AB"),
)
CLASSES = [*CLASS_ERRORS.index, "Z"]
_ALIASES = {"-1": "A", "-2": "B", "-3": "Z", "-9": "Z", "GPS": "G", "FASTGPS": "G", "F": "G"}


def is_argos(tracks: pd.DataFrame) -> Booleans:
    """Which fixes of a tracks table are Doppler positions, too rough for steps and turns."""
    if "error_model" not in tracks:
        return np.zeros(len(tracks), bool)
    rough: Booleans = tracks["error_model"].isin(["class", "ellipse"]).to_numpy()
    return rough


def as_classes(column: pd.Series) -> pd.Series:
    codes, labels = pd.factorize(column, use_na_sentinel=False)
    classes = as_text(pd.Series(labels)).str.upper().str.replace(r"^L[CQ]?\s*|[.,]0$", "", regex=True)
    return classes.replace(_ALIASES).take(codes).set_axis(column.index)


def from_ellipse(major: Floats, minor: Floats, orientation: Floats) -> list[Floats]:
    """Scales in km and their correlation, from semi-axes in metres and degrees clockwise from north."""
    along, across = (major / 1000) ** 2 / 2, (minor / 1000) ** 2 / 2
    sin, cos = np.sin(np.radians(orientation)), np.cos(np.radians(orientation))
    east, north = np.sqrt(along * sin**2 + across * cos**2), np.sqrt(along * cos**2 + across * sin**2)
    with np.errstate(invalid="ignore", divide="ignore"):
        return [east, north, (along - across) * sin * cos / (east * north)]
