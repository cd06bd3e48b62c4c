"""The equilibration verdict goes by the worst weight, and allows for the noise of N of them."""

import numpy as np
import pytest
import xarray as xr
from synthetic import ar1, chains_of, spin_chains

from glmsim import diagnostics


def reason(data):
    return diagnostics.equilibration(data).reason.item()


@pytest.mark.parametrize("chains", [2, 8])
@pytest.mark.parametrize("sparse", [False, True])
def test_many_weights_that_mix_raise_no_alarm(chains, sparse):
    rng = np.random.default_rng(0)
    x = ar1(rng, 0.7, (chains, 2000, 256))
    if sparse:
        x *= ar1(rng, 0.7, x.shape) > rng.uniform(0, 3.5, (2000, 1))
    assert reason(chains_of(x)) == "equilibrated"


@pytest.mark.parametrize("fault", ["stuck", "creeping"])
def test_one_small_weight_among_many_fails_the_verdict(fault):
    rng = np.random.default_rng(1)
    x = ar1(rng, 0.5, (4, 300, 256))
    # Creeping chains agree with each other exactly, so only their own past gives them away.
    x[:, 0] = 1e-3 * (0.1 * x[:, 0] + np.arange(4)[:, None] if fault == "stuck" else np.arange(256))
    verdict = diagnostics.equilibration(chains_of(x))
    assert verdict.memory < 0.1
    assert verdict.reason == "slow: some weights have not mixed"


@pytest.mark.parametrize("value", [0.0, 1.3])
def test_a_continuous_weight_that_never_leaves_the_common_start_fails_the_verdict(value):
    x = ar1(np.random.default_rng(4), 0.5, (4, 100, 256))
    x[:, 0] = value
    assert reason(chains_of(x)) == "slow: some weights have not mixed"
    x[:, :50] = 0  # which is how a sparse prior looks at low noise
    assert reason(chains_of(x)) == "equilibrated"


def test_one_stuck_spin_fails_the_verdict():
    data = spin_chains(np.random.default_rng(2), flip_rate=0.2, sweeps=500)
    assert reason(data) == "equilibrated"
    data.posterior_mean.values[:, 7] = 1, 1, 1, -1
    assert "some weights" in reason(data)
    assert diagnostics.equilibration(data).worst_memory == 1


def test_what_cannot_be_judged_is_undecided():
    data = chains_of(ar1(np.random.default_rng(3), 0.5, (4, 50, 256)))
    pending = data.assign(status=xr.full_like(data.status, "pending"))
    cases = {
        "pending or failed": xr.concat([data, pending], "instance"),
        "too few records": data.isel(time=[0, -1]),
        "not finite": data.assign(energy=data.energy.where(data.time < data.time[-1])),
        "samples=2": data.drop_vars("samples"),
    }
    for words, runs in cases.items():
        assert reason(runs).startswith("undecided")
        assert words in reason(runs)
