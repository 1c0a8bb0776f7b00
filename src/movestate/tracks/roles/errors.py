"""The error of each fix, from its own scales, an Argos ellipse, a location class or its sensor."""

import re

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Floats
from movestate.common.errors import DataError
from movestate.common.wording import counted, listed, option
from movestate.geo.geodesy import KM_PER_DEGREE
from movestate.io.cells import as_numbers, as_text
from movestate.io.names import RECOGNISED, column_for, columns_for, columns_named, name_key
from movestate.tracks.argos import CLASS_ERRORS, CLASSES, as_classes, from_ellipse
from movestate.tracks.roles.places import Positions

ERROR_COLUMNS = ["x_scale", "y_scale", "xy_correlation", "error_model", "argos_class"]
_SOURCES = {"given": "the file's scales", "ellipse": "ellipses", "gps": "GPS accuracy", "class": "location classes"}
# A "User" row is a position that the researcher typed in. The numbers are Movebank's for its sensors.
_PRECISE, _DOPPLER, _LIGHT = "GPS|FASTLOC|^USER$|^653$", "ARGOS|^82798$", "GEOLOCATOR|^3886361$"


def fix_errors(table: pd.DataFrame, positions: Positions, account: Account) -> tuple[dict[str, Floats], list[str]]:
    """The error columns of a tracks table, and the columns that they replace. Empty for plain GPS."""
    n, sensors = len(table), _Sensors(table)
    given = [column_for(table, role) for role in ERROR_COLUMNS[:4]]
    own, ellipses = _own_errors(table, positions, account), _ellipses(table, account)
    class_column = _class_column(table, ellipses is not None or sensors.has(_DOPPLER))
    if own is None and ellipses is None and not (class_column or sensors.has(_DOPPLER) or sensors.has(_LIGHT)):
        return {}, []
    own, ellipses = (np.full((3, n), np.nan) if errors is None else errors for errors in (own, ellipses))
    has_given, has_ellipse = ~np.isnan(own[0]), ~np.isnan(ellipses[0])
    classes = as_classes(table[class_column]) if class_column else pd.Series(None, table.index, dtype="string")
    is_gps = classes.isin(["G"]).to_numpy() | sensors.rows(_PRECISE)
    is_placed = ~np.isnan(next(iter(positions.axes.values())))
    needs_class = is_placed & ~(has_given | has_ellipse | is_gps)
    if "x" in positions.axes and (is_placed & ~has_given).any():
        raise DataError(
            f"Row {(is_placed & ~has_given).argmax() + 1} has no x_scale and y_scale, and Argos or GPS errors cannot "
            f"be put in an unknown unit. Fill them in, or name the projection, as in {option('crs', 'EPSG:32612')}."
        )
    if (by_light := needs_class & sensors.rows(_LIGHT)).any():
        if not (is_placed & ~by_light).any():
            raise DataError(
                "These positions are from light-level geolocators, and may be hundreds of km off. Add columns `lonerr` "
                "and `laterr` with their standard errors in degrees."
            )
        positions.unusable["a geolocator's position, with no lonerr and laterr"] = by_light
        is_placed, needs_class = is_placed & ~by_light, needs_class & ~by_light
    unknown = needs_class & ~classes.isin(CLASSES).to_numpy()
    if unknown.any():
        account.cautions.append(
            f"{counted(int(unknown.sum()), 'fix')} with no known error or location class "
            f"({listed(classes[unknown].fillna('blank').unique())}) got the error of class B, the widest."
        )
    classes = classes.mask(unknown, "B").mask(is_gps & ~has_ellipse, "G")
    choices = [own, ellipses, [*CLASS_ERRORS.reindex(classes.fillna("")).to_numpy().T, np.zeros(n)]]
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


def _numbers(table: pd.DataFrame, role: str) -> Floats:
    column = column_for(table, role)
    return as_numbers(table[column]) if column else np.full(len(table), np.nan)


def dilutions(table: pd.DataFrame, account: Account) -> dict[str, Floats]:
    """A `dop` column: the dilution of precision, by which the satellites' geometry multiplies a GPS fix's error."""
    column = next((name for name in columns_for(table, "dop") if table[name].notna().any()), None)
    if column is None or column == "dop":
        return {}
    account.recognised["dop"], values = column, as_numbers(table[column])
    return {"dop": np.where(values > 0, values, np.nan)}


class _Sensors:
    """The few labels of the columns that name each row's sensor."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table
        self._labels = {name: table[name].dropna().unique() for name in columns_for(table, "sensor")}

    def has(self, pattern: str) -> bool:
        return any(self._matching(pattern).values())

    def rows(self, pattern: str) -> Booleans:
        found = np.zeros(len(self._table), bool)
        for name, labels in self._matching(pattern).items():
            found |= self._table[name].isin(labels).to_numpy(bool)
        return found

    def _matching(self, pattern: str) -> dict[str, list[object]]:
        return {
            name: [label for label in labels[:100] if re.search(pattern, str(label).upper().removesuffix(".0"))]
            for name, labels in self._labels.items()
        }


def _own_errors(table: pd.DataFrame, positions: Positions, account: Account) -> Floats | None:
    """Scales and their correlation, 3 × n, from whichever of the user's own columns each row has."""
    errors = None
    for roles in (("x_scale", "y_scale"), ("log_x_sd", "log_y_sd"), ("x_sd", "y_sd"), ("lon_sd", "lat_sd")):
        names = [name for role in roles if (name := column_for(table, role))]
        # Beside a z_sd, they are an accelerometer's.
        if len(names) < 2 or ("x_sd" in roles and columns_named(table, ["z_sd", "sd_z"])):
            continue
        scales = np.array([_numbers(table, role) for role in roles])
        scales = np.exp(np.minimum(scales, 100)) if "log_x_sd" in roles else scales
        is_new = (scales >= 0).all(axis=0) & (True if errors is None else np.isnan(errors[0]))
        if is_new.any():
            scales = scales * _unit(roles[0], names, scales[:, is_new], positions)
            correlation = np.nan_to_num(
                _numbers(table, "xy_correlation" if "x_scale" in roles else "error_correlation")
            )
            if (wrong := np.abs(correlation) >= 1).any():
                raise DataError(f"Row {wrong.argmax() + 1}: the correlation of the errors must lie between -1 and 1.")
            errors = np.where(is_new, [*scales, correlation], np.nan if errors is None else errors)
            account.recognised.setdefault("errors", " + ".join(names))
    return errors


def _unit(role: str, names: list[str], scales: Floats, positions: Positions) -> float | Floats:
    """What turns a user's errors into km on the globe, or into the unit of planar coordinates."""
    if "x" in positions.axes:
        if role == "lon_sd":
            raise DataError(f"Columns {listed(names)} are in degrees. Name the projection with {option('crs', 'CRS')}.")
        return 1.0
    lat = positions.axes["lat"]
    degrees: Floats = KM_PER_DEGREE * np.array([np.cos(np.radians(lat)), np.ones(len(lat))])
    if role == "lon_sd":
        return 0.001 if re.search(r"[\W_]m\W*$", names[0]) else degrees
    if positions.km_per_unit:
        return np.asarray(positions.km_per_unit())
    if role != "x_sd":
        return 1.0 if role == "x_scale" else 0.001
    # aniMotum's manual has x.sd in degrees here, and its code has metres. One of them is usually absurd.
    moves = np.abs(np.diff(lat[~np.isnan(lat)]))
    typical, move = np.median(scales[1]), np.quantile(moves, 0.75) if len(moves) else np.nan
    if typical > 20 or (typical > 0.1 and typical > 30 * move):
        return 0.001
    if typical <= 0.1 or typical < 5 * move:
        return degrees
    raise DataError(
        f"Columns {listed(names)} could be in degrees or in metres. Name them `lonerr` and `laterr` for degrees, "
        "or give `x_scale` and `y_scale` in km."
    )


def _ellipses(table: pd.DataFrame, account: Account) -> Floats | None:
    names = [column_for(table, role) or "" for role in ("semi_major", "semi_minor", "orientation")]
    if not all(names[:2]):
        return None
    major, minor = (as_numbers(table[name]) * (1000 if re.search(r"\Wkm\b", name) else 1) for name in names[:2])
    orientation = _numbers(table, "orientation")
    is_stated = (major > 0) & (minor > 0)
    if is_stated.any() and not names[2]:
        raise DataError(f"Columns {listed(names[:2])} give error ellipses. Name their third column `orientation`.")
    if not (is_stated := is_stated & ~np.isnan(orientation)).any():
        return None
    account.recognised["ellipse"] = " + ".join(names)
    return np.where(is_stated, from_ellipse(major, minor, orientation), np.nan)


def _class_column(table: pd.DataFrame, has_argos: bool) -> str | None:
    """A column of location classes. Its values must bear out its name: `lc` is also land cover."""
    for column in columns_for(table, "argos_class") + columns_for(table, "quality"):
        classes = as_classes(table[column]).dropna()
        if classes.empty or classes.isin(CLASSES).mean() < 0.5:
            continue
        found = set(classes.unique())
        is_named = "argos" in column.lower() or (column_for([column], "argos_class") and not found & set("456789"))
        is_lettered = found & set("ABZ") and not found & set("CD")
        if name_key(column).startswith(("clas", "klas")):
            # Also an animal's age or group: A for adult.
            is_lettered = is_lettered and found & set("0123")
        if is_named or is_lettered or has_argos:
            return column
    return next((name for name in table if _holds_classes(table[name])), None)


def _holds_classes(column: pd.Series) -> bool:
    """Under any heading, A or B mixed fix by fix with the digits 0 to 3 is Argos's own scale."""
    key = name_key(str(column.name))
    if column.dtype.kind in "iufbMm" or (key in RECOGNISED and not column_for([key], "sensor")):
        return False
    head = column.iloc[:500].dropna()
    if head.empty or not isinstance(head.iloc[0], str) or len(head.iloc[0]) > 7:
        return False
    classes = as_classes(head)
    found = set(classes.dropna().unique())
    is_mixed = found & set("AB") and (found & set("0123") or re.search("fix|qual|class|loc|argos", key))
    is_varied = np.mean(np.diff(pd.factorize(classes)[0], prepend=0) != 0) > 0.15
    return bool(is_mixed and is_varied and classes.isin(CLASSES).mean() > 0.95)
