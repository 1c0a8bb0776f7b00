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

_ANIMALS = """animal individual indiv ind bird fish seal whale shark turtle bat bear wolf fox deer elk moose cow sheep
    dog cat penguin elephant lion individuo individu individuum tier vogel ave oiseau"""
_NUMBERED = "{0}-id id-{0} {0}-name {0}-no {0}-nr {0}-num {0}-number {0}-code"
# These name the animal whatever their values.
_ANIMAL = """individual-local-identifier individual-name individual-name-deployment-id animal-id animal-name
    individual-id"""
_RINGS = " ".join(f"{word} {_NUMBERED.format(word)}" for word in ("ring", "band", "anilla", "bague"))
_SPELLINGS = {
    "animal": _ANIMAL,
    "id": f"""{_ANIMAL} ind-ident individu-1 animal individual deploy-id tag-deploy-id id bird-id indiv-id ind-id
        track-id subject-id subject deployment-id tag-local-identifier tag-id id-collar collar-id device-id
        device-name device-info-serial collar tag ptt ptt-id platform-id platform-id-no logger-id
        collar-serial-number animals-id bird-name track patient-id patient participant-id participant
        {" ".join(map(_NUMBERED.format, [*_ANIMALS.split(), "tag", "collar", "device"]))} individuo individu individuum
        identifiant identificador kennung ring-id ring-no ring-number ringnummer band-id band-no band-number
        tiername organism-id tag-ident tag-local trajectory-id traj-id""",
    # These name the animal only where their values bear it out.
    "maybe_id": f"""{_ANIMALS} name nombre nom {_RINGS} ref code uuid transmitter sender emisor balise collier halsband
        serial serial-number frequency freq""",
    "ring": f"{_RINGS} ringnummer metal-ring",
    "study": "study-name study-id",
    "time": """timestamp timestamps utc-datetime datetime-utc timestamp-utc utc-timestamp date-time-gmt gmt-date-time
        gmt-time utc-time time-utc time-gmt utc-date date-utc gmt-date date-gmt acquisition-time collecting-time
        date-time date-time-stamp gps-date-time gps-fix-time fix-time time t_ date gps-date fix-date loc-date gps-time
        ts fecha-hora fecha-y-hora date-heure date-et-heure horodatage datum-zeit datum-uhrzeit zeitstempel zeitpunkt
        fecha datum hora heure uhrzeit zeit acquisitio timstmp epoch epoch-time unix-time unix-timestamp event-date
        study-local-timestamp local-timestamp local-date-time date-time-local local-time time-local local-date
        date-local lmt-date lmt-time study-loca""",
    "year": "year yr año année jahr",
    "month": "month mes mois monat",
    "day": "day día jour",
    "hour": "hour hr hora heure stunde",
    "minute": "minute min minuto",
    "second": "second sec segundo seconde sekunde",
    "day_of_year": "julian-day day-of-year doy yday jday julian julian-date día-juliano jour-julien",
    "second_of_day": "tsecs secs seconds sec second time-s time-sec time-secs seconds-since-midnight second-of-day",
    "timezone": "timezone tz",
    "lon": """location-long lon longitude long lng location-lon gps-longitude gps-lon longitude-deg lon-deg
        lon-dd long-dd decimal-longitude longitude-e-w longitud längengrad laengengrad""",
    "lat": """location-lat lat latitude gps-latitude gps-lat latitude-deg lat-deg lat-dd decimal-latitude latitude-n-s
        latitud breitengrad""",
    "x": "x coords-x coords-x1 x-coord point-x location-x x-m x-km coord-x coordenada-x x-koordinate x-ft x-proj",
    "y": "y coords-y coords-x2 y-coord point-y location-y y-m y-km coord-y coordenada-y y-koordinate y-ft y-proj",
    "easting": "easting utm-easting utm-x x-utm utm-e utm-east utm-eastin rechtswert ostwert",
    "northing": "northing utm-northing utm-y y-utm utm-n utm-north utm-northi hochwert nordwert",
    "utm_zone": "utm-zone zone zone-utm grid-zone zone-number utm-zone-number huso zona zona-utm fuseau",
    "utm_band": "zone-letter utm-band utm-zone-letter latitude-band hemisphere",
    "crs": "crs epsg srid epsg-code",
    "east_or_west": "e-w",
    "north_or_south": "n-s",
    "point": "geometry geom wkt",
    # Pieces of one animal's track.
    "burst": "segment burst burst-id trip trip-id track-id id id-original",
    "fix_status": "eobs-status eobs-statu",
    "dop": "dop hdop gps-hdop gps-dop gps-horizontal-dilution horizontal-dilution pdop gps-pdop",
    "visible": "visible",
    "outlier": "manually-marked-outlier algorithm-marked-outlier import-marked-outlier",
    "not_outlier": "manually-marked-valid",
    "sensor": "sensor-type sensor-type-id sensor-typ type location-type loc-type data-type",
    "argos_class": "argos-class argos-lc lc location-class loc-class argos-location-class",
    # GPS files use these names too, for other things.
    "quality": "quality location-quality loc-quality class lq loc-qual clase classe klasse calidad qualité",
    "semi_major": """error-semi-major-axis argos-semi-major semi-major-axis semi-major smaj semi-major-error argos-semi
        semi-major-m semi-major-axis-m major-axis ellipse-major ellipse-semi-major error-semi-major""",
    "semi_minor": """error-semi-minor-axis argos-semi-minor semi-minor-axis semi-minor smin semi-minor-error argos-se-1
        semi-minor-m semi-minor-axis-m minor-axis ellipse-minor ellipse-semi-minor error-semi-minor""",
    "orientation": """error-ellipse-orientation argos-orientation ellipse-orientation eor error-orientation
        argos-orie ellipse-angle ellipse-orientation-deg orientation orientation-deg orient""",
    "x_sd": "x-sd sd-x",
    "y_sd": "y-sd sd-y",
    "log_x_sd": "ln-sd-x",
    "log_y_sd": "ln-sd-y",
    "lon_sd": "lonerr lon-error lon-sd sd-lon longitude-error longitude-sd",
    "lat_sd": "laterr lat-error lat-sd sd-lat latitude-error latitude-sd",
    "error_correlation": "error-corr",
    "x_scale": "x-scale",
    "y_scale": "y-scale",
    "xy_correlation": "xy-correlation",
    "error_model": "error-model",
    "signal": "sig",
    "antenna": "ant-bearing recv-deploy-lon recv-lon run-len",
    # In Motus detections.
    "tag": "tag-deploy-id motus-tag-id animal-id id",
    "detection_time": "ts-corrected ts time timestamp",
    "receiver": "recv receiver",
    "receiver_lon": "recv-lon gps-lon recv-deploy-lon receiver-lon lon",
    "receiver_lat": "recv-lat gps-lat recv-deploy-lat receiver-lat lat",
    "bearing": "ant-bearing",
    "antenna_type": "ant-type antenna-type",
    "run_length": "run-len",
    "motus_filter": "motus-filter",
    "ambiguous_tag": "ambig-id",
    # What a title row may call the animal, as in Lotek's "Product ID: 100892".
    "title_id": "animal-id product-id device-id collar-id tag-id",
}


@lru_cache(maxsize=16384)
def name_key(name: str) -> str:
    """A column name without case, accents, punctuation or a bracketed unit."""
    text = unicodedata.normalize("NFKD", name).casefold()
    # A time zone in brackets is part of the name.
    text = re.sub(r"[(\[](utc|gmt|local)\b[^)\]]*[)\]]|[(\[][^)\]]*[)\]]", r"\1", text)
    return re.sub(r"[\W_]", "", text)


def name_words(name: str) -> list[str]:
    """The words of a name such as `fixDate_GMT`, in lower case."""
    return [name_key(word) for word in re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))]


def _ranks(names: Iterable[str]) -> dict[str, int]:
    return {key: rank for rank, key in enumerate(dict.fromkeys(map(name_key, names)))}


NAMES = {role: _ranks(names.split()) for role, names in _SPELLINGS.items()}
RECOGNISED = frozenset(key for keys in NAMES.values() for key in keys)


def columns_named(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """The columns that have one of these names in any spelling, best first."""
    return _ranked(columns, _ranks(names))


def columns_for(columns: Iterable[str], role: str) -> list[str]:
    return _ranked(columns, NAMES[role])


def _ranked(columns: Iterable[str], ranks: dict[str, int]) -> list[str]:
    return sorted((name for name in columns if name_key(name) in ranks), key=lambda name: ranks[name_key(name)])


def column_for(columns: Iterable[str], role: str) -> str | None:
    return next(iter(columns_for(columns, role)), None)


def chosen_column(columns: Iterable[str], name: str) -> str:
    """The column that the user asked for."""
    columns = list(columns)
    matches = [name] if name in columns else columns_named(columns, [name])
    if len(matches) != 1:
        raise DataError(f"There is no column {name!r}. The columns are {listed(columns, 40)}.")
    return matches[0]
