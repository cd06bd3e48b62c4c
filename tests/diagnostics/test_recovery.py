import numpy as np
import pytest
from scipy import stats
from synthetic import recoveries

from glmsim import diagnostics

TRIALS = ("trial", "instance", "chain")


def coverage(answer, truth):
    return float(((answer.low <= truth) & (truth <= answer.high)).mean())


@pytest.mark.parametrize("found", [0, 3, 20])
def test_one_chain_an_instance_gives_the_exact_binomial_interval(found):
    times = np.where(np.arange(20) < found, 5, np.inf)[:, None]
    answer = diagnostics.recovery_probability(recoveries(times, budget=10))
    assert (answer.value, answer.found, answer.runs) == (found / 20, found, 20)
    assert (answer.low, answer.high) == pytest.approx(stats.binomtest(found, 20).proportion_ci())


@pytest.mark.parametrize("concentration", [0.2, 1000])
def test_intervals_cover_whether_or_not_chains_share_their_fate(concentration):
    rng = np.random.default_rng(0)
    chances = rng.beta(0.3 * concentration, 0.7 * concentration, (2000, 25, 1))
    times = np.where(rng.random((2000, 25, 8)) < chances, 1, np.inf)
    answer = diagnostics.recovery_probability(recoveries(times, 10, TRIALS))
    assert 0.94 < coverage(answer, 0.3) < 0.985


def test_budgets_are_costs_and_runs_that_end_before_them_are_undecided():
    campaign = recoveries([[10], [30], [90], [np.inf]], budget=100)
    campaign["cost"] = 8 * campaign.time
    answer = diagnostics.recovery_probability(campaign, budget=[80, 400, 800, 5000])
    assert answer.found.values.tolist() == [1, 2, 3, 3]
    assert answer.undecided.values.tolist() == [0, 0, 0, 1]
    assert answer.high[2] < answer.high[3] == 1
    assert diagnostics.time_to_recovery(campaign).value == 30
    assert diagnostics.time_to_recovery(campaign, cost=True).value == 240


def test_the_median_of_censored_exponential_times_and_its_coverage():
    times = np.random.default_rng(1).exponential(100, (600, 60, 1))
    answer = diagnostics.time_to_recovery(recoveries(times, 120, TRIALS))
    # Dropping the 30% of runs that are censored would give 43.
    assert answer.value.median() == pytest.approx(100 * np.log(2), rel=0.04)
    assert 0.94 < coverage(answer, 100 * np.log(2)) < 0.99


def test_a_quantile_beyond_the_budget_is_a_bound_and_not_a_number():
    campaign = recoveries(np.random.default_rng(2).exponential(100, (400, 1)), budget=30)
    median = diagnostics.time_to_recovery(campaign)
    assert (median.value, median.low, median.high, median.budget) == (np.inf, 30, np.inf, 30)
    decile = diagnostics.time_to_recovery(campaign, quantile=0.1)
    assert decile.low < -100 * np.log(0.9) < decile.high < 30


def test_missing_runs_are_neither_failures_nor_censored():
    campaign = recoveries([[[4], [np.inf], [np.inf]]] * 2, 10, TRIALS)
    campaign["status"].values[0, 1:] = "pending"
    campaign["status"].values[1] = "failed"
    np.testing.assert_equal(diagnostics.recovery_probability(campaign).value.values, [1, np.nan])
    np.testing.assert_equal(diagnostics.time_to_recovery(campaign).value.values, [4, np.nan])
