import shlex
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import results

import movestate as ms
from movestate.cli import main, parsing
from movestate.cli.folder import results_folder
from movestate.cli.options import Output

MAIN = [sys.executable, "-c", "from movestate.cli import main; main()"]
COUNTS = "fit counts.csv --stream count:poisson --states 1 --out out"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds gps.csv and counts.csv, and give all that it printed."""
    monkeypatch.chdir(tmp_path)
    results.fixes(["=a", "b"]).to_csv("gps.csv", index=False)
    results.counts().best.data.to_csv("counts.csv", index=False)

    def command(line, status=0):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(line))
        printed = "".join(capsys.readouterr())
        assert ended.value.code == status, printed
        return printed

    return command


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_the_demo_finds_the_simulated_states_and_may_replace_itself(run, tmp_path):
    folder = tmp_path / "movestate-demo"
    folder.mkdir()
    (folder / "report.html").write_text("mine")
    assert "already holds results" in run("demo", 1)
    (folder / "simulated_tracks.csv").touch()
    run("demo")
    joined = pd.read_csv(folder / "simulated_tracks.csv").merge(pd.read_csv(folder / "states.csv"), on=["id", "time"])
    assert len(joined) > 2000
    assert (joined["state"] == joined["true_state"]).mean() > 0.9
    assert pd.read_csv(folder / "comparison.csv")["n_states"].tolist() == [1, 2, 3, 4]
    assert ms.load(folder / "model.json").n_states == 3
    assert ms.load(folder / "model-4-states.json").n_states == 4


def test_fit_matches_the_library_and_decode_uses_the_models_interval(run, tmp_path):
    streams = "--stream 'step:gamma(mean=~heat)' --stream 'angle:vonmises(mean=0)'"
    run(f"fit gps.csv --out out --states 2 --interval 2h {streams} --initial free --seed 3 --geojson")
    model = ms.HMM({"step": ms.Gamma(mean="~heat"), "angle": ms.VonMises(mean=0)}, initial="free")
    fit = model.fit(ms.inspect("gps.csv", "2h").steps, seed=3)
    states = pd.read_csv("out/states.csv")
    np.testing.assert_allclose(states["p2_lower"], fit.decode(level=0.95)["p2_lower"], atol=1e-3)
    np.testing.assert_allclose(states[["step", "angle", "heat"]], fit.data[["step", "angle", "heat"]])
    assert set(states["id"]) == {"'=a", "b"}
    assert {"report.html", "parameters.csv", "states.geojson", "left_out.csv"} <= names(tmp_path / "out")
    assert "movestate fit gps.csv --out out --states 2" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "one every 2h" in run("decode out/model.json gps.csv --out again")
    pd.testing.assert_frame_equal(pd.read_csv("again/states.csv"), states)
    assert "would replace" in run("decode out/model.json gps.csv --out out --overwrite", 1)


def test_rows_without_times_join_by_their_number_and_keep_known_states(run):
    steps = ms.make_steps(results.fixes(["z", "a"]))[::-1]
    table = steps[["id", "step", "angle"]].assign(state=(3 - steps["truth"]).where(steps.index % 50 == 0))
    table.to_csv("steps.csv", index=False)
    run("fit steps.csv --out out --states 2 --known-states state")
    states = pd.read_csv("out/states.csv").sort_values("row")
    np.testing.assert_allclose(states[["step", "state_given"]], table[["step", "state"]])
    assert (states["state"].to_numpy() == 3 - steps["truth"]).mean() > 0.97


def test_track_writes_the_same_tables_with_either_walk(run, tmp_path):
    fixes = results.fixes(hours=40).assign(lc="3")
    fixes.to_csv("argos.csv", index=False)
    fixes[["id", "time"]][5::-2].assign(depth=[1, 2, 3]).to_csv("dives.csv", index=False)
    assert "movestate track" in run("fit argos.csv --model steps --out out", 1)
    assert "rough fixes" in run("inspect argos.csv")
    both = {"report.html", "track.csv", "parameters.csv", "track.geojson", "budget.csv", "bouts.csv", "distance.csv"}
    run("track argos.csv --out out --states 1 --max-sweeps 1000 --exclude b")
    assert names(tmp_path / "out") == both | {"fixes.csv", "posterior.nc"}
    assert len(pd.read_csv("out/track.csv")) == 40
    run("track argos.csv --out out --overwrite --names swim --at dives.csv --draws 2 --utilisation --also parquet")
    more = {"fixes.csv", "model.json", "draws.csv", "utilisation.csv", "utilisation.geojson", "track.parquet"}
    assert names(tmp_path / "out") == both | more
    track = pd.read_csv("out/track.csv")
    assert (track["depth"].tolist(), set(track["state_name"])) == ([3, 2, 1], {"swim"})
    np.testing.assert_allclose(track["lon"], fixes["lon"][1:6:2], atol=0.02)


def test_fit_takes_every_fix_where_steps_would_mislead(run, shared):
    fixes = pd.read_csv(whole := shared / "cases/denning.csv.gz").groupby("id").head(1200)
    fixes.to_csv("dens.csv", index=False)
    assert "--model continuous" in run(f"fit {shlex.quote(str(whole))} --out out --model steps", 1)
    printed = run("fit dens.csv --out out --names rest,roam --labels true_state")
    assert "The model is therefore the continuous walk" in printed
    states = pd.read_csv("out/states.csv", parse_dates=["time"])
    joined = states[["id", "time", "state"]].merge(
        fixes.assign(time=pd.to_datetime(fixes["time"], utc=True)), on=["id", "time"]
    )
    assert len(joined) == len(fixes.dropna())
    assert (joined["state"] == joined["true_state"]).mean() > 0.93
    rest = pd.read_csv("out/budget.csv").query("state_name == 'rest'")["share"]
    np.testing.assert_allclose(rest, (fixes["true_state"] == 1).groupby(fixes["id"]).mean(), atol=0.06)
    run("decode out/model.json dens.csv --out again")
    pd.testing.assert_frame_equal(pd.read_csv("again/states.csv"), pd.read_csv("out/states.csv"))


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("counts.csv --stream count:poisson --dwell 'negativebinomial(size=shared)'", "dwell=NegativeBinomial(size="),
        ("visits.csv --stream count:poisson --clock continuous", "time='continuous'"),
        ("gps.csv --landmark den=10,60 --move '1:2=~den_distance'", "transitions={(1, 2): '~den_distance'}"),
    ],
)
def test_other_processes_have_their_options(run, options, model):
    counts = pd.read_csv("counts.csv")[["count"]]
    hours = np.random.default_rng(0).exponential(size=len(counts)).cumsum()
    counts.assign(time=pd.Timestamp("2020") + pd.to_timedelta(hours, "h")).to_csv("visits.csv", index=False)
    run(f"fit {options} --states 2 --out out")
    assert model in repr(ms.load("out/model.json").model)
    assert pd.read_csv("out/bouts.csv")["state"].nunique() == 2


def test_fit_points_motus_data_to_track(run, shared):
    assert "Motus detections" in run(f"fit {shlex.quote(str(shared / 'data/motus.csv'))} --out out", 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit counts.csv", "--stream COLUMN:FAMILY"),
        ("fit counts.csv --stream count", "COLUMN:FAMILY"),
        ("fit counts.csv --stream count:fish", "no family 'fish'"),
        ("fit counts.csv --stream number:poisson", "no column 'number'"),
        ("fit counts.csv --stream 'count:poisson(rate=exit())'", "takes a number"),
        ("fit counts.csv --stream 'count:poisson(rate=~exit())'", "formula"),
        ("fit counts.csv --stream count:poisson --geojson", "longitude"),
        ("fit gps.csv --states 4-1", "--states takes"),
        ("fit gps.csv --states 0-2", "1 to 20"),
        ("fit gps.csv --forbid 1:3", "--states 3"),
        ("fit gps.csv --states 3 --names a,b", "2 names"),
        ("fit gps.csv --labels seen", "--labels names 'seen'"),
        ("fit gps.csv --model continuous --interval 1h", "--interval is for --model steps"),
        ("fit gps.csv --landmark den", "NAME=LON,LAT"),
        ("track gps.csv --model continuous --df 3", "--df is for --model switching"),
        ("fit gps.csv --interval soon", "not a usable duration"),
        ("fit gps.csv --transitions '~ depth'", "'depth'"),
        ("fit gps.csv --unit km", "COLUMN=UNIT"),
        ("fit gps.csv --exclude c", "'=a', 'b'"),
        ("decode counts.csv counts.csv", "not a movestate model"),
        ("track counts.csv", "No coordinates"),
        ("track gps.csv --antenna-range far", "kilometres"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(run, tmp_path, line, message):
    printed = run(f"{line} --out new/out", 1)
    assert sum(line.startswith("Error:") for line in printed.splitlines()) == 1
    assert message in printed.partition("Error:")[2]
    assert names(tmp_path) == {"gps.csv", "counts.csv"}


def test_earlier_results_are_replaced_only_on_request_and_by_a_run_that_succeeds(run, tmp_path):
    assert "must be a folder" in run("fit absent.csv --out gps.csv/out", 1)
    out = tmp_path / "out"
    out.mkdir()
    for name in ("states.csv", "model-4-states.json", "notes.txt"):
        (out / name).write_text("earlier")
    assert "--overwrite" in run("fit absent.csv --out out", 1)
    run("fit absent.csv --out out --overwrite", 1)
    assert [path.read_text() for path in out.iterdir()] == ["earlier"] * 3
    run(f"{COUNTS} --overwrite")
    tables = {f"{name}.csv" for name in ("states", "parameters", "comparison", "budget", "bouts")}
    assert names(out) == {"notes.txt", "report.html", "model.json", *tables}


def test_results_that_appear_during_the_work_are_kept(tmp_path):
    def race():
        with results_folder(Output(tmp_path), []) as draft:
            (draft / "states.csv").write_text("second")
            (tmp_path / "states.csv").write_text("first")

    with pytest.raises(ms.MovestateError, match="already holds"):
        race()
    assert sorted(path.read_text() for path in tmp_path.rglob("*.csv")) == ["first", "second"]


def test_a_locked_file_loses_neither_the_earlier_results_nor_the_new(tmp_path, monkeypatch):
    replace = type(tmp_path).replace

    def unless_locked(path, target):
        if path == tmp_path / "states.csv":
            raise PermissionError(13, "In use", str(path))
        return replace(path, target)

    def write(folder, text):
        for name in ("report.html", "states.csv", "bouts.csv"):
            (folder / name).write_text(text)

    write(tmp_path, "earlier")
    monkeypatch.setattr(type(tmp_path), "replace", unless_locked)
    with (
        pytest.raises(ms.MovestateError, match=r"states\.csv cannot be"),
        results_folder(Output(tmp_path, True), []) as draft,
    ):
        write(draft, "new")
    assert [path.read_text() for path in tmp_path.glob("*.*")] == ["earlier"] * 3
    assert [path.read_text() for path in tmp_path.glob("new-results-*/*")] == ["new"] * 3


def test_a_closed_pipe_loses_nothing(run, tmp_path):
    with subprocess.Popen([*MAIN, *shlex.split(COUNTS)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert "report.html" in names(tmp_path / "out")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_an_interruption_leaves_nothing(run, tmp_path, name):
    def listen():
        signal.signal(getattr(signal, name), signal.SIG_DFL)

    command = [*MAIN, "fit", "gps.csv", "--out", "out"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, preexec_fn=listen
    ) as process:
        assert any("Using" in line for line in process.stdout)
        process.send_signal(getattr(signal, name))
        assert process.stdout.read().endswith("Stopped. No results were written.\n")
    assert process.returncode == 128 + getattr(signal, name)
    assert names(tmp_path) == {"gps.csv", "counts.csv"}


def test_help_imports_nothing_slow():
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from movestate.cli import main; main()"
    printed = subprocess.run([sys.executable, "-c", script, "fit", "--help"], capture_output=True, text=True).stdout
    assert "--date-order" in printed
    assert not {"numpy", "pandas", "numba", "matplotlib", "rich"} & set(printed.splitlines()[-1].split())


def test_option_values_are_parsed():
    assert [parsing.sizes(text) for text in ("3", "1-3", "4, 2", "1:2,5")] == [[3], [1, 2, 3], [2, 4], [1, 2, 5]]
    assert parsing.moves(["1:3,3->1"]) == [(1, 3), (3, 1)]
    assert parsing.antenna_range("yagi-5=10, yagi-6=12") == {"yagi-5": 10, "yagi-6": 12}
    texts = [
        "a:b (m):Gamma(mean=~s(x, k=5) + x:`y,)`, sd='~z')",
        "turn:von-mises(mean=[pi, free])",
        "u,v:multivariatenormal",
    ]
    assert {stream: repr(family) for stream, family in parsing.streams(texts).items()} == {
        "a:b (m)": "Gamma(mean='~s(x, k=5) + x:`y,)`', sd='~z')",
        "turn": f"VonMises(mean=[{np.pi}, None])",
        ("u", "v"): "MultivariateNormal()",
    }
