import gzip
import warnings
import zipfile

import geopandas
import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import movestate as ms
from movestate.tracks import read_table, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
TEXT = """id,time,lon,lat,warmth
007,2021-03-12 23:00:00,-10.5,50.25,1.5
007,2021-03-13 00:00:00,-10.51,50.26,
7,2021-03-13 13:00:00,-10.6,50.3,2
Zoë,2021-03-13 14:00:00,-10.7,50.4,3
"""
TIMES = pd.to_datetime(["2021-03-12 23:00", "2021-03-13 00:00", "2021-03-13 13:00", "2021-03-13 14:00"], utc=True)
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "007", "7", "Zoë"],
        "time": TIMES.as_unit("us"),
        "lon": [-10.5, -10.51, -10.6, -10.7],
        "lat": [50.25, 50.26, 50.3, 50.4],
        "warmth": [1.5, np.nan, 2, 3],
    }
)
NAIVE = EXPECTED.assign(time=TIMES.tz_localize(None))


@pytest.fixture
def file(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def renamed(header):
    return TEXT.replace("id,time,lon,lat", header)


SAVED = {
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "utf-16 tabs": TEXT.replace(",", "\t").encode("utf-16"),
    "windows": TEXT.replace("\n", "\r\n"),
    "mark and bare CR": TEXT.replace("\n", "\r").encode("utf-8-sig"),
    "titles and blanks": "Report,,,,\n# Exported: today\n\n" + TEXT.replace("\n7", "\n\n  \n7") + ",,,,\n",
    "spaces": TEXT.replace(",", ", "),
    "minus sign": TEXT.replace(",-", ",−"),
    "short row": TEXT.replace("26,", "26"),
    "NA": TEXT.replace("26,", "26,#DIV/0!"),
    "joined files": TEXT.replace("\n7", "\nid,time,lon,lat,warmth\n7"),
    "movebank": renamed("individual-local-identifier,timestamp,location-long,location-lat"),
    "movebank from R": renamed("individual.local.identifier,timestamp,location.long,location.lat"),
    "vectronic": renamed("IDCOLLAR,AcquisitionTime,Longitude [°],Latitude [°]"),
    "unknown time name": renamed("id,Zeitpunkt,lon,lat"),
    "hemispheres": TEXT.replace("-10.5,", "10°30'W,"),
    **{
        pattern: EXPECTED.to_csv(index=False, date_format=pattern)
        for pattern in ("%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%H:%M:%S %d-%b-%Y", "%d.%m.%Y %H:%M", "%Y%m%d%H%M%S")
    },
    "hemisphere column": renamed("id,time,E/W,lon,lat").replace(",-", ",W,"),
    "day of the year": EXPECTED.assign(Year=21, Julianday=TIMES.day_of_year, Hour=TIMES.hour, Min=0)
    .drop(columns="time")
    .to_csv(index=False),
    "offsets": EXPECTED.assign(time=TIMES.tz_convert("Asia/Kolkata")).to_csv(index=False),
    "epoch": EXPECTED.assign(time=TIMES.as_unit("ms").asi8).to_csv(index=False),
    "serial": EXPECTED.assign(time=(TIMES.as_unit("s").asi8 / 86400 + 25569).round(9)).to_csv(index=False),
    "two columns": renamed("id,Date,Time,lon,lat").replace(" ", ","),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_reads_the_same(file, name):
    assert_frame_equal(ms.read_tracks(file(SAVED[name]))[list(EXPECTED)], EXPECTED)


def test_containers_and_frames(file, tmp_path):
    NAIVE.to_excel(tmp_path / "a.xlsx", index=False)
    EXPECTED.to_parquet(tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("export/a.csv", TEXT)
    points = geopandas.points_from_xy(EXPECTED.lon, EXPECTED.lat, crs=4326).to_crs(3857)
    frames = [polars.from_pandas(NAIVE), geopandas.GeoDataFrame(NAIVE.drop(columns=["lon", "lat"]), geometry=points)]
    for source in [file(gzip.compress(TEXT.encode()), "a.csv.gz"), *tmp_path.glob("a.*"), *frames]:
        assert_frame_equal(ms.read_tracks(source)[list(EXPECTED)], EXPECTED)


@pytest.mark.parametrize(
    ("text", "column", "value"),
    [
        ("time,lon,lat\n25-Dec-94 10:00,1,2", "time", pd.Timestamp("1994-12-25 10:00Z")),
        ("lon,lat\n10°30'36''W,2", "lon", pytest.approx(-10.51)),
        ("lon,lat,smaj,smin,eor\n1,2,3000,1000,135", "xy_correlation", pytest.approx(-0.8)),
        ("lon,lat,import-marked-outlier,manually-marked-valid\n1,2,true,true", "lon", 1),
    ],
)
def test_single_values(file, text, column, value):
    assert ms.read_tracks(file(text))[column][0] == value


def test_animals_in_one_place_at_one_time_are_no_copies(file):
    body = "time,lon,lat\n2021-03-13 10:00,1,2\n"
    assert ms.read_tracks([file(body, "ewe.csv"), file(body, "lamb.csv")]).id.tolist() == ["ewe", "lamb"]


def test_a_long_file_is_tidied_throughout(file):
    table = read_table(file("id,n\n" + "a,1\n" * 60_000 + " a , 2 \nb\n" + "a,1\n" * 60_000))
    assert (table.id.value_counts().to_dict(), table.n.sum()) == ({"a": 120_001, "b": 1}, 120_002)
    assert table.n.isna().idxmax() == 60_001


LONG = pd.DataFrame(
    {
        "id": "007",
        "time": pd.date_range("2021", periods=400, freq="h", tz="UTC", unit="us"),
        "lon": np.arange(400) / 8,
        "lat": 50.5,
        "depth": np.r_[np.ones(399), 2.5],
        "note": ["calm"] * 399 + ["Zoë\nleft"],
    }
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("rows", "units"), [(399, ""), (400, ""), (399, ",,deg,deg,m,\n")])
def test_long_files_read_like_short_ones(file, encoding, rows, units):
    expected = LONG[-rows:] if rows == 400 else LONG[:rows]
    text = expected.to_csv(index=False, date_format="%Y-%m-%d %H:%M:%S", float_format="%g", lineterminator="\n")
    text = "Relevé\n\n" + text.replace("\n", "\n" + units, 1)
    named = {"encoding": encoding} if encoding == "cp1252" else {}
    assert_frame_equal(ms.read_tracks(file(text.encode(encoding)), **named), expected, check_dtype=False)


def test_an_encoding_is_never_guessed(file):
    path = file(TEXT.replace("Zoë", "Řeka").encode("cp1250"), "czech.csv")
    with pytest.raises(ms.DataError, match=r"czech\.csv.*--encoding"):
        ms.read_tracks(path)
    with pytest.raises(ms.DataError, match="unknown encoding"):
        ms.read_tracks(path, encoding="czech")
    assert ms.read_tracks(path, encoding="cp1250").id.iloc[-1] == "Řeka"


def test_quoted_line_breaks_hold_across_a_large_file(file):
    note = "1,x\n" * 50 + "2,y"
    table = read_table(file("n,note\n" + f'7,"{note}"\n' * 12_000))
    assert (len(table), set(table.n), set(table.note)) == (12_000, {7}, {note})


@pytest.mark.parametrize(
    ("clocks", "last"), [("0.25 0.5625", "13:30:00"), ("6 13.5", "13:30:00"), ("60000 133005", "13:30:05")]
)
def test_a_number_beside_repeated_dates_is_the_clock(file, clocks, last):
    tracks = ms.read_tracks(file("Date,Time,lon,lat\n" + "".join(f"2021-03-13,{c},1,2\n" for c in clocks.split())))
    assert tracks.time.dt.strftime("%T").tolist() == ["06:00:00", last]


@pytest.mark.parametrize(
    ("text", "alert"),
    [
        ("id,lon,lat\n,1,2\n,1,3", "'id' is blank"),
        ("site,n\n" + "a,1\n" * 3 + "b,2\n" * 3, "--id site"),
        ("manually-marked-outlier,lon,lat\n,1,2\n,1,2\ntrue,5,2", "1 row stayed empty: marked as an outlier"),
        ("x,y\n500100,6000000\n500200,6000000\n0,0", "1 row stayed empty: no position"),
    ],
)
def test_doubts_are_pointed_out(file, text, alert):
    assert alert in " ".join(ms.inspect(file(text)).alerts)


def test_series_on_the_same_dates_are_not_mingled(file):
    path = file("site,date,n\na,2021-01,1\na,2021-02,2\nb,2021-01,3\nb,2021-02,4")
    with pytest.raises(ms.DataError, match="--id"):
        ms.inspect(path)
    assert ms.inspect(path, id="site").steps.n.tolist() == [1, 2, 3, 4]


def test_ages_are_no_argos_classes_and_tags_are_no_floats(file):
    tracks = ms.read_tracks(file("tag,class,lon,lat\n12.0,A,1,2\n12.0,A,1,2\n30.0,J,1,2"))
    assert (tracks.id.tolist(), "x_scale" in tracks) == (["12", "12", "30"], False)


def test_files_and_titles_name_animals(file):
    body = "lat,lon\n50,10\n51,11\n"
    tracks = ms.read_tracks([file(body, "fox.csv"), file("Product ID: 0042,\n" + body)])
    assert tracks[["id", "lon"]].to_numpy().tolist() == [["0042", 10], ["0042", 11], ["fox", 10], ["fox", 11]]


@pytest.mark.parametrize(
    ("text", "message", "options", "column", "value"),
    [
        ("time,lon,lat\n03/04/2021 10:00,1,2", "--date-order dmy", {"date_order": "dmy"}, "time", "2021-04-03 10"),
        ("x,y\n10.1,50.1\n10.2,50.2", "--crs planar", {"crs": "EPSG:4326"}, "lon", "10.1"),
        ("x,y\n10.1,50.1\n999,999\n10.2,50.2", "--crs planar", {"crs": "planar"}, "x", "10.1"),
        ("lon,lat\n400100,5000100\n400200,5000200", "--crs", {"crs": "planar"}, "x", "400100"),
        ("datetimePST,lon,lat\n2021-07-01 10:00,1,2", "--timezone", {"timezone": "UTC-8"}, "time", "2021-07-01 18"),
        ("local time,lon,lat\n2021-07-01 10:00,1,2", "--timezone", {"timezone": "UTC+2"}, "time", "2021-07-01 08"),
        ("t,lon,lat\n1,1,2\n2,1,2\n9,1,2", "--time-format", {"time_format": "hours"}, "time", "1970-01-01 01"),
        ('lon,lat\n"1,234","2,345"', "--decimal", {"decimal": ","}, "lon", "1.234"),
        ("time (EST),lon,lat\n2021-07-01 10:00,1,2", "--timezone", {"timezone": "UTC-5"}, "time", "2021-07-01 15"),
        ("time,lon,lat\n2021-07-01 10:00 CEST,1,2", "--timezone", {"timezone": "Europe/Oslo"}, "time", "2021-07-01 08"),
        ("time,tz,lon,lat\n2021-07-01 10:00,MST,1,2", "--timezone", {"timezone": "UTC-7"}, "time", "2021-07-01 17"),
        (
            "date,at,lon,lat\n" + "2021-07-01,2021-07-01 10:00,1,2\n" * 2,
            "--time",
            {"time": "at"},
            "time",
            "2021-07-01 10",
        ),
        ("id,geometry\na,POINT (10.1 50.1)\na,POINT (10.2 50.2)", "--crs", {"crs": 4326}, "lat", "50.1"),
        ('"","id","geometry"\n"1","a",c(10.1, 50.1)\n"2","a",c(10.2, 50.2)', "--crs", {"crs": 4326}, "lon", "10.1"),
        ("time,lon,lat\n36000.5,1,2\n36001,1,2", "--time-format", {"time_format": "excel"}, "time", "1998-07-24 12"),
        ("lon;lat;n\n1;2;1.250\n1;2;3", "--decimal", {"decimal": ","}, "n", "1250"),
        ("who,lon,lat\n" + "a,1,2\na,1.01,2\n" * 4 + "b,5,6\nb,5.01,6\n" * 4, "--id who", {"id": "who"}, "id", "a"),
        ("who,lon,lat\n" + "a,1,2\nb,5,6\n" * 5, "--id who", {"id": "who"}, "id", "a"),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(file, text, message, options, column, value):
    with pytest.raises(ms.DataError, match=message):
        ms.read_tracks(file(text))
    assert str(ms.read_tracks(file(text), **options)[column][0]).startswith(value)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("day", ["2021-10-30 22:00", "2021-03-27 22:00"])
def test_clock_changes(day, direction):
    times = pd.date_range(day, periods=12, freq="30min", tz="UTC")
    table = pd.DataFrame({"time": times.tz_convert("Europe/Oslo").tz_localize(None), "lon": range(12), "lat": 1})
    tracks = ms.read_tracks(table[::direction], timezone="Europe/Oslo")
    assert (tracks.time.tolist(), tracks.lon.tolist()) == (times.tolist(), list(range(12)))


def test_hidden_and_undeployed_rows_are_counted(file):
    path = file("visible,id,time,lon,lat\nTRUE,a,2021-01-01,1,2\nFALSE,a,2021-01-02,1,2\nTRUE,,2021-01-03,1,2")
    with pytest.warns(ms.MovestateWarning, match="1 row: no animal.*1 row: marked as not visible"):
        assert len(ms.read_tracks(path)) == 1


@pytest.mark.parametrize("text", ["n\n1\n\n3\n\n\n", "n\r\n1\r\nNA\r\n3", 'A title\n\nn\n1\n""\n3', "n\n1,0\n-\n3,0"])
def test_a_blank_in_a_series_is_a_missing_observation(file, text):
    assert_allclose(read_table(file(text))["n"], [1, np.nan, 3])


def test_a_series_is_sorted_by_its_keys(file):
    found = ms.inspect(file("Animal,Date,n\nb,2021-01-01,3\na,2021-01-02,2\na,2021-01-01,1"))
    assert (found.kind, list(found.steps), found.steps.n.tolist()) == ("series", ["id", "time", "n"], [1, 2, 3])
    assert "Columns to model: 'n'" in str(found)


def test_errors_are_chosen_row_by_row(file, tmp_path):
    rows = ["GPS,,,", "G,,,", "3,,,", "b,,,", "Z,,,", ",,,", "Q,,,", "A,2000,1000,90", "A,2000,0,9", "A,3000,1000,45"]
    text = "".join(f"2021-01-{day + 10},1,2,{row}\n" for day, row in enumerate(rows))
    with pytest.warns(ms.MovestateWarning, match="class Z.*'blank', 'Q'"):
        tracks = ms.read_tracks(file("date,lon,lat,lc,smaj,smin,eor\n" + text))
    assert "".join(tracks.argos_class) == "GG3BBBAAA"
    assert tracks.error_model.tolist() == ["gps"] * 2 + ["class"] * 4 + ["ellipse", "class", "ellipse"]
    assert_allclose(tracks.x_scale, [0.025, 0.025, 0.25, 11.055, 11.055, 11.055, 2**0.5, 5.975, 2.5**0.5])
    assert_allclose(tracks.y_scale[6], 0.5**0.5)
    assert_allclose(tracks.xy_correlation, [0] * 8 + [0.8], atol=1e-12)
    write_csv(tracks, tmp_path / "again.csv")
    assert_frame_equal(ms.read_tracks(tmp_path / "again.csv"), tracks, check_dtype=False)
    assert "x_scale" not in ms.read_tracks(file("lon,lat,quality\n1,2,3\n1,2,2"))


def test_argos_fixes_among_gps_fixes_make_no_steps():
    sensors = ["gps", "gps", "argos-doppler-shift", "gps", "gps"]
    table = pd.DataFrame({"sensor-type": sensors, "argos:lc": [None, None, "1", None, None], "lat": 50})
    found = ms.inspect(table.assign(timestamp=pd.date_range("2021", periods=5), lon=np.arange(5) / 10))
    assert (found.kind, found.left_out.row.tolist(), found.steps.step.count()) == ("gps", [3], 2)


def test_movebank_times_stay_utc_and_lookalike_names_are_pointed_out(file):
    path = file(SAVED["movebank"].replace("\n7", "\nZOË"))
    with pytest.warns(ms.MovestateWarning, match="not applied.*'ZOË', 'Zoë'"):
        assert ms.read_tracks(path, timezone="Europe/Oslo").time.tolist() == TIMES.tolist()


def test_text_stays_text(tmp_path):
    names = ["=1+1", "@a", "-b", "-1", "<script>"]
    write_csv(pd.DataFrame({"=id": names, "time": TIMES[0], "n": -1}), tmp_path / "out.csv")
    saved = pd.read_csv(tmp_path / "out.csv")
    assert saved["'=id"].tolist() == ["'=1+1", "'@a", "'-b", "-1", "<script>"]
    assert (saved.time[0], saved.n[0]) == ("2021-03-12T23:00:00Z", -1)
    assert "<script>" not in ms.inspect(EXPECTED.replace("Zoë", "<script>"))._repr_html_()


def test_damaged_tables_give_a_result_or_our_own_error(file):
    rng = np.random.default_rng(1)
    junk = ["", ",", '"', "\n", "\r", "\0", "NA", "inf", "1e999", "-", "é", ";", "99", ":", " ", "time", "lc", "x"]
    texts = [text for text in SAVED.values() if isinstance(text, str)] + ["n\n1\n2\n3\n", "x,y,lc\n900,1,A\n800,2,3\n"]
    results = 0
    for _ in range(250):
        text = texts[rng.integers(len(texts))]
        for at in rng.integers(len(text), size=rng.integers(1, 4)):
            text = text[:at] + junk[rng.integers(len(junk))] + text[at + rng.choice([0, 1, 3, 20, 200]) :]
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                results += bool(str(ms.inspect(file(text))))
        except ms.MovestateError:
            pass
    assert 50 < results < 250


@pytest.mark.parametrize(
    ("name", "kind", "n"),
    [
        ("argos_elephant_seals", "argos", 709),
        ("argos_wc_dateline_bearded_seal", "argos", 2442),
        ("argos_wc_ellipse_harbor_seal", "argos", 3064),
        ("walk_simulated", "argos", 602),
        ("catlog", "gps", 50),
        ("haggis", "gps", 1200),
    ],
)
def test_real_files_are_recognised(shared, name, kind, n):
    found = ms.inspect(shared / f"data/{name}.csv")
    assert (found.kind, len(found.tracks), len(found.left_out)) == (kind, n, 0)


@pytest.mark.parametrize("written", [lambda day: f"2020-01-{day:02}", str])
def test_a_series_moves_through_missed_times_and_breaks_at_long_gaps(file, written):
    days = [1, 2, 3, 6, 7, 8, 25, 26]
    steps = ms.inspect(file("id,time,n\n" + "".join(f"a,{written(day)},{day}\n" for day in days))).steps
    assert steps["n"].fillna(0).tolist() == [1, 2, 3, 0, 0, 6, 7, 8, 25, 26]
    assert steps["segment"].tolist() == [1] * 8 + [2] * 2
    assert steps["time"].diff()[:8].nunique() == 1
    assert set(steps["id"]) == {"a"}


def test_dropping_the_other_columns_changes_no_fix(shared):
    path = shared / "data/movebank_oystercatchers.csv.gz"
    whole, lean = ms.read_tracks(path), ms.read_tracks(path, other_columns=False)
    assert len(lean.columns) <= 5 < len(whole.columns)
    assert_frame_equal(lean, whole[lean.columns])


def test_a_table_that_is_written_in_blocks_has_one_header_and_keeps_its_order(tmp_path):
    table = pd.DataFrame({"n": np.arange(25_000)})
    write_csv(table, tmp_path / "long.csv")
    assert_frame_equal(pd.read_csv(tmp_path / "long.csv"), table)
