import bz2
import gzip
import json
import lzma
import struct
import warnings
import zipfile
from functools import reduce
from pathlib import PurePosixPath, PureWindowsPath

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import pytest
from fixes import assert_same_fixes, herd, written

import movestate as ms
from movestate.io import files
from movestate.io.formats import markup
from movestate.io.formats.motus import read_only_uri
from movestate.tracks import write_csv, write_table

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning", "error::DeprecationWarning:movestate")
FIXES = herd(n=24)
ISO = written(FIXES, "%Y-%m-%dT%H:%M:%SZ")
CSV = ISO.to_csv(index=False).encode()
ANIMALS = list(ISO.groupby("id"))


def each(pattern, rows):
    return "".join(pattern.format(**row) for row in rows.to_dict("records"))


def gpx():
    point = '<trkpt lat="{lat}" lon="{lon}"><time>{time}</time><name>p</name><hdop>1.5</hdop></trkpt>'
    tracks = "".join(f"<trk><name>{name}</name><trkseg>{each(point, rows)}</trkseg></trk>" for name, rows in ANIMALS)
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><wpt lat="1" lon="2"><name>nest</name></wpt>{tracks}</gpx>'


def kml(animal):
    spaces = 'xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2"'
    body = "".join(animal(name, rows) for name, rows in ANIMALS)
    return f'<?xml version="1.0"?><kml {spaces}><Document><name>Study</name>{body}</Document></kml>'


def kml_track(name, rows):
    track = each("<when>{time}</when>", rows) + each("<gx:coord>{lon} {lat} 0</gx:coord>", rows)
    return f"<Placemark><name>{name}</name><gx:Track>{track}</gx:Track></Placemark>"


KML_POINT = "<TimeStamp><when>{time}</when></TimeStamp><Point><coordinates>{lon},{lat},0</coordinates></Point>"


def kml_folder(name, rows):
    points = each(f"<Placemark><name>{{time}}</name>{KML_POINT}</Placemark>", rows)
    return f"<Folder><name>{name}</name><Folder><name>Points</name>{points}</Folder></Folder>"


def kml_fields(name, rows):
    fields = '<ExtendedData><Data name="tag"><value>{id}</value></Data></ExtendedData>'
    return each(f"<Placemark>{fields}{KML_POINT}</Placemark>", rows)


def geojson_lines():
    features = [
        {
            "type": "Feature",
            "properties": {"name": name, "coordTimes": rows.time.tolist()},
            "geometry": {"type": "LineString", "coordinates": rows[["lon", "lat"]].to_numpy().tolist()},
        }
        for name, rows in ANIMALS
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def nmea(fixes):
    lines = []
    for number, fix in enumerate(fixes.itertuples()):
        lat, lon = (int(abs(degrees)) * 100 + abs(degrees) % 1 * 60 for degrees in (fix.lat, fix.lon))
        place = f"{lat:012.7f},{'NS'[fix.lat < 0]},{lon:013.7f},{'EW'[fix.lon < 0]}"
        lines.append(f"GNGGA,{fix.time:%H%M%S},{place},1,08,1.2,545.4,M,46.9,M,,")
        if number % 5 == 2:
            lines.append(f"GPRMC,{fix.time:%H%M%S},A,{place},0.0,0.0,{fix.time:%d%m%y},,")
    return "".join(f"${line}*{reduce(int.__xor__, line.encode()):02X}\r\n" for line in lines)


def r_object(value, **attributes):
    """R's serialisation of text, numbers, a list, or bytes that are serialised already."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, dict):
        return r_object(tuple(value.values()), names=list(value), **attributes)
    if isinstance(value, tuple):
        kind, body = 19, b"".join(map(r_object, value))
    elif isinstance(value[0], str):
        kind, body = 16, b"".join(map(r_text, value))
    else:
        kind, body = (13, "i4") if isinstance(value[0], int) else (14, "f8")
        body = np.array(value, f">{body}").tobytes()
    flags = kind | 512 * bool(attributes) | 256 * ("class" in attributes)
    return struct.pack(">ii", flags, len(value)) + body + (r_pairs(attributes) if attributes else b"")


def r_text(text):
    return struct.pack(">ii", 9 | 8 << 12, len(text.encode())) + text.encode()


def r_pairs(pairs):
    tagged = (struct.pack(">ii", 1026, 1) + r_text(name) + r_object(value) for name, value in pairs.items())
    return b"".join(tagged) + struct.pack(">i", 254)


def r_frame(kind):
    columns = {
        "who": r_object((pd.factorize(FIXES.id)[0] + 1).tolist(), levels=["A1", "B2"], **{"class": ["factor"]}),
        "when": r_object([t.timestamp() for t in FIXES.time], tzone=["Asia/Tokyo"], **{"class": ["POSIXct", "POSIXt"]}),
    }
    attributes = {"class": ["data.frame"], "row.names": [-(2**31), -len(FIXES)]}
    if kind == "plain":
        return r_object(columns | {axis: FIXES[axis].tolist() for axis in ("lon", "lat")}, **attributes)
    points = layer(3857).geometry
    crs = r_object({"input": ["EPSG:3857"], "wkt": [points.crs.to_wkt()]})
    columns["geometry"] = r_object(tuple([p.x, p.y] for p in points), crs=crs, **{"class": ["sfc_POINT", "sfc"]})
    return r_object(columns, sf_column=["geometry"], track_id_column=["who"], time_column=["when"], **attributes)


R_START = b"X\n" + struct.pack(">iii", 2, 0x40300, 0x20300)
# The call file.create("ran").
R_CALL = struct.pack(">ii", 6, 1) + r_text("file.create") + struct.pack(">i", 2) + r_object(["ran"]) + b"\0\0\0\xfe"


def layer(crs=4326):
    points = geopandas.points_from_xy(FIXES.lon, FIXES.lat, crs=4326).to_crs(crs)
    return geopandas.GeoDataFrame(ISO[["id", "time"]], geometry=points)


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def zipped_shapefile(path):
    layer(2056).to_file(path.with_suffix(".shp"))
    zipped(path, {f"gis/{file.name}": file.read_bytes() for file in list(path.parent.iterdir())})


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Collared in 2024"]}).to_excel(book, sheet_name="About", index=False)
        for name, rows in written(FIXES).groupby("id"):
            rows.drop(columns="id").to_excel(book, sheet_name=name, index=False)
        pd.DataFrame({"nest": range(9), "eggs": 3}).to_excel(book, sheet_name="Nests", index=False)


def workbook_of_1904(path, as_numbers):
    book = openpyxl.Workbook()
    book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    times = FIXES.time.dt.tz_localize(None)
    times = (times - pd.Timestamp("1904-01-01")) / pd.Timedelta(days=1) if as_numbers else times
    for row in [list(FIXES), *FIXES.assign(time=times).to_numpy().tolist()]:
        book.active.append(row)
    book.save(path)


def folder(path):
    for name, rows in ANIMALS:
        (path / name).mkdir(parents=True)
        rows.drop(columns="id").to_csv(path / name / "gps.csv", index=False)
    (path / "README.txt").write_text("Two foxes.")
    (path / "weights.csv").write_text("fox,kg\nA1,5\nB2,6\n")


def portal(path):
    members = {f"{n}{copy}-Locations.csv": rows.to_csv(index=False) for n, rows in ANIMALS for copy in ("", "-1")}
    zipped(path, members | {"A1-Argos.csv": "id,lon,lat\nA1,1,2\n"})


LAYOUTS = """satellite_id row_number_id local_and_gmt accelerometer_xy utm_two_zones ats_year_day movebank_two_studies
    compressed sheet_per_animal tracks portal_download argos_class argos_ellipse"""
CONTENTS = {
    "bzip2.csv": lambda: bz2.compress(CSV),
    "gzip.csv": lambda: gzip.compress(CSV),
    "xz.txt": lambda: lzma.compress(CSV),
    "plain.csv.gz": lambda: CSV,
    "tracks.gpx": lambda: gpx().encode(),
    "utf16.gpx": lambda: gpx().encode("utf-16"),
    "tracks.kml": lambda: kml(kml_track).encode(),
    "folders.kml": lambda: kml(kml_folder).encode(),
    "fields.kml": lambda: kml(kml_fields).encode(),
    "lines.geojson": lambda: geojson_lines().encode(),
    "frame.rds": lambda: gzip.compress(R_START + r_frame("plain")),
    "move2.rds": lambda: R_START + r_frame("move2"),
    "workspace.RData": lambda: lzma.compress(b"RDX2\n" + R_START + r_pairs({"run": R_CALL, "fox": r_frame("plain")})),
}
WRITERS = {
    "tracks.kmz": lambda path: zipped(path, {"doc.kml": kml(kml_track), "icon.png": "-"}),
    "points.geojson": lambda path: layer().to_file(path),
    "projected.geojson": lambda path: layer(32632).to_file(path),
    "points.shp": lambda path: layer(32632).to_file(path),
    "shapefile.zip": zipped_shapefile,
    "feet.gpkg": lambda path: layer("+proj=tmerc +lon_0=12 +datum=WGS84 +units=us-ft").to_file(path),
    "mercator.parquet": lambda path: layer(3857).to_parquet(path),
    "arrow.parquet": lambda path: layer().to_parquet(path, geometry_encoding="geoarrow"),
    "sheets.xlsx": workbook,
    "dates1904.xlsx": lambda path: workbook_of_1904(path, False),
    "numbers1904.xlsx": lambda path: workbook_of_1904(path, True),
    "folder": folder,
    "portal.zip": portal,
    **{f"written.{suffix}": lambda path: write_table(FIXES, path) for suffix in ("csv", "parquet", "gpkg")},
}


@pytest.mark.parametrize("name", [*CONTENTS, *WRITERS])
def test_every_format_gives_the_same_fixes(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    WRITERS.get(name, lambda path: path.write_bytes(CONTENTS[name]()))(tmp_path / name)
    assert_same_fixes(ms.read_tracks(tmp_path / name), FIXES, within=1e-7)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", LAYOUTS.split())
def test_shared_layouts_give_the_plain_fixes(shared, name):
    plain = pd.read_csv(shared / "cases/files/plain.csv")
    found = ms.read_tracks(next((shared / "cases/files").glob(f"{name}.*")))
    named = found.assign(id=found.id.str.replace(r"1 \(Study (..)\)", r"\1", regex=True))
    assert_same_fixes(named, plain.assign(time=pd.to_datetime(plain.time, utc=True)), within=1e-6)
    assert ("x_scale" in found) == name.startswith("argos")


def test_nmea_carries_the_date_past_midnight_and_counts_damage(tmp_path):
    fixes = herd(names=["boat"], n=30, start=(-70.5, -33.2))[20:].reset_index(drop=True)
    text = (
        nmea(fixes) + nmea(herd(n=1)[:1]).replace("1.2", "9.9") + "$GPRMC,070000,V,3300.0,S,07000.0,W,,,310324,,*1A\n"
    )
    body = text.rsplit("$", 1)[1][:-4]
    (tmp_path / "boat.log").write_text(text[:-3] + f"{reduce(int.__xor__, body.encode()):02X}\n")
    with pytest.warns(ms.MovestateWarning, match="1 row: no position.*1 damaged sentence"):
        found = ms.read_tracks(tmp_path / "boat.log")
    assert_same_fixes(found, fixes, within=1e-8)
    assert set(found.dop) == {1.2}


CEFAS = (
    'The following data are the Lifetime notebook contents\n"Tag ID","A0341"\n\nMission Day,Date,Max Temp\n'
    + "0,28/11/2018,24.9\n" * 300
    + "\nData Block 1\nStart Time = 29/11/2018 12:00:00\nDate/Time Stamp,Pressure\n"
    + "".join(f"29/11/2018 12:00:{2 * k:02},{k}.5\n" for k in range(9))
    + "\nData Block 2\nDate/Time Stamp,Temp\n29/11/2018 12:00:00,16.4\nNo Fast Data\n"
)


def test_r_dates_and_missing_values(tmp_path):
    columns = {"day": r_object([19812.0, 19813.0], **{"class": ["Date"]}), "n": [4, -(2**31)]}
    (tmp_path / "a.rds").write_bytes(R_START + r_object(columns, **{"class": ["data.frame"], "row.names": [1, 2]}))
    table = ms.read_table(tmp_path / "a.rds")
    assert (table.day.dt.strftime("%F").tolist(), table.n.fillna(0).tolist()) == (["2024-03-30", "2024-03-31"], [4, 0])


def test_a_cefas_export_gives_its_readings(tmp_path):
    (tmp_path / "tag.csv").write_text(CEFAS)
    found = ms.inspect(tmp_path / "tag.csv")
    assert found.steps.Pressure.tolist() == [k + 0.5 for k in range(9)]
    assert "Temp" in found.alerts[0]


def test_moving_pandas_trajectories():
    class Collection:
        def get_traj_id_col(self):
            return "who"

        def to_point_gdf(self, return_orig_tz=False):
            local = pd.DatetimeIndex(FIXES.time, name="t").tz_convert("Asia/Tokyo")
            points = layer(3857).rename(columns={"id": "who"}).drop(columns="time")
            return points.set_axis(local if return_orig_tz else local.tz_localize(None))

    assert_same_fixes(ms.read_tracks(Collection()), FIXES)


@pytest.mark.parametrize("suffix", ["gpkg", "parquet"])
def test_results_open_in_a_gis(tmp_path, suffix):
    table = FIXES.assign(lon=FIXES.lon.mask(FIXES.index == 3), DOP=1.0, dop=2.0, fid="a", state=2)
    write_table(table, tmp_path / f"states.{suffix}")
    found = (geopandas.read_file if suffix == "gpkg" else geopandas.read_parquet)(tmp_path / f"states.{suffix}")
    np.testing.assert_array_equal(found.geometry.x, table.lon)
    assert (found.crs.is_geographic, set(found.state), len(found.columns)) == (True, {2}, 9)
    assert found.time.tolist() == table.time.tolist()


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    write_csv(FIXES, tmp_path / "a.csv")
    monkeypatch.setattr("pyarrow.csv.write_csv", fail)
    with pytest.raises(ms.MovestateError, match="No space"):
        write_csv(FIXES[:1], tmp_path / "a.csv")
    assert len(pd.read_csv(tmp_path / "a.csv")) == len(FIXES)


def test_files_that_give_two_animals_one_name_are_refused(tmp_path):
    for name, rows in herd(late=7).groupby("id"):
        rows.assign(id=1).to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.raises(ms.DataError, match="--id none"):
        ms.read_tracks(tmp_path)
    assert_same_fixes(ms.read_tracks(tmp_path, id="none"), herd(late=7))


def test_unlike_tables_are_not_stacked_as_one_series(tmp_path):
    zipped(tmp_path / "a.zip", {"dives.csv": "depth\n1\n2\n", "nests.csv": "eggs\n3\n4\n"})
    with pytest.raises(ms.DataError, match="different tables"):
        ms.inspect(tmp_path / "a.zip")


def test_a_motus_file_on_a_share_gets_a_uri_with_no_host():
    assert read_only_uri(PureWindowsPath(r"\\lab\birds\a b.motus")) == "file:////lab/birds/a%20b.motus?mode=ro"
    assert read_only_uri(PureWindowsPath(r"C:\a#1.motus")) == "file:///C:/a%231.motus?mode=ro"
    assert read_only_uri(PurePosixPath("/a?.motus")) == "file:///a%3F.motus?mode=ro"


def nested(content, times):
    return reduce(lambda inner, _: gzip.compress(inner), range(times), content)


def stray_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "n", 1
    book.save(path)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(gzip.compress(b"1\n" * 2_000_000)), "unpacks past"),
        (lambda path: zipped(path, {"a.csv": "1\n" * 2_000_000}), "unpacks past"),
        (lambda path: zipped(path, {"xl/workbook.xml": " " * 4_000_000}), "unpacks past"),
        (lambda path: path.write_bytes(nested(CSV, 5)), "within archives"),
        (lambda path: path.write_text('<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>'), "declares entities"),
        (lambda path: path.write_text("<gpx>" + "<a>" * 200), "Levels of XML"),
        (lambda path: path.write_text("<gpx>" + " " * 1_000_000), "Bytes of XML"),
        (stray_cell, "Cells of a sheet"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, write, message):
    monkeypatch.setattr(files, "ALWAYS_UNPACKED", 1_000_000)
    monkeypatch.setattr(markup, "MAX_MARKUP_BYTES", 1_000_000)
    write(tmp_path / "data")
    with pytest.raises(ms.DataError, match=message):
        ms.read_tracks(tmp_path / "data")


def damaged(content, rng):
    junk = [b"", b"<", b">", b'"', b",", b"\n", b"\0", b"\xff", b"-", b"9999", b"nan", b"null", b"[", b"{}", b"*", b"$"]
    for at in rng.integers(len(content), size=rng.integers(1, 3)):
        content = content[:at] + junk[rng.integers(len(junk))] + content[at + rng.choice([0, 1, 1, 4, 30, 300]) :]
    return content


def samples():
    names = ["tracks.gpx", "tracks.kml", "folders.kml", "fields.kml", "lines.geojson", "move2.rds"]
    return [*(CONTENTS[name]() for name in names), nmea(FIXES[:24]).encode(), CEFAS[-700:].encode()]


def test_damaged_files_give_a_result_or_our_own_error(tmp_path):
    rng, results = np.random.default_rng(0), 0
    for content in samples() * 15:
        (tmp_path / "data").write_bytes(damaged(content, rng))
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                results += bool(ms.inspect(tmp_path / "data").kind)
        except ms.MovestateError:
            pass
    assert 10 < results < 110
