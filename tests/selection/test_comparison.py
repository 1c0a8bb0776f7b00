"""The table of criteria, and the models and sizes that a comparison accepts."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hmm_data import COUNTS, MOVEMENT, counts, track
from scipy import stats

import movestate as ms
from movestate.hmm.selection import sizes

POISSON = ms.HMM(COUNTS)


def test_the_published_table_is_matched_or_beaten(published, shared):
    reference = pd.DataFrame(json.loads((shared / "reference" / "two_state_track.json").read_text())["published"])
    table = published.table
    assert table["n_parameters"].tolist() == reference["n_parameters"].tolist()
    np.testing.assert_allclose(table[["aic", "bic"]][:2], reference[["aic", "bic"]][:2], atol=0.01)
    assert (table["log_likelihood"] > reference["log_likelihood"] - 0.01).all()
    assert table["delta_aic"][1] == table["delta_bic"][1] == 0


def test_the_third_state_splits_the_long_steps(published):
    assert published.recommended == 2
    assert published.best is published.fits[2]
    third = published.extra_states.set_index("n_states").loc[3]
    assert (third["role"], third["parent"]) == ("split", 2)
    assert "long-step state" in third["sentence"]
    assert "Biology has the last word" in published.reasons[-1]
    assert "long-step" in published._repr_html_()
    assert "-3478.33" in repr(published)


def test_icl_is_bic_with_the_decoded_path():
    data = counts(200)
    choice = ms.compare_states(POISSON, data, [2])
    values, path = choice.best.values(), choice.best.decode()["state"].to_numpy() - 1
    complete = stats.poisson.logpmf(data["count"], values["count"]["rate"][path]).sum()
    complete += np.log(values["stationary"][path[0]]) + np.log(values["transition_matrix"][path[:-1], path[1:]]).sum()
    assert choice.table["icl"][0] == pytest.approx(4 * np.log(200) - 2 * complete)


@pytest.mark.parametrize("ids", [np.repeat(np.arange(5), 40), np.repeat([0, 1], [150, 50])], ids=["animals", "blocks"])
def test_held_out_scores_come_from_refits_without_those_rows(ids):
    data = counts(200).assign(id=ids)
    table = ms.compare_states(POISSON, data, [1, 2]).table
    parts = [data[first : first + 40] for first in range(0, 200, 40)]
    rests = [data.drop(part.index).assign(segment=lambda d, part=part: d.index > part.index[0]) for part in parts]
    one = [stats.poisson.logpmf(p["count"], r["count"].mean()).sum() for p, r in zip(parts, rests, strict=True)]
    two = [POISSON.fit(rest, starts=3).score(part) for part, rest in zip(parts, rests, strict=True)]
    np.testing.assert_allclose(table["held_out"], [sum(one), sum(two)], atol=0.01)
    np.testing.assert_allclose(table["held_out_se"], [5 * stats.sem(one), 5 * stats.sem(two)], atol=0.01)
    assert table["delta_held_out_se"][0] == pytest.approx(5 * stats.sem(np.subtract(two, one)), abs=0.01)


def test_the_likelihood_never_falls_even_across_holes():
    data = pd.DataFrame({"count": np.random.default_rng(1).poisson(3, 100)})
    choice = ms.compare_states(POISSON, data, [4, 1, 3, 1])
    assert list(choice.fits) == choice.table["n_states"].tolist() == [1, 3, 4]
    assert (np.diff(choice.table["log_likelihood"]) > -1e-3).all()
    assert choice.recommended == 1


def test_sizes_that_miss_the_evidence_say_so():
    assert "only 2" in ms.compare_states(POISSON, counts(), 3).reasons[0]
    assert "points to 2" in ms.compare_states(POISSON, counts(), [1, 3]).reasons[0]


def test_the_top_of_the_range_is_no_finding():
    top, inside = (ms.compare_states(POISSON, counts(), range(1, stop)) for stop in (3, 4))
    assert (top.recommended, top.settled, inside.recommended, inside.settled) == (2, False, 2, True)
    assert (top.findings()[0].kind, top.findings()[0].is_doubt) == ("unsettled", True)
    assert "not settled" in repr(top).splitlines()[0]


def test_a_fold_that_collapses_has_no_score():
    rng = np.random.default_rng(0)
    values, low = rng.normal(10, 2, 500), np.arange(500) // 10 % 2 == 1
    values[low] = 3.0
    # Only the first animal keeps that state from shrinking onto its one value.
    values[:100][low[:100] & (np.arange(100) % 10 > 0)] += rng.normal(0, 1, 45)
    values[100:][low[100:] & (np.arange(400) // 10 % 4 > 1)] = rng.normal(10, 2, 100)
    choice = ms.compare_states(ms.HMM({"value": ms.Normal()}), {"value": values, "id": np.arange(500) // 100}, [1, 2])
    assert choice.table["held_out"].isna().tolist() == [False, True]
    assert "collapsed_fold" in [finding.kind for finding in choice.findings()]


def test_a_size_without_a_fit_leaves_the_others():
    choice = ms.compare_states(POISSON, pd.DataFrame({"count": [0, 1, 0, 1, 9, 8, 12, 9]}), [1, 2, 3])
    assert list(choice.fits) == [1, 2]
    assert np.isnan(choice.table["bic"][2])
    assert any("3-state model is left out" in reason for reason in choice.reasons)
    assert "nan" not in repr(choice).lower()
    with pytest.raises(ms.ModelError, match="too few"):
        ms.compare_states(POISSON, pd.DataFrame({"count": [0, 1, 0, 1, 9, 8, 12, 9]}), [3, 4])


def test_a_failure_in_the_middle_leaves_the_larger_sizes(monkeypatch):
    def fail_at_two(likelihood, *arguments, fit=sizes.fit_likelihood, **options):
        if likelihood.structure.n_states == 2:
            raise ms.ModelError("No start gave a sound fit.")
        return fit(likelihood, *arguments, **options)

    monkeypatch.setattr(sizes, "fit_likelihood", fail_at_two)
    data = pd.concat([counts(150, (1, 10)), counts(150, (10, 40))], ignore_index=True)
    choice = ms.compare_states(POISSON, data, [1, 2, 3])
    assert (list(choice.fits), choice.recommended) == ([1, 3], 3)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (ms.HMM({"count": ms.Poisson(rate=[1, None])}), "rate of count"),
        (ms.HMM(COUNTS, known_states="truth"), "known states"),
        (ms.HMM(COUNTS, forbidden=[(2, 1)], initial="free"), "forbidden moves"),
        (ms.HMM(COUNTS, transitions=[[0.9, 0.1], None]), "fixed transition rows"),
        (ms.HMM(COUNTS, initial=[1, 0]), "fixed initial"),
    ],
)
@pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
def test_pinned_states_cannot_be_resized(model, named):
    data = counts(100).assign(truth=lambda d: d["truth"].where(d.index % 5 == 0))
    with pytest.raises(ms.ModelError, match=f"cannot be resized.*{named}"):
        ms.compare_states(model, data)
    assert ms.compare_states(model, data, [2]).recommended == 2


@pytest.mark.parametrize("n_states", [[], [0, 1], [1.5], "12", [99]])
def test_impossible_sizes_are_refused(n_states):
    with pytest.raises(ms.ModelError, match="n_states must be"):
        ms.compare_states(POISSON, counts(), n_states)


@pytest.mark.parametrize(
    "model",
    [
        ms.HMM(MOVEMENT, transitions="~ heat", initial="free"),
        ms.HMM(MOVEMENT, transitions="~ s(heat)"),
        ms.HMM({"step": ms.Gamma(mean="~ (1 | id)")}),
    ],
    ids=["formula", "smooth", "random effect"],
)
@pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
def test_formulas_are_kept_at_every_size(model):
    data = track(400).assign(heat=np.arange(400) % 10, id=np.arange(400) // 80)
    choice = ms.compare_states(model, data, [1, 2, 3])
    assert choice.recommended == 2
    assert choice.best.log_likelihood == pytest.approx(model.fit(data).log_likelihood, abs=0.1)
    assert choice.table["held_out"][1] > choice.table["held_out"][0]


def test_workers_and_row_order_change_nothing():
    data = counts(300).assign(time=np.arange(300))
    with ms.workers(1):
        alone = ms.compare_states(POISSON, data, [1, 2, 3])
    with ms.workers(2):
        shuffled = ms.compare_states(POISSON, data.sample(frac=1, random_state=0), [1, 2, 3])
    pd.testing.assert_frame_equal(alone.table, shuffled.table)
    assert pickle.loads(pickle.dumps(shuffled)).reasons == alone.reasons


def test_the_bootstrap_test_rejects_only_a_false_null():
    choice = ms.compare_states(POISSON, counts(150), [1, 2, 3])
    false, true = (choice.likelihood_ratio_test(n, replicates=19) for n in (1, 2))
    assert false.statistic == pytest.approx(2 * np.diff(choice.table["log_likelihood"])[0])
    assert false.p_value == 1 / 20
    assert true.p_value > 0.1
    assert len(set(true.simulated)) > 10
    with pytest.raises(ms.ModelError, match="one more"):
        choice.likelihood_ratio_test(3)
