"""The fast paths against a plain float64 chain that takes the same random numbers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from truth import PERCEPTRON, energies

import glmsim as gs
from glmsim.compiled.jit import kernel, specialised
from glmsim.compiled.vectors import BIT_LANES, padded
from glmsim.samplers import skipping
from glmsim.samplers.margins import choose_ledger
from glmsim.samplers.screens import choose_screen

KINDS = ["gaussian", "rademacher", "float64", "outliers", "uneven", "counts", "zeros"]


def make_instance(kind, n, m, seed):
    if kind in ("gaussian", "rademacher"):
        return PERCEPTRON.sample(n, m / n, seed, kind)
    rng = np.random.default_rng(seed)
    F = rng.normal(size=(m, n)) / math.sqrt(n)
    if kind == "outliers":
        F *= np.where(rng.random(F.shape) < 0.02, 10 ** rng.uniform(0, 5, F.shape), 1)
    elif kind == "uneven":
        F *= np.geomspace(1e-3, 30, n)
    elif kind == "counts":
        F = rng.poisson(0.5, F.shape) * 0.25
    elif kind == "zeros":
        F[:, : 2 * n // 3] = 0
    return gs.Instance(F, F @ rng.choice([-1, 1], n) >= 0, PERCEPTRON)


def plain_chain(instance, sampler, x, seed):
    """Yield the weights after each sweep. The site and u are the two parts of N · word/2⁶⁴."""
    words = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(0, 1)))
    energy = energies(instance, sampler.loss, x)
    for _ in range(sampler.sweeps):
        for attempt, word in enumerate(words.random_raw(x.size).tolist()):
            site, rest = divmod(word * x.size, 2**64)
            site, u = attempt if sampler.order == "sequential" else site, rest / 2**64
            x[site] *= -1
            proposed = energies(instance, sampler.loss, x)
            factor = math.exp(min((energy - proposed) / sampler.temperature, 700))
            if u < (factor / (1 + factor) if isinstance(sampler, gs.Gibbs) else factor):
                energy = proposed
            else:
                x[site] *= -1
        yield x.copy()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("sampler", "n", "loss", "temperature", "order"),
    [
        (gs.Metropolis, 70, "hinge", 0.3, "random"),
        (gs.Gibbs, 61, "hinge", 0.2, "sequential"),
        (gs.Metropolis, 61, "step", 1.5, "sequential"),
        (gs.Gibbs, 70, "step", 1.5, "random"),
        (gs.Metropolis, 70, "squared_hinge", 0.1, "random"),
    ],
)
def test_same_moves_as_a_plain_chain(sampler, n, loss, temperature, order, kind, monkeypatch):
    monkeypatch.setattr(skipping, "PATIENCE", math.inf)
    instance = make_instance(kind, n, 131, seed=4)
    sampler = sampler(40, temperature, loss=loss, order=order, record=1, snapshots=True)
    run = sampler.run(instance, seed=7)
    found = run.snapshots.values[0]
    np.testing.assert_array_equal(
        found[1:], list(plain_chain(instance, sampler, found[0] * 1.0, 7))
    )
    assert n * run.acceptance.sum() > 50


@specialised
def all_bounds(refresh, bound, tighten):
    @kernel
    def fill(data, margins, grid, energy, x, out):
        offset = refresh(data, margins, grid, energy)
        for site in range(x.size):
            out[site] = offset + bound(data, site, site, x[site]) + tighten(data, site, x[site])

    return fill


def bounds_and_changes(instance, loss, x):
    screen, ledger = choose_screen(instance, loss), choose_ledger(instance, loss)
    margins, bounds = np.zeros(padded(instance.m, BIT_LANES), ledger.dtype), np.empty(x.size)
    margins[: instance.m] = instance.matrix.unscaled_times(x) / ledger.grid
    energy = energies(instance, loss, x)
    all_bounds(*screen[:3])(screen.data(), margins, ledger.grid, energy, x, bounds)
    return bounds, energies(instance, loss, x * (1 - 2 * np.eye(x.size))) - energy, energy


@pytest.mark.parametrize("loss", ["hinge", "step", "squared_hinge"])
@pytest.mark.parametrize("kind", KINDS)
@given(n=st.integers(3, 40), m=st.integers(3, 300), seed=st.integers(0, 2**32))
def test_bounds_never_exceed_the_change_of_energy(kind, loss, n, m, seed):
    instance = make_instance(kind, n, m, seed)
    x = np.random.default_rng(seed).choice([-1.0, 1.0], n)
    bounds, changes, energy = bounds_and_changes(instance, loss, x)
    assert (bounds <= changes + 1e-12 * (1 + energy)).all()
    if kind == "rademacher" and loss != "squared_hinge":
        np.testing.assert_allclose(bounds, changes, atol=1e-8)


@pytest.mark.parametrize(("loss", "gap"), [("hinge", 0.08), ("step", 3), ("squared_hinge", 0.15)])
def test_bounds_are_tight_enough_to_be_of_use(loss, gap):
    instance = PERCEPTRON.sample(400, 1.5, seed=0)
    x = gs.Metropolis(20, 0.2).run(instance, seed=0).estimate.values[0]
    bounds, changes, _ = bounds_and_changes(instance, loss, x)
    assert 0 < (changes - bounds).mean() < gap


@pytest.mark.parametrize("kind", ["gaussian", "rademacher", "float64"])
@pytest.mark.parametrize(("loss", "temperature"), [("hinge", 0.25), ("step", 0.8)])
def test_no_drift_in_a_million_sweeps(kind, loss, temperature):
    instance = make_instance(kind, 24, 30, seed=0)
    run = gs.Metropolis(10**6, temperature, loss=loss, snapshots=True).run(instance, seed=0)
    assert run.acceptance[0, -1] > 0.01
    expected = energies(instance, loss, run.snapshots.values.astype(float))
    np.testing.assert_allclose(24 * run.energy, expected, atol=1e-10)


@pytest.mark.parametrize("kind", ["gaussian", "rademacher"])
@pytest.mark.parametrize("m", [2**16 - 1, 2**16 + 5])
def test_energy_is_exact_with_many_examples(kind, m):
    instance = make_instance(kind, 4, m, seed=0)
    run = gs.Metropolis(20, 1e4, record=1, snapshots=True).run(instance, seed=0)
    assert np.unique(run.energy).size > 2
    expected = energies(instance, "hinge", run.snapshots.values.astype(float))
    np.testing.assert_allclose(4 * run.energy, expected, rtol=1e-12)
