"""The error of each fix, from its own scales, an Argos ellipse, a location class or being GPS."""

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Floats
from movestate.common.errors import DataError
from movestate.common.wording import counted, listed, option
from movestate.io.cells import as_numbers, as_text
from movestate.io.names import column_for, columns_for, name_key
from movestate.tracks.coordinates import Positions

ERROR_COLUMNS = ["x_scale", "y_scale", "xy_correlation", "error_model", "argos_class"]
# East-west and north-south errors as multiples of class 3's, from aniMotum. G is GPS.
_MULTIPLIERS = pd.DataFrame(
    {
        "x": [0.1, 1, 1.54, 3.72, 13.51, 23.9, 44.22],
        "y": [0.1, 1, 1.29, 2.55, 14.99, 22.0, 32.53],
    },
    index=list("G3210AB"),
)
# The error that Argos states for class 3.
_SOURCES = {"given": "the file's scales", "ellipse": "ellipses", "gps": "GPS accuracy", "class": "location classes"}
_CLASS_3_KM = 0.25
_ALIASES = {"-1": "A", "-2": "B", "-3": "Z", "-9": "Z", "GPS": "G", "FASTGPS": "G", "F": "G"}
# A "User" row is a position that the researcher typed in; 653 is Movebank's number for GPS.
_PRECISE_SENSORS = "GPS|FASTLOC|^USER$|^653$"


def fix_errors(table: pd.DataFrame, positions: Positions, account: Account) -> tuple[dict[str, Floats], list[str]]:
    """The error columns of a tracks table, and the columns that they replace. Empty for plain GPS."""
    if not any(column_for(table, role) for role in ("x_scale", "semi_major", "argos_class", "quality")):
        return {}, []
    n = len(table)
    given = [column_for(table, role) for role in ERROR_COLUMNS[:4]]
    x_given, y_given, correlation = (_numbers(table, role) for role in ERROR_COLUMNS[:3])
    major, minor, orientation = (_numbers(table, role) for role in ("semi_major", "semi_minor", "orientation"))
    has_given = (x_given > 0) & (y_given > 0)
    has_ellipse = (major > 0) & (minor > 0) & ~np.isnan(orientation)
    class_column = _class_column(table, bool(has_ellipse.any()))
    if not (class_column or has_given.any() or has_ellipse.any()):
        return {}, []
    if (np.abs(correlation) >= 1).any():
        raise DataError(f"Row {(np.abs(correlation) >= 1).argmax() + 1}: xy_correlation must lie between -1 and 1.")
    classes = _classes(table[class_column]) if class_column else pd.Series(None, table.index, dtype="string")
    is_gps = classes.isin(["G"]).to_numpy() | _sensor_is(table, _PRECISE_SENSORS)
    is_placed = ~np.isnan(next(iter(positions.axes.values())))
    needs_class = is_placed & ~(has_given | has_ellipse | is_gps)
    if "x" in positions.axes and (is_placed & ~has_given).any():
        raise DataError(
            f"Row {(is_placed & ~has_given).argmax() + 1} has no x_scale and y_scale, and Argos or GPS errors cannot "
            f"be put in an unknown unit. Fill them in, or name the projection, as in {option('crs', 'EPSG:32612')}."
        )
    unknown = needs_class & ~classes.isin([*_MULTIPLIERS.index, "Z"]).to_numpy()
    if unknown.any():
        account.cautions.append(
            f"{counted(int(unknown.sum()), 'fix')} with no known error or location class "
            f"({listed(classes[unknown].fillna('blank').unique())}) got the error of class B, the widest."
        )
    classes = classes.mask(unknown, "B").mask(is_gps & ~has_ellipse, "G")
    by_class = _MULTIPLIERS.reindex(classes.fillna("")).to_numpy().T * _CLASS_3_KM
    own = [x_given * positions.km_per_unit, y_given * positions.km_per_unit, np.nan_to_num(correlation)]
    choices = [own, _from_ellipse(major, minor, orientation), [*by_class, np.zeros(n)]]
    choice = np.select([has_given, has_ellipse], [0, 1], 2)
    columns = dict(zip(ERROR_COLUMNS, np.choose(choice, np.array(choices)), strict=False))
    models = np.select([has_given, has_ellipse, is_gps], ["given", "ellipse", "gps"], "class")
    if given[3]:
        # A tracks table that is read again keeps its meaning.
        stated = as_text(table[given[3]])
        models = np.where(has_given & stated.isin(["class", "ellipse", "gps"]), stated.fillna(""), models)
    columns["error_model"] = models
    if class_column:
        columns["argos_class"] = classes.array
        account.recognised["location class"] = class_column
    counts = pd.Series(models[is_placed]).value_counts()
    sources = ", ".join(f"{_SOURCES[model]} for {counted(n, 'fix')}" for model, n in counts.items())
    account.remarks.append(f"Errors come from {sources}.")
    return columns, [column for column in [*given, column_for(table, "argos_class")] if column in ERROR_COLUMNS]


def is_argos(tracks: pd.DataFrame) -> Booleans:
    """Which fixes of a tracks table are Doppler positions, too rough for steps and turns."""
    if "error_model" not in tracks:
        return np.zeros(len(tracks), bool)
    rough: Booleans = tracks["error_model"].isin(["class", "ellipse"]).to_numpy()
    return rough


def _numbers(table: pd.DataFrame, role: str) -> Floats:
    column = column_for(table, role)
    return as_numbers(table[column]) if column else np.full(len(table), np.nan)


def _classes(column: pd.Series) -> pd.Series:
    return as_text(column).str.upper().str.replace(r"^L[CQ]?\s*|[.,]0$", "", regex=True).replace(_ALIASES)


def _sensor_is(table: pd.DataFrame, pattern: str) -> Booleans:
    matches = np.zeros(len(table), bool)
    for column in columns_for(table, "sensor"):
        matches |= as_text(table[column]).str.contains(pattern, case=False, na=False).to_numpy(bool)
    return matches


def _class_column(table: pd.DataFrame, has_ellipses: bool) -> str | None:
    """A column of location classes. Its values must bear out its name: `lc` is also land cover."""
    for column in columns_for(table, "argos_class") + columns_for(table, "quality"):
        classes = _classes(table[column]).dropna()
        if classes.empty or classes.isin([*_MULTIPLIERS.index, "Z"]).mean() < 0.5:
            continue
        found = set(classes.unique())
        is_named = "argos" in column.lower() or (column_for([column], "argos_class") and not found & set("456789"))
        is_lettered = found & set("ABZ") and not found & set("CD")
        if name_key(column) == "class":
            # Also an animal's age or group: A for adult.
            is_lettered = is_lettered and found & set("0123")
        if is_named or is_lettered or has_ellipses or _sensor_is(table, "ARGOS").any():
            return column
    return None


def _from_ellipse(major: Floats, minor: Floats, orientation: Floats) -> list[Floats]:
    """Scales in km and their correlation, from semi-axes in metres and degrees clockwise from north."""
    along, across = (major / 1000) ** 2 / 2, (minor / 1000) ** 2 / 2
    sin, cos = np.sin(np.radians(orientation)), np.cos(np.radians(orientation))
    east, north = np.sqrt(along * sin**2 + across * cos**2), np.sqrt(along * cos**2 + across * sin**2)
    with np.errstate(invalid="ignore", divide="ignore"):
        return [east, north, (along - across) * sin * cos / (east * north)]
