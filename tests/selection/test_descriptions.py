"""Plain words for states."""

import numpy as np
import pytest

from movestate.results.descriptions import describe_states


def test_speed_is_relative_and_the_course_is_absolute():
    found = describe_states(speed=[5, 0, 900], straightness=[0.5, -0.8, 0.95])
    assert found == ("medium speed, meandering", "slow, reversing", "fast, straight")


def test_states_of_one_speed_share_its_word():
    assert describe_states(speed=[1, 1.05, 9], straightness=[0.9, 0, 0.9])[:2] == ("slow, straight", "slow, turning")
    assert describe_states(speed=[1, 1.05], straightness=[0.9, 0]) == ("straight", "turning")


def test_only_streams_that_differ_are_described_and_at_most_two():
    means = {"flat": [2, 2], "a": [-3, -1], "b": [7, np.nan], "c": [5, 1], "d": [1, 2]}
    assert describe_states(means=means) == ("low a, high c", "high a, low c")
    assert describe_states(means={"a": [3]}) == ("",)


@pytest.mark.parametrize("n_states", range(2, 8))
def test_words_follow_the_states_whatever_their_order_and_unit(n_states):
    speed, order = 2.0 ** np.arange(n_states), np.random.default_rng(n_states).permutation(n_states)
    words = describe_states(speed=speed)
    assert len(set(words)) == n_states
    assert words[0].endswith("slow")
    assert words[-1].endswith("fast")
    assert describe_states(speed=1000 * speed[order]) == tuple(words[k] for k in order)
