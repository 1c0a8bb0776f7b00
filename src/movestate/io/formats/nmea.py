"""The NMEA 0183 sentences that GPS receivers log."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

import pandas as pd

from movestate.common.errors import DataError
from movestate.common.wording import counted
from movestate.io.formats.parts import Part

SENTENCE = re.compile(r"\$[A-Z]{2}(?:RMC|GGA|GLL|ZDA),[^$*\r\n]*(?:\*[0-9A-Fa-f]{2})?")
_HALF_DAY = timedelta(hours=12)


def read_nmea(text: str) -> list[Part]:
    """A row for each time. Only RMC and ZDA sentences have the date, which is carried to the others."""
    import pynmea2

    rows: list[dict[str, Any]] = []
    n_damaged = 0
    # A line that was cut short has lost its checksum, and may have lost digits.
    has_checksums = "*" in text[:10_000]
    for written in SENTENCE.findall(text):
        try:
            fields = _fields(pynmea2.parse(written, check=has_checksums))
        except (ValueError, TypeError, AttributeError, OverflowError):
            n_damaged += 1
            continue
        if (
            rows
            and fields.get("clock") == rows[-1]["clock"]
            and fields.get("day") in (None, rows[-1].get("day", fields.get("day")))
        ):
            rows[-1] |= fields
        elif fields:
            rows.append(fields)
    times = _dated(rows)
    frame = pd.DataFrame(rows).assign(time=times).reindex(columns=["time", "lon", "lat", "hdop", "altitude", "is_void"])
    frame = frame[frame["is_void"].notna()]
    frame.loc[frame["is_void"].astype(bool), ["lon", "lat"]] = float("nan")
    frame = frame.drop(columns=["is_void", *(name for name in ("hdop", "altitude") if frame[name].isna().all())])
    return [Part(frame, caution=f"Left out {counted(n_damaged, 'damaged sentence')}." if n_damaged else None)]


def _fields(sentence: Any) -> dict[str, Any]:
    kind = sentence.sentence_type
    if sentence.timestamp is None:
        return {}
    if not isinstance(sentence.timestamp, time):
        raise ValueError(sentence.timestamp)
    fields: dict[str, Any] = {"clock": sentence.timestamp}
    if kind == "ZDA":
        return fields | {"day": sentence.datestamp}
    is_void = not (sentence.is_valid and sentence.lat and sentence.lon)
    if kind == "RMC" and isinstance(sentence.datestamp, date):
        fields["day"] = sentence.datestamp
    if kind == "GGA" and not is_void:
        fields |= {"hdop": float(sentence.horizontal_dil or "nan"), "altitude": float(sentence.altitude or "nan")}
    return fields | {"is_void": is_void} | ({} if is_void else {"lon": sentence.longitude, "lat": sentence.latitude})


def _dated(rows: list[dict[str, Any]]) -> list[datetime]:
    first = next((at for at, row in enumerate(rows) if "day" in row), None)
    if first is None:
        raise DataError("No sentence has a date. Log RMC or ZDA sentences too, or convert the file to CSV with dates.")
    times = {first: datetime.combine(rows[first]["day"], rows[first]["clock"])}
    for at in [*range(first + 1, len(rows)), *range(first - 1, -1, -1)]:
        near = times[at - 1 if at > first else at + 1]
        times[at] = datetime.combine(rows[at].get("day", near.date()), rows[at]["clock"])
        if "day" not in rows[at] and (times[at] < near - _HALF_DAY if at > first else times[at] > near + _HALF_DAY):
            times[at] += timedelta(days=1 if at > first else -1)
    return [times[at] for at in range(len(rows))]
