"""Real chains on either side of the glass transition, against the replica theory."""

import numpy as np
import pytest

import glmsim as gs
from glmsim import diagnostics

MODEL = gs.Model(gs.priors.Binary(), gs.channels.Sign())
ALPHA, WARM, COLD = 1.4, 0.2, 0.055


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    assert COLD < gs.theory.glass_temperature(MODEL, ALPHA, "hinge") < WARM
    sampler = gs.Metropolis(
        sweeps=1500,
        temperature=gs.Scan([COLD, WARM]),
        loss="hinge",
        chains=2,
        waiting_times=[50, 1000],
    )
    path = tmp_path_factory.mktemp("glass") / "glass.h5"
    gs.Campaign(MODEL, {"chain": sampler}, n=[401], alpha=[ALPHA], instances=30, seed=0).run(
        path, workers=1
    )
    return gs.load(path)["chain"].isel(n=0, alpha=0)


def ageing(runs):
    """How much more an older chain remembers than a younger one: the mean and its error."""
    correlation = runs["correlation"].sel(lag=slice(10, 500))
    gain = correlation.diff("waiting_time").mean(["waiting_time", "lag", "chain"])
    return float(gain.mean()), float(gain.std(ddof=1) / np.sqrt(gain.size))


def test_above_the_glass_the_plateau_is_the_thermal_state(results):
    warm, state = results.sel(temperature=WARM), gs.theory.thermal_state(MODEL, ALPHA, WARM)
    for variable, expected in (("overlap", state.overlap), ("energy", state.energy)):
        measured = diagnostics.plateau(warm, variable, confidence=0.99)
        assert measured.low < expected < measured.high
        assert measured.value == pytest.approx(expected, rel=0.04)
    density = diagnostics.replica_overlaps(warm)
    mean = (density.value * density.width * density.q).sum()
    assert mean == pytest.approx(state.replica_overlap, abs=0.02)


def test_above_the_glass_correlations_depend_on_the_lag_alone(results):
    warm = results.sel(temperature=WARM)
    gain, error = ageing(warm)
    assert abs(gain) < 3 * error < 0.015
    young, old = diagnostics.relaxation_time(warm).value
    assert old == pytest.approx(float(young), rel=0.2)


def test_below_the_glass_correlations_age_and_the_plateau_is_not_reached(results):
    cold = results.sel(temperature=COLD)
    gain, error = ageing(cold)
    assert gain > 5 * error
    assert diagnostics.plateau(cold).high < gs.theory.thermal_state(MODEL, ALPHA, COLD).overlap


def test_the_verdict_passes_above_the_glass_and_fails_on_every_instance_below_it(results):
    assert diagnostics.equilibration(results).equilibrated.values.tolist() == [False, True]
    for instance in range(0, 30, 6):
        verdict = diagnostics.equilibration(results.sel(instance=instance))
        assert verdict.equilibrated.values.tolist() == [False, True]
        assert verdict.memory[0] > 0.8
