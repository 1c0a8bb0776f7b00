"""The behaviours under other choices."""

import numpy as np
import pandas as pd
import pytest
from hmm_data import COUNTS, MOVEMENT, counts, track

import movestate as ms
from movestate.hmm.selection.robustness import doubled_steps

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")


def steps_of(places):
    moves = np.diff(places, append=np.nan)
    return np.abs(moves), np.angle(moves / np.r_[np.nan, moves[:-1]])


@pytest.mark.parametrize("seed", range(3))
@np.errstate(invalid="ignore")
def test_doubled_steps_are_those_of_every_second_fix(seed):
    tracks = np.random.default_rng(seed).normal(size=(2, 12, 2)).cumsum(axis=1) @ [1, 1j]
    step, angle = np.hstack([steps_of(places) for places in tracks])
    found = np.array(doubled_steps(step, angle, np.repeat([0, 1], 12)))
    np.testing.assert_allclose(found[:, ::2], np.hstack([steps_of(places[::2]) for places in tracks]))


def test_a_step_of_no_length_loses_no_doubled_step():
    assert doubled_steps(np.array([3.0, 0.0]), np.full(2, np.nan), np.zeros(2, int))[0][0] == 3


def test_each_row_is_what_that_choice_gives():
    data = counts(300).assign(id=np.repeat(list("abc"), 100), time=np.arange(300)).sample(frac=1, random_state=0)
    choice = ms.compare_states(ms.HMM(COUNTS), data, [1, 2])
    table, ours = choice.robustness().set_index("detail"), choice.best.decode()
    others = {
        "recommended": ours,
        "count as NegativeBinomial": ms.HMM({"count": ms.NegativeBinomial()}).fit(data).decode(),
        "twice the interval": ms.HMM(COUNTS).fit(data[data["time"] % 2 == 0]).decode(),
        "without b": ms.HMM(COUNTS).fit(data[data["id"] != "b"]).decode(),
    }
    for detail, theirs in others.items():
        expected = [np.mean(theirs["state"] == ours["state"][theirs.index]), theirs["p1"].mean(), theirs["p2"].mean()]
        assert table.loc[detail, ["agreement", "share1", "share2"]].tolist() == pytest.approx(expected, abs=1e-3)
    assert table.loc["plain 1-state fit", "agreement"] == pytest.approx(ours["state"].value_counts(True).max())
    assert table.loc["plain 3-state fit", "agreement"] > 0.9
    assert table["change"].tolist().count("animal") == 3


def test_formulas_carry_over_and_a_change_that_cannot_be_made_says_why():
    data = track(300).assign(heat=np.arange(300) % 7)
    model = ms.HMM({"step": ms.Gamma(mean="~ heat"), "angle": ms.VonMises(concentration="~ heat")})
    table = ms.compare_states(model, data, [2]).robustness().set_index("detail")
    assert table.loc["step as LogNormal", "agreement"] > 0.85
    assert table.loc["twice the interval", "agreement"] > 0.7
    assert pd.isna(table.loc["angle as WrappedCauchy", "agreement"])
    assert "concentration" in table.loc["angle as WrappedCauchy", "note"]
    alone = ms.compare_states(ms.HMM({"step": MOVEMENT["step"]}), data[["step"]], [2]).robustness()
    assert "need both" in alone["note"].iloc[-1]
