import numpy as np
import pytest
import xarray as xr
from scipy import stats
from synthetic import recoveries, runs

from glmsim import diagnostics

DIMS = ("instance", "chain", "time")


def test_the_interval_is_students_over_instance_means():
    values = np.random.default_rng(0).normal(size=(6, 3, 2))
    answer = diagnostics.average(runs(DIMS, energy=values), "energy", confidence=0.9).isel(time=1)
    expected = stats.ttest_1samp(values[..., 1].mean(axis=1), 0).confidence_interval(0.9)
    assert (answer.low, answer.high) == pytest.approx(expected)
    assert answer.samples == 6


def test_intervals_cover_although_chains_share_their_instance():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(4000, 5, 1)) + 0.2 * rng.normal(size=(4000, 5, 8))
    answer = diagnostics.final(runs(("trial", "instance", "chain"), overlap=values))
    assert ((answer.low < 0) & (answer.high > 0)).mean() == pytest.approx(0.95, abs=0.012)


def test_one_instance_has_no_error_bar_but_a_lone_trajectory_has_its_chains():
    campaign = runs(DIMS, overlap=np.array([[[0.1], [0.3]]]))
    assert np.isnan(diagnostics.final(campaign).error)
    assert diagnostics.final(campaign.isel(instance=0)).error == pytest.approx(0.1)


def test_only_the_status_says_that_a_run_is_missing():
    campaign = runs(DIMS, overlap=np.array([0.2, 0.4, 9, 9]).reshape(4, 1, 1))
    campaign["status"].values[1:, 0] = "diverged", "pending", "failed"
    answer = diagnostics.final(campaign)
    assert (answer.value, answer.samples) == pytest.approx((0.3, 2))


def test_a_symmetric_model_is_judged_by_the_absolute_overlap():
    overlap = np.array([1.0, -1.0]).reshape(2, 1, 1)
    assert diagnostics.final(runs(DIMS, {"symmetric": 1}, overlap=overlap)).value == 1
    assert diagnostics.final(runs(DIMS, overlap=overlap)).value == 0


def test_runs_of_different_lengths_each_end_at_their_own_last_record():
    overlap = np.array([[[0, 1, 2, np.nan, np.nan]], [[0, 1, 2, 3, 4]]])
    scan = runs(("sweeps", "chain", "time"), overlap=overlap)
    assert diagnostics.final(scan).value.values.tolist() == [2, 4]
    assert diagnostics.plateau(scan).value.values.tolist() == [1.5, 3]


def test_the_plateau_leaves_out_runs_that_escaped():
    answer = diagnostics.plateau(recoveries([[10], [80], [500], [500]], budget=100))
    assert (answer.value, answer.samples) == pytest.approx((0.8, 2))


def test_a_campaign_gets_a_tree_of_the_algorithms_that_recorded_the_variable():
    ones = np.ones((2, 1, 3))
    tree = xr.DataTree.from_dict({"a": runs(DIMS, overlap=ones), "b": runs(DIMS, energy=ones)})
    assert list(diagnostics.final(tree, "energy").children) == ["b"]
    assert isinstance(diagnostics.final(tree["a"]), xr.Dataset)
    with pytest.raises(ValueError, match="needs an instance with a teacher"):
        diagnostics.final(tree["b"])


def test_wrong_arguments_are_named():
    campaign = recoveries([[1]], budget=10)
    with pytest.raises(ValueError, match="confidence"):
        diagnostics.average(campaign, confidence=95)
    with pytest.raises(ValueError, match="burn_in"):
        diagnostics.plateau(campaign, burn_in=100)
    with pytest.raises(TypeError, match=r"gs\.load"):
        diagnostics.average("campaign.h5")
