"""New data in another unit are refused, and new animals that merely behave differently are not."""

import json

import numpy as np
import pandas as pd
import pytest
from hmm_data import MOVEMENT, track
from odd_data import series, share_right

import movestate as ms


def without_extents(fit, path):
    """The model as format 1 saved it, with no record of what it had seen."""
    fit.save(path)
    saved = json.loads(path.read_text())
    for stream in saved["streams"]:
        stream["learnt"] = {k: v for k, v in stream["learnt"].items() if k not in ("extents", "points", "keep_wild")}
    path.write_text(json.dumps(saved | {"format_version": 1}))
    return ms.load(path)


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("family", [ms.Gamma, ms.Normal, ms.LogNormal, ms.Exponential, ms.StudentT])
def test_metres_against_kilometres(family, is_old, tmp_path):
    fit, new = ms.HMM({"y": family()}).fit(series(family)), series(family, 1, 300)
    fit = without_extents(fit, tmp_path / "model.json") if is_old else fit
    with pytest.raises(ms.DataError, match="kilometres where the model has metres: multiply it by 1000"):
        fit.decode(new.assign(y=new["y"] / 1000))
    with pytest.raises(ms.DataError, match="metres where the model has kilometres: divide it by 1000"):
        fit.score(new.assign(y=new["y"] * 1000))
    for state in (1, 2):
        assert share_right(fit, new[new["truth"] == state], new[new["truth"] == state]) > 0.97
    with pytest.warns(ms.MovestateWarning, match="1 wild value"):
        fit.decode(new.assign(y=new["y"].mask(new.index == 7, 99999)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y * 3.28084, "feet where the model has metres"),
        (lambda y: y / 60, "multiply it by 60"),
        (lambda y: y + 273.15, "If it is in another unit"),
        (lambda y: -y, "If it is in another unit"),
    ],
)
def test_other_units(change, message):
    with pytest.raises(ms.DataError, match=message):
        ms.HMM({"y": ms.Normal()}).fit(series()).decode({"y": change(series(seed=1)["y"])})


def test_one_column_of_several_and_counts():
    table = series().assign(z=series(ms.StudentT)["y"], n=series(ms.Poisson)["y"])
    fit = ms.HMM({("y", "z"): ms.MultivariateNormal(), "n": ms.Poisson()}).fit(table)
    for column, factor in [("z", 1e-3), ("n", 60)]:
        with pytest.raises(ms.DataError, match=f"Column '{column}' lies mostly"):
            fit.decode(table.assign(**{column: table[column] * factor}))


@pytest.mark.parametrize("factor", [0.2, 0.5, 2])
def test_a_slower_or_faster_animal_and_single_rows_are_decoded(factor):
    fit, new = ms.HMM(MOVEMENT).fit(track()), track(seed=1)
    assert len(fit.decode(new.assign(step=new["step"] * factor))) == 600
    assert fit.decode(new.nsmallest(1, "step"))["state"].tolist() == [1]
    assert fit.decode(new.nlargest(1, "step"))["state"].tolist() == [2]


def test_planar_tracks_given_to_a_model_of_lon_lat(shared, recwarn):
    metres = ms.make_steps(ms.read_tracks(shared / "data" / "elk.csv"))[["id", "step", "angle"]].assign(x=0, y=0)
    kilometres = metres.assign(step=metres["step"] / 1000)
    fit = ms.HMM(MOVEMENT).fit(kilometres.rename(columns={"x": "lon", "y": "lat"}))
    recwarn.clear()
    assert np.array_equal(fit.decode(kilometres)["state"], fit.decode()["state"])
    assert not recwarn.list
    for _, animal in metres.groupby("id"):
        with pytest.raises(ms.DataError, match="divide it by 1000"):
            fit.decode(animal)
        with pytest.raises(ms.DataError, match="multiply it by 1000"):
            fit.decode(animal.assign(step=animal["step"] / 1e6))


def test_a_file_of_format_1(request):
    model = ms.load(request.path.parents[1] / "hmm" / "saved" / "version_1.json")
    rows = {"id": "a", "x": np.linspace(-1, 1, 200), "time": pd.date_range("2024", periods=200, freq="h", tz="UTC")}
    table = model.simulate(pd.DataFrame(rows).assign(habitat=model.typical["habitat"]), seed=0)
    assert len(model.decode(table)) == 200
    with pytest.raises(ms.DataError, match="multiply it by 1000"):
        model.decode(table.assign(step=table["step"] / 1000))
