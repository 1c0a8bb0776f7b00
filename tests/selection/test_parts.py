"""The steps of the rule, one at a time."""

from dataclasses import replace

import numpy as np
import pytest
from hmm_data import STICKY, markov_path

import movestate as ms
from movestate.hmm.selection.degree import DegreeTest
from movestate.hmm.selection.rule import Division, Verdict, best_division
from movestate.hmm.selection.states import States
from movestate.results.grouping import Rows, group_states

pytestmark = pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")


def sizes_of(values, largest):
    fits = [ms.HMM({"value": ms.Normal()}, n).fit({"value": values}, starts=4) for n in range(1, largest + 1)]
    return [States.of(fit, np.zeros(len(values), int)) for fit in fits]


@pytest.fixture(scope="module")
def four_levels():
    rng = np.random.default_rng(0)
    return sizes_of(np.tile(np.repeat([0, 3, 20, 24], 25), 5) + rng.normal(size=500), 4)


@pytest.mark.parametrize("host", [0, 1])
def test_stray_rows_join_the_behaviour_among_which_they_fall(host):
    matrix = np.array([[0.9, 0.1, 0], [0.1, 0.9, 0], [0, 0, 0.5]])
    matrix[2, host], matrix[host, host], matrix[host, 2] = 0.5, 0.88, 0.02
    path = markov_path(matrix, 2000, np.random.default_rng(0))
    certain = np.eye(3)[:, path]
    grouping = group_states(Rows(50 * (certain - 1), certain, path, np.zeros(2000, int), matrix))
    assert grouping.group_of_state.tolist() == [0, 1, host]
    assert [merge.cause for merge in grouping.merges] == ["outliers"]


def test_a_parameter_costs_more_where_states_are_less_distinct():
    one, two = sizes_of(np.random.default_rng(0).normal(size=300), 2)
    for distinctness in (0.2, 0.5):
        test = DegreeTest([one, replace(two, grouping=replace(two.grouping, distinctness=distinctness))])
        gain = 2 * (two.fit.log_likelihood - one.fit.log_likelihood)
        assert test(1).lead == pytest.approx(gain - 4 * 2 / distinctness)


def test_a_long_series_is_no_more_evidence_than_five_thousand_rows():
    rng = np.random.default_rng(0)
    values = 3 * markov_path(STICKY, 5000, rng) + rng.normal(size=5000)
    once, thrice = (DegreeTest(sizes_of(np.tile(values, times), 2))(1).lead for times in (1, 3))
    assert thrice == pytest.approx(once, rel=0.05)


@pytest.mark.parametrize("replicate", [9, 13])
def test_three_clear_states_in_a_short_series_are_not_one_that_varies(study, replicate):
    assert ms.compare_states(*study.series_of("3 states, 200 rows", replicate, 1), [1, 2, 3]).recommended == 3


def test_behaviours_are_numbered_by_their_means(four_levels):
    assert Division(four_levels[3], np.array([2, 0, 1, 0])).numbers() == [1, 2, 3, 2]


def test_no_fit_is_used_beyond_one_that_divides_the_rows_elsewhere(four_levels):
    def inner_size(sizes):
        return best_division({n: Verdict(states, min(n, 2)) for n, states in enumerate(sizes, 1)}).states.fit.n_states

    shifted = replace(four_levels[2], path=np.roll(four_levels[2].path, 10))
    assert inner_size(four_levels) == 4
    assert inner_size([*four_levels[:2], shifted, four_levels[3]]) == 2
