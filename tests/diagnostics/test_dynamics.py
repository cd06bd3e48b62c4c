import numpy as np
import pytest
import xarray as xr
from synthetic import ar1, runs, spin_chains

from glmsim import diagnostics


@pytest.fixture(scope="module")
def mixing():
    return spin_chains(np.random.default_rng(0), flip_rate=0.1)


@pytest.fixture(scope="module")
def ageing():
    return spin_chains(np.random.default_rng(1), flip_rate=1 / np.arange(1, 1002))


@pytest.mark.parametrize("instances", [1, 4])
def test_the_autocorrelation_time_of_ar1_and_its_coverage(instances):
    series = ar1(np.random.default_rng(0), 0.8, (400, instances, 1, 4000))
    dims = ("trial", "instance", "chain", "time")
    campaign = runs(dims, coords={"time": 3 * np.arange(4000)}, energy=series)
    answer = diagnostics.autocorrelation_time(campaign, burn_in=0)
    truth = 3 * (1 + 0.8) / (1 - 0.8)
    assert answer.value.mean() == pytest.approx(truth, rel=0.03)
    assert 0.92 < ((answer.low < truth) & (truth < answer.high)).mean() < 0.985


def test_frozen_short_or_separated_chains_have_no_autocorrelation_time():
    rng = np.random.default_rng(1)
    good, slow = ar1(rng, 0.5, (2, 2000)), ar1(rng, 0.99, (2, 2000))
    for bad in (np.ones((2, 2000)), slow, good + np.array([[0], [3]])):
        campaign = runs(("instance", "chain", "time"), energy=np.stack([good, bad]))
        answer = diagnostics.autocorrelation_time(campaign)
        assert (answer.value, answer.unresolved, answer.samples) == (np.inf, 1, 2)


def test_logarithmic_records_are_refused_with_the_remedy(mixing):
    with pytest.raises(ValueError, match="record=1"):
        diagnostics.autocorrelation_time(mixing)


def test_the_relaxation_time_is_measured_from_the_overlap_between_chains(mixing):
    for limit in (None, 0.36):
        answer = diagnostics.relaxation_time(mixing, limit=limit)
        np.testing.assert_allclose(answer.value, -1 / np.log(0.9), rtol=0.15)
    with pytest.raises(ValueError, match="chains=2"):
        diagnostics.relaxation_time(mixing.isel(chain=[0]))


def test_relaxation_intervals_cover():
    lag = np.arange(60)
    noise = np.random.default_rng(2).normal(0, 0.03, (1000, 8, 1, 1)) * (lag > 0)
    curves = 0.5 + 0.5 * np.exp(-lag / 20) + noise
    campaign = runs(("trial", "instance", "chain", "lag"), correlation=curves)
    answer = diagnostics.relaxation_time(campaign, limit=0.5)
    assert ((answer.low < 20) & (answer.high > 20)).mean() == pytest.approx(0.95, abs=0.02)


def test_an_ageing_chain_relaxes_more_slowly_as_it_waits(ageing):
    # C − q falls as t_w / (t_w + t).
    answer = diagnostics.relaxation_time(ageing, limit=0.36)
    assert answer.value[0] == pytest.approx(100 * (np.e - 1), rel=0.2)
    assert answer.value[1] > 500


def test_replica_overlaps_have_the_binomial_mean_and_width(mixing):
    answer = diagnostics.replica_overlaps(mixing, burn_in=0)
    weights = answer.value * answer.width
    mean = (weights * answer.q).sum()
    assert (weights.sum(), mean) == pytest.approx((1, 0.36), abs=0.02)
    assert (weights * (answer.q - mean) ** 2).sum() == pytest.approx((1 - 0.36**2) / 300, rel=0.35)


def test_the_mean_replica_overlap_leaves_out_a_chain_with_itself(mixing):
    assert diagnostics.mean_replica_overlap(mixing).value == pytest.approx(0.36, abs=0.02)


def test_bins_draw_no_comb_on_the_lattice_of_binary_overlaps():
    lattice = np.broadcast_to(np.arange(-45, 45) * 2 / 301, (2, 2, 90)).astype(np.float32)
    flat = runs(("chain", "other_chain", "time"), chain_overlap=lattice)
    density = diagnostics.replica_overlaps(flat, burn_in=0).value
    np.testing.assert_allclose(density, 301 / 180, rtol=1e-4)


def test_mixing_chains_pass_and_their_memory_is_one_over_their_independent_samples(mixing):
    verdict = diagnostics.equilibration(mixing)
    assert verdict.equilibrated
    assert verdict.memory == pytest.approx((1 + 0.9) / (1 - 0.9) / 500, rel=0.15)


def test_mirror_images_agree_under_a_symmetry(mixing):
    mirrored = mixing.assign(posterior_mean=mixing.posterior_mean * (-1) ** mixing.chain)
    assert not diagnostics.equilibration(mirrored).equilibrated
    assert diagnostics.equilibration(mirrored.assign_attrs(symmetric=1)).equilibrated


def test_each_way_to_fail_is_named(mixing, ageing):
    cases = {
        "frozen": spin_chains(np.random.default_rng(2), flip_rate=0),
        "slow or ageing": ageing.assign(acceptance=mixing.acceptance),
        "drifts": mixing.assign(energy=mixing.energy + mixing.time / 200),
        "undecided": mixing.isel(chain=[0], other_chain=[0]),
        "temperature": mixing.assign(current_temperature=mixing.current_temperature / mixing.time),
        "stopped": mixing.assign(status=xr.full_like(mixing.status, "recovered")),
        "no run": mixing.assign(status=xr.full_like(mixing.status, "pending")),
    }
    for words, chains in cases.items():
        verdict = diagnostics.equilibration(chains)
        assert not verdict.equilibrated
        assert words in verdict.reason.item()


def test_one_slow_instance_fails_the_verdict(mixing, ageing):
    campaign = xr.concat([mixing, mixing, ageing], "instance")
    assert not diagnostics.equilibration(campaign).equilibrated
    assert diagnostics.equilibration(campaign.isel(instance=0)).equilibrated
