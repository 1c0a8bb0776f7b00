"""The first series of studies/clean_series.py, and many more through the rules alone."""

import runpy

import numpy as np
import pytest

from movestate.hmm.data.wild import Extent


@pytest.fixture(scope="module")
def study(request):
    return runpy.run_path(str(request.path.parents[2] / "studies" / "clean_series.py"))


def test_clean_files_are_read_fitted_and_decoded_unchanged(study):
    assert [change for number in range(13) if (change := study["alteration"](number))[1]] == []


def test_a_thousand_clean_series_have_no_wild_value_and_no_floor(study):
    draws, altered = [draw for _, draw in study["KINDS"].values()], []
    for number in range(1000):
        rng = np.random.default_rng(number)
        rows = rng.choice([50, 200, 1000, 3000])
        state = np.repeat(rng.integers(2, size=rows), rng.geometric(0.1, rows))[:rows]
        y = draws[number % len(draws)](rng, state, rng.random())
        extent, is_count = Extent.of(y.astype(float), fenced=True), y.dtype.kind == "i"
        if extent.codes or extent.far(y.astype(float)).any() or (extent.points and not is_count):
            altered.append(number)
    assert altered == []
