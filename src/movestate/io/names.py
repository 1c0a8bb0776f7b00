"""The one table of recognised column names.

Names are compared by their letters and digits alone, so `location-long`, `location.long` and
`Location Long [deg]` are one entry. Within a role, earlier names win. To support a new vendor, add its names.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from movestate.common.errors import DataError
from movestate.common.wording import listed

_SPELLINGS = {
    "id": """individual-local-identifier individual-name animal-id animal-name individual-id animal individual
        deploy-id tag-deploy-id id bird-id indiv-id ind-id track-id subject-id subject deployment-id
        tag-local-identifier tag-id id-collar collar-id device-id device-name device-info-serial collar tag
        ptt ptt-id platform-id platform-id-no logger-id collar-serial-number animals-id bird-name track
        patient-id patient participant-id participant""",
    "time": """timestamp timestamps utc-datetime datetime-utc timestamp-utc utc-timestamp date-time-gmt gmt-date-time
        gmt-time utc-time time-utc time-gmt utc-date date-utc gmt-date date-gmt acquisition-time date-time
        gps-date-time gps-fix-time fix-time time t_ date gps-date fix-date loc-date gps-time ts
        study-local-timestamp local-timestamp local-date-time date-time-local local-time time-local local-date
        date-local lmt-date lmt-time""",
    "year": "year",
    "month": "month",
    "day": "day",
    "hour": "hour",
    "minute": "minute min",
    "second": "second sec",
    "day_of_year": "julian-day day-of-year doy yday",
    "timezone": "timezone tz",
    "lon": """location-long lon longitude long lng location-lon gps-longitude gps-lon longitude-deg lon-deg
        lon-dd long-dd decimal-longitude longitude-e-w""",
    "lat": "location-lat lat latitude gps-latitude gps-lat latitude-deg lat-deg lat-dd decimal-latitude latitude-n-s",
    "x": "x coords-x coords-x1 x-coord point-x location-x x-m x-km",
    "y": "y coords-y coords-x2 y-coord point-y location-y y-m y-km",
    "easting": "easting utm-easting utm-x x-utm utm-e utm-east",
    "northing": "northing utm-northing utm-y y-utm utm-n utm-north",
    "utm_zone": "utm-zone",
    "east_or_west": "e-w",
    "north_or_south": "n-s",
    "point": "geometry geom wkt",
    # Pieces of one animal's track.
    "burst": "segment burst burst-id trip trip-id track-id id id-original",
    "visible": "visible",
    "outlier": "manually-marked-outlier algorithm-marked-outlier import-marked-outlier",
    "not_outlier": "manually-marked-valid",
    "sensor": "sensor-type sensor-type-id type location-type loc-type",
    "argos_class": "argos-class argos-lc lc location-class loc-class argos-location-class",
    # GPS files use these names too, for other things.
    "quality": "quality location-quality loc-quality class lq",
    "semi_major": "error-semi-major-axis argos-semi-major semi-major-axis semi-major smaj",
    "semi_minor": "error-semi-minor-axis argos-semi-minor semi-minor-axis semi-minor smin",
    "orientation": "error-ellipse-orientation argos-orientation ellipse-orientation eor",
    "x_scale": "x-scale",
    "y_scale": "y-scale",
    "xy_correlation": "xy-correlation",
    "error_model": "error-model",
    "signal": "sig",
    "antenna": "ant-bearing recv-deploy-lon recv-lon run-len",
    # In Motus detections.
    "tag": "tag-deploy-id motus-tag-id animal-id id",
    "detection_time": "ts time timestamp",
    "receiver": "recv receiver",
    "receiver_lon": "recv-deploy-lon recv-lon receiver-lon lon",
    "receiver_lat": "recv-deploy-lat recv-lat receiver-lat lat",
    "bearing": "ant-bearing",
    "antenna_type": "ant-type antenna-type",
    "run_length": "run-len",
    "motus_filter": "motus-filter",
    "ambiguous_tag": "ambig-id",
    # What a title row may call the animal, as in Lotek's "Product ID: 100892".
    "title_id": "animal-id product-id device-id collar-id",
}


@lru_cache(maxsize=16384)
def name_key(name: str) -> str:
    """A column name without case, punctuation or a bracketed unit."""
    text = unicodedata.normalize("NFKC", name).casefold()
    # A time zone in brackets is part of the name.
    text = re.sub(r"[(\[](utc|gmt|local)\b[^)\]]*[)\]]|[(\[][^)\]]*[)\]]", r"\1", text)
    return re.sub(r"[\W_]", "", text)


NAMES = {role: [name_key(name) for name in names.split()] for role, names in _SPELLINGS.items()}
RECOGNISED = frozenset(key for keys in NAMES.values() for key in keys)


def columns_named(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """The columns that have one of these names in any spelling, best first."""
    keyed = [(name_key(column), column) for column in columns]
    return [column for wanted in map(name_key, names) for key, column in keyed if key == wanted]


def columns_for(columns: Iterable[str], role: str) -> list[str]:
    return columns_named(columns, NAMES[role])


def column_for(columns: Iterable[str], role: str) -> str | None:
    return next(iter(columns_for(columns, role)), None)


def chosen_column(columns: Iterable[str], name: str) -> str:
    """The column that the user asked for."""
    columns = list(columns)
    matches = [name] if name in columns else columns_named(columns, [name])
    if len(matches) != 1:
        raise DataError(f"There is no column {name!r}. The columns are {listed(columns, 40)}.")
    return matches[0]
