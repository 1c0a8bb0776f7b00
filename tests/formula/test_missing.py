"""Missing-value codes, gaps and lags in the table of covariates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from movestate.common.ties import missing_codes
from movestate.formula import Design, Formula, covariate_table

nan = np.nan


@pytest.mark.parametrize("count", [1, 60, 1500])
@pytest.mark.parametrize("code", [-999, 999, 9999, -9999, -99.9, -32768, 65535, -3.4e38, 9.97e36, -888])
def test_a_code_is_found_however_common(code, count):
    values = np.r_[np.random.default_rng(count).normal(15, 3, 1000).round(1), np.full(count, code)]
    assert missing_codes(values).tolist() == [code]


def test_codes_are_found_together_in_single_precision_and_among_large_values():
    rng = np.random.default_rng(0)
    assert len(missing_codes(np.r_[rng.random(99), -999.9, 999, 9999].astype(np.float32).astype(float))) == 3
    assert missing_codes(np.r_[rng.integers(0, 3000, 999), [-999] * 5]).tolist() == [-999]
    assert missing_codes(np.r_[rng.uniform(0, 30_000, 999).round(), [9999] * 60]).tolist() == [9999]
    assert missing_codes(np.r_[rng.random(99), [-1234] * 3]).tolist() == [-1234]
    assert missing_codes(np.r_[rng.integers(0, 2, 99), -99]).tolist() == [-99]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.standard_cauchy(n).round(1),
        lambda rng, n: rng.lognormal(3, 2, n).round(),
        lambda rng, n: rng.pareto(1, n).round(),
        lambda rng, n: rng.integers(0, 1000, n),
        lambda rng, n: np.minimum(rng.normal(80, 15, n).round(), 99),
        lambda rng, n: rng.normal(40, 1, n) * (rng.random(n) < 0.5),
        lambda rng, n: rng.choice([0, 999], n),
        lambda rng, n: np.repeat(rng.lognormal(0, 1, n // 10), 10),
    ],
)
def test_clean_covariates_have_no_code(draw):
    rng = np.random.default_rng(0)
    assert not any(len(missing_codes(1.0 * draw(rng, n))) for n in rng.integers(50, 2000, 125))


def test_labels_are_never_codes():
    frame = pd.DataFrame({"site": [1, 2, 3, 4, 5, 6, 9999]})
    assert covariate_table(frame, [Formula("~ C(site)")]).site.count() == 7
    assert covariate_table(frame, [Formula("~ site")]).site.max() == 6


def test_only_short_gaps_are_filled_and_only_within_a_segment():
    x = np.arange(200.0)
    x[[0, 10, 11, *range(50, 70), 100]] = nan
    filled = covariate_table(pd.DataFrame({"x": x, "segment": np.arange(200) // 100}), ["x"]).x
    assert_array_equal(filled[[0, 10, 11, 52, 53, 69, 100]], [1, 9, 9, 49, nan, nan, 101])


def test_a_trait_holds_throughout_and_a_restless_covariate_is_not_carried():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.repeat(["a", "b"], 100), "x": rng.normal(size=200), "sex": None})
    frame.loc[[5, 150], "sex"] = ["f", "m"]
    frame.loc[::5, "x"] = nan
    table = covariate_table(frame, ["sex", "x"])
    assert table.sex.tolist() == ["f"] * 100 + ["m"] * 100
    assert table.x.count() == 160


def test_a_lag_stops_at_animals_segments_and_missing_rows():
    frame = pd.DataFrame({"id": list("aaaaaabb"), "segment": [1, 1, 1, 1, 2, 2, 2, 2], "y": [1, 2, nan, 4, 5, 6, 7, 8]})
    table = covariate_table(frame, [Formula("~ lag(log(y)) + lag(y, 2)")])
    assert_array_equal(table["lag(y)"], [nan, 1, 2, nan, nan, 5, nan, 7])
    assert_array_equal(table["lag(y, 2)"], [nan, nan, 1, 2, nan, nan, nan, nan])
    given = covariate_table(frame[4:], ["lag(y)"], bounds=np.array([0, 4]), missed=np.array([1]))
    assert_array_equal(given["lag(y)"], [nan, 5, nan, 7])


def test_rows_in_a_gap_change_no_coefficient_of_a_regression():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(5, 1, 300), "g": rng.choice(["a", "b"], 300), "z": rng.random(300)})
    y = rng.normal(size=300) + 50 * (np.arange(300) >= 100)
    frame.loc[100:, "x"] = nan
    whole, part = (Design.learn("~ x + g + s(z)", rows) for rows in (frame, frame[:100]))
    whole = Design.from_json(whole.to_json())
    with_gap = whole.to_user_units @ np.linalg.lstsq(whole.matrix(frame), y)[0]
    without = part.to_user_units @ np.linalg.lstsq(part.matrix(frame[:100]), y[:100])[0]
    assert whole.names[4] == "missing(x)"
    assert_allclose(np.delete(with_gap, 4), without, atol=1e-7)
