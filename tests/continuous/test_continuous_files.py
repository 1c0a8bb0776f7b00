"""The walk on the shared files, judged by what it was not shown."""

import numpy as np
import pandas as pd
import pytest

import movestate as ms

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|No position):movestate.MovestateWarning")


def test_a_denning_animals_rest_is_not_lost(shared):
    path = shared / "cases/denning.csv.gz"
    fit, rows = ms.ContinuousWalk().fit(ms.read_tracks(path), starts=1), pd.read_csv(path)
    assert fit.decode(level=None).eval("state == true_state").mean() > 0.95
    rest = fit.time_budget("id", draws=24).query("state == 1")["share"].to_numpy()
    assert rest == pytest.approx((rows["true_state"] == 1).groupby(rows["id"]).mean().to_numpy(), abs=0.02)


def test_jitter_is_error_and_not_a_state(shared):
    fit = ms.ContinuousWalk().fit(ms.read_tracks(shared / "cases/jitter.csv.gz"), starts=1)
    assert fit.decode(level=None).eval("state == true_state").mean() > 0.98
    assert fit.parameters().set_index("parameter").loc["error_scale", "estimate"] == pytest.approx(0.015, rel=0.03)


def test_a_gannets_states_agree_with_video(shared):
    table = ms.ContinuousWalk().fit(ms.read_tracks(shared / "data/gannet_video.csv")).decode(level=None)
    seen = table.dropna(subset="video")
    assert np.mean((seen["state"] == 1) == (seen["video"] == "sitting")) > 0.95


def test_argos_alone_comes_near_gps(shared):
    fixes = ms.read_tracks(shared / "data/argos_wc_ellipse_harbor_seal.csv")
    gps = fixes[fixes["error_model"] == "gps"]
    track = ms.ContinuousWalk().fit(fixes.drop(gps.index), starts=2).track(at=gps[["id", "time"]], draws=200)
    km = 111.2 * np.hypot((track["lon"] - gps["lon"]) * np.cos(np.radians(gps["lat"])), track["lat"] - gps["lat"])
    assert km.median() < 0.7
    assert km.quantile(0.9) < 4.19
