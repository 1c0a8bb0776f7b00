"""Decoded states against observed behaviours."""

import numpy as np
import pandas as pd
import pytest

import movestate as ms
from movestate.results.validation import validate

NOON = pd.Timestamp("2024-06-01 12:00", tz="UTC")
SEEN = ["rest", "rest", "rest", "fly", "fly", "dive"]


def at(minutes):
    return NOON + pd.to_timedelta(minutes, unit="min")


@pytest.fixture
def decoded():
    """Two animals with the same times and opposite states, a row every ten minutes."""
    p2 = np.array([0.0, 0.25, 0.75, 1, 1, 1, 1, 0.75, 0.25, 0, 0, 0])
    keys = {"id": np.repeat(["7", "8"], 6), "time": at(np.tile(np.arange(6) * 10, 2))}
    return pd.DataFrame(keys | {"state": 1 + (p2 > 0.5), "p1": 1 - p2, "p2": p2})


def kinds(validation):
    return [finding.kind for finding in validation.findings()]


def test_the_scores_are_those_worked_by_hand(decoded):
    found = validate(decoded[:6], SEEN)
    assert found.confusion.to_dict("index") == {"dive": {1: 0, 2: 1}, "fly": {1: 0, 2: 2}, "rest": {1: 2, 2: 1}}
    assert (found.matching, found.n) == ({1: "rest", 2: "fly"}, 6)
    assert found.agreement == pytest.approx(4 / 6)
    assert found.balanced_accuracy == pytest.approx((0 + 1 + 2 / 3) / 3)
    assert found.calibration.to_numpy().tolist() == [[0.75, 0.5, 2], [1, 0.75, 4]]
    assert found.calibration_error == pytest.approx(0.25)
    assert found.brier_score == pytest.approx((2 * 0.25**2 + 2 * 0.75**2 + 2) / 6)
    assert kinds(found) == ["agreement", "overconfident", "matched_on_labels", "label_without_state"]


def test_true_probabilities_are_calibrated_and_several_states_can_be_one_label():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([0.5] * 3, 20_000)
    truth = (rng.random((len(chances), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    decoded = pd.DataFrame(chances, columns=["p1", "p2", "p3"]).assign(state=chances.argmax(axis=1) + 1)
    found = validate(decoded, np.array(["sit", "fly", "sit"])[truth])
    assert found.matching == {1: "sit", 2: "fly", 3: "sit"}
    assert found.calibration_error < 0.015
    assert "overconfident" not in kinds(found)


def test_names_and_a_given_matching_are_not_bent_to_the_labels(decoded):
    named = decoded[:6].assign(state_name=lambda d: d["state"].map({1: "Fly", 2: "Rest"}))
    for found in (validate(named, SEEN), validate(decoded[:6], SEEN, matching={1: "fly", 2: "rest"})):
        assert found.agreement == pytest.approx(1 / 6)
        assert "matched_on_labels" not in kinds(found)


def test_points_go_to_the_nearest_row_of_their_animal(decoded):
    points = pd.DataFrame({"id": [8, 7, 7, 7, 9, 7], "time": at([-4, 14, 16, 56, 0, 30]), "seen": list("abcdef")})
    found = validate(decoded.sample(frac=1, random_state=0), points)
    assert found.confusion.idxmax(axis=1).to_dict() == {"a": 2, "b": 1, "c": 2, "f": 2}
    assert "2 labels" in str(found.findings()[-1])
    assert validate(decoded, points, tolerance="1min").n == 1


def test_intervals_cover_rows_from_their_start_until_their_end(decoded):
    spans = {"id": [7, 7, 7, 8, 8], "start": at([0, 20, 25, 0, 15]), "end": at([20, 45, 35, 25, 99])}
    found = validate(decoded, spans | {"behaviour": ["rest", "fly", "fly", "fly", "rest"], "observer": "x"})
    assert found.confusion.to_dict("index") == {"fly": {1: 0, 2: 5}, "rest": {1: 5, 2: 0}}
    assert kinds(found)[-1] == "labels_conflict"


def test_labels_as_people_save_them_give_the_same_result(decoded):
    clean = validate(decoded, decoded[:6][["id", "time"]].assign(label=SEEN))
    saved = {
        "animal_id": 7.0,
        "timestamp": [f"2024-06-01 14:{minute}0:00" for minute in (5, 4, 3, 2, 1, 0, 0)],
        "Behaviour": [f"{label} " for label in SEEN[::-1]] + [""],
    }
    pd.testing.assert_frame_equal(validate(decoded, saved, timezone="Europe/Oslo").confusion, clean.confusion)
    with pytest.raises(ms.DataError, match="timezone"):
        validate(decoded, saved)


def test_a_series_is_aligned_by_its_index(decoded):
    assert validate(decoded, pd.Series(["b", "a", None], [3, 0, 1])).matching == {1: "a", 2: "b"}


def test_times_may_be_numbers(decoded):
    found = validate(decoded[:6].assign(time=range(6)), {"start": [0, 2], "end": [2, 6], "label": [5, 3]})
    assert (found.matching, found.agreement) == ({1: 5, 2: 3}, 1)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (SEEN, "each of the 12 rows"),
        ("video", "no column 'video'"),
        ([None] * 12, "No label falls"),
        (pd.Series(["a"], [99]), "index"),
        ({"time": at([0]), "label": "a"}, "several animals"),
        ({"id": "x", "time": at([0]), "label": "a"}, "labels are of animals 'x'"),
        ({"id": 7, "time": at([0]), "one": "a", "two": "b"}, "column="),
        ({"id": [7], "label": "a"}, "need a `time`"),
        ({"id": 7, "start": at([9]), "end": at([0]), "label": "a"}, "ends first"),
    ],
)
def test_labels_that_cannot_be_joined_are_refused(decoded, labels, message):
    with pytest.raises(ms.DataError, match=message):
        validate(decoded, labels)


def test_labels_stay_text_in_a_notebook(decoded):
    assert "<b>" not in validate(decoded, ["<b>"] * 11 + ["<b>x"])._repr_html_()
