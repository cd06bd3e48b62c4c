"""GAMP on independent entries: the published equations, state evolution, and its ways of ending."""

import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
import xarray as xr
from scipy.stats import norm

import glmsim as gs
from glmsim.compiled.threads import limit_threads

PERCEPTRON = gs.Model(gs.priors.Binary(), gs.channels.Sign())
PHASE_RETRIEVAL = gs.Model(gs.priors.Gaussian(), gs.channels.Abs())
SENSING = gs.Model(gs.priors.GaussBernoulli(0.2), gs.channels.Linear())


def run(instance, seed=0, **settings):
    return gs.GAMP(**settings).run(instance, seed).isel(chain=0)


@pytest.mark.parametrize("matrix", ["gaussian", "rademacher"])
def test_iterates_are_those_of_the_published_equations(matrix):
    model = gs.Model(gs.priors.Binary(0.6), gs.channels.Sign())
    instance = model.sample(301, 1.1, seed=0, matrix=matrix)
    result = run(instance, iterations=6, snapshots=True)
    F, y = instance.F.astype(float), instance.y
    a, g = np.full(instance.n, 0.2), 0.0
    for time in range(7):
        np.testing.assert_allclose(result.snapshots[time], a, atol=2e-5)
        np.testing.assert_allclose(result.variance_snapshots[time], 1 - a**2, atol=2e-5)
        V = F**2 @ (1 - a**2)
        u = y * (F @ a - V * g) / np.sqrt(V)
        hazard = norm.pdf(u) / norm.cdf(u)
        g, A = y * hazard / np.sqrt(V), (hazard * (hazard + u) / V) @ F**2
        a = np.tanh(np.arctanh(0.2) + A * a + g @ F)
    assert result.status == "completed"
    np.testing.assert_allclose(result.overlap, result.snapshots.values @ instance.teacher / 301)


def test_follows_state_evolution(reference):
    for curve in reference["state_evolution"]["Binary, Sign"]:
        runs = [run(PERCEPTRON.sample(2000, curve["alpha"], k), iterations=7) for k in range(8)]
        mean = xr.concat(runs, "instance").mean("instance")
        expected = np.array(curve["overlap_from_time_0"][:8])
        np.testing.assert_allclose(mean.overlap, expected, atol=0.02)
        np.testing.assert_allclose(mean.mean_variance, 1 - expected, atol=0.02)
        assert not mean.damping.any()


@pytest.mark.parametrize("matrix", ["gaussian", "rademacher"])
@pytest.mark.parametrize("n", [100, 600])
def test_keeps_the_teacher_even_if_it_never_stops(matrix, n):
    for seed in range(3):
        result = run(PERCEPTRON.sample(n, 2.5, seed, matrix), iterations=60, tolerance=0)
        assert result.stop_time == 60
        assert result.recovery_time < 15
        assert result.overlap[int(result.recovery_time) :].min() > 0.95
        assert result.overlap[15:].min() > 0.995


def test_a_converged_run_holds_its_last_values():
    instance = PERCEPTRON.sample(500, 2.0, seed=0)
    result = run(instance, iterations=40, snapshots=True)
    assert result.status == "converged"
    assert result.time.values.tolist() == result.cost.values.tolist() == list(range(41))
    assert (result.overlap[int(result.stop_time) :] == result.overlap[-1]).all()
    np.testing.assert_allclose(result.estimate, instance.teacher, atol=1e-6)
    means = result.snapshots.values[1:]
    cosines = means @ instance.teacher / np.sqrt(500 * (means**2).sum(axis=1))
    assert result.recovery_time == 1 + np.argmax(cosines >= 0.99)


@pytest.mark.parametrize(("model", "alpha"), [(PERCEPTRON, 1.3), (SENSING, 0.27)])
def test_in_the_hard_phase_only_an_informed_start_ends_on_the_teacher(model, alpha):
    instance = model.sample(1000, alpha, seed=1)
    assert run(instance).recovery_time == np.inf
    informed = run(instance, start="teacher")
    np.testing.assert_allclose(informed.estimate, instance.teacher, atol=1e-4)
    assert run(instance, start=instance.teacher).estimate.equals(informed.estimate)


def test_an_informed_start_is_forgotten_where_the_teacher_is_not_stable():
    instance = SENSING.sample(1000, 0.12, seed=0)
    np.testing.assert_allclose(
        run(instance, start="teacher").estimate, run(instance).estimate, atol=1e-3
    )


def test_breaks_the_symmetry_without_the_teacher():
    instance = PHASE_RETRIEVAL.sample(500, 1.8, seed=0)
    blind = run(gs.Instance(instance.F, instance.y, PHASE_RETRIEVAL))
    assert blind.status == "converged"
    assert "overlap" not in blind
    assert blind.estimate.equals(run(instance).estimate)
    sign = np.sign(blind.estimate.values @ instance.teacher)
    np.testing.assert_allclose(sign * blind.estimate, instance.teacher, atol=1e-4)


def test_historical_time_indices_fail_where_gamp_succeeds():
    instance = PERCEPTRON.sample(500, 2.0, seed=0)
    wrong = run(instance, iterations=100, time_indices="historical")
    assert wrong.status != "converged"
    assert wrong.overlap[-1] < 0.6


def test_historical_time_indices_have_the_same_fixed_point():
    instance = PERCEPTRON.sample(300, 0.5, seed=0)
    damped = run(instance, time_indices="historical", damping=0.7)
    assert damped.status == "converged"
    np.testing.assert_allclose(damped.estimate, run(instance).estimate, atol=1e-4)


def test_a_blow_up_returns_the_last_good_iterate():
    result = run(SENSING.sample(300, 0.6, seed=0), time_indices="historical", snapshots=True)
    assert result.status == "diverged"
    assert all(np.isfinite(result[name]).all() for name in ("estimate", "variance", "overlap"))
    assert (result.estimate == result.snapshots[int(result.stop_time)]).all()


def test_labels_that_no_weights_give_are_reported():
    instance = SENSING.sample(100, 3.0, seed=0)
    y = instance.y + np.random.default_rng(0).normal(0, 0.01, instance.m)
    assert run(gs.Instance(instance.F, y, SENSING)).status == "diverged"
    storage = gs.Model(gs.priors.Gaussian(), gs.channels.RandomLabels())
    assert run(storage.sample(200, 1.0, seed=0)).status == "converged"
    assert run(storage.sample(200, 4.0, seed=0)).status == "diverged"


def test_threads_change_no_bit_on_a_packed_matrix():
    instance = PERCEPTRON.sample(3001, 2.0, seed=0, matrix="rademacher")
    with limit_threads(1):
        alone = run(instance, iterations=4)
    with limit_threads(3):
        assert run(instance, iterations=4).identical(alone)
    assert alone.overlap[-1] > 0.9


def test_results_of_one_layout_share_nothing():
    instance = PERCEPTRON.sample(20, 2.0, seed=0)
    first = gs.GAMP(iterations=3).run(instance)
    expected = first.copy(deep=True)
    first.overlap.values[:] = 7
    first.attrs["note"] = first.time.attrs["note"] = first.overlap.attrs["note"] = "mine"
    assert gs.GAMP(iterations=3).run(instance).identical(expected)


def test_threads_change_no_bit_and_the_matrix_is_not_copied():
    instance = PERCEPTRON.sample(3001, 2.0, seed=0)
    with limit_threads(1):
        alone = run(instance, iterations=4)
    tracemalloc.start()
    with limit_threads(3):
        shared = run(instance, iterations=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert shared.identical(alone)
    assert alone.overlap[-1] > 0.9
    assert peak < 0.1 * instance.matrix.columns.nbytes


@dataclass(frozen=True)
class Doubling(gs.channels.Channel):
    """y = 2 z plus noise of variance 0.4, with nothing but what a channel must have."""

    def draw(self, rng, z):
        return rng.normal(2 * z, 0.4**0.5)

    def tilted(self, y, omega, variance):
        total, miss = 4 * variance + 0.4, y - 2 * omega
        return -0.5 * (miss**2 / total + np.log(2 * np.pi * total)), 2 * miss / total, -4 / total


def test_runs_a_users_own_channel():
    instance = gs.Model(gs.priors.Gaussian(), Doubling()).sample(100, 2.0, seed=0)
    G = 2 * instance.F.astype(float)
    exact = np.linalg.solve(G.T @ G + 0.4 * np.eye(100), G.T @ instance.y)
    np.testing.assert_allclose(run(instance).estimate, exact, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"iterations": 0},
        {"tolerance": np.nan},
        {"damping": 1},
        {"start": "zero"},
        {"start": [1, -1]},
        {"start": "teacher"},
        {"covariance": "dense"},
        {"time_indices": "historical", "covariance": "full"},
        {"target": 2},
    ],
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        run(gs.Instance(np.eye(3), [1, 1, 0], PERCEPTRON), **settings)


def test_a_trajectory_beyond_memory_is_refused():
    with pytest.raises(MemoryError, match="trajectory"):
        run(PERCEPTRON.sample(100, 1.0, seed=0), iterations=10**11, snapshots=True)


@pytest.mark.parametrize("algorithm", [gs.GAMP, gs.MeanField])
def test_a_run_that_starts_on_the_teacher_has_not_found_it(algorithm):
    instance = PERCEPTRON.sample(100, 3.0, seed=0)
    for start in ("teacher", instance.teacher):
        result = algorithm(start=start).run(instance, 0)
        assert result.overlap[0, -1] > 0.98
        assert (result.recovery_time.item(), result.attrs["planted"]) == (np.inf, 1)
    result = algorithm(start=np.ones(100)).run(instance, 0)
    assert result.recovery_time < np.inf
    assert "planted" not in result.attrs


def test_a_high_cosine_is_not_recovery_unless_the_user_says_so():
    instance = gs.Model(gs.priors.Gaussian(), gs.channels.Sign()).sample(60, 30.0, seed=0)
    assert run(instance).recovery_time == np.inf
    assert run(instance, target=0.99).recovery_time < np.inf


@pytest.mark.parametrize("algorithm", [gs.GAMP, gs.MeanField])
@pytest.mark.parametrize("start", ["prior", "teacher"])
def test_a_teacher_that_the_prior_cannot_give_only_scores_the_run(algorithm, start):
    rng = np.random.default_rng(0)
    F, teacher = rng.normal(size=(300, 60)) / 60**0.5, np.r_[0, 3, rng.normal(size=58)]
    model = gs.Model(gs.priors.Binary(), gs.channels.Probit(0.3))
    result = algorithm(start=start).run(gs.Instance(F, F @ teacher > 0, model, teacher), 0)
    assert result.status == "converged"
    assert result.overlap[0, -1] == pytest.approx(result.estimate.values[0] @ teacher / 60)
    assert result.overlap[0, -1] > 0.8 * np.abs(teacher).mean()
    assert result.recovery_time == np.inf


def test_fresh_examples_for_a_users_instance_are_refused_before_any_work(monkeypatch):
    drawn = PERCEPTRON.sample(50, 1.0, seed=0)
    monkeypatch.delattr("glmsim.glm.gamp.matrix_structure.MatrixStructure.of")
    with pytest.raises(ValueError, match="held-out"):
        run(gs.Instance(drawn.F, drawn.y, PERCEPTRON, drawn.teacher), test_examples=100)
