"""`converged` means right, on any scale: against Gaussian posteriors computed to 90 digits."""

import mpmath
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.special import log_ndtr
from sklearn.datasets import load_breast_cancer, load_diabetes

import glmsim as gs
from glmsim.glm.gamp import expectation_propagation as full

PROBIT = gs.Model(gs.priors.Gaussian(), gs.channels.Probit(1))
FLAWS = ["none", "entry", "row", "large column", "small column", "offset", "times", "duplicate"]


def ridge(mean=0.0, variance=1.0, noise=1.0):
    return gs.Model(gs.priors.Gaussian(mean, variance), gs.channels.Linear(noise))


def spoil(F, flaw, size, rng):
    row, column = rng.integers(F.shape)
    if flaw == "entry":
        F[row, column] = size
    elif flaw == "row":
        F[row] *= size
    elif flaw.endswith("column"):
        F[:, column] *= size if flaw == "large column" else 1 / size
    elif flaw == "offset":
        F += size**0.7
    elif flaw == "times":
        F[:, 0], F[:, -2:] = 1, 1.7e9 + 100 * F[:, -2:]
    elif flaw == "duplicate":
        F[:, 0] = 2 * F[:, -1]
    return F


@st.composite
def problems(draw, rows, columns):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    F = rng.normal(size=(draw(rows), draw(columns)))
    for flaw in rng.choice(FLAWS, 2):
        spoil(F, flaw, 10 ** rng.uniform(2, 9), rng)
    model = ridge(
        rng.choice([0, 0, 1, 1e3, 1e7]),
        rng.choice([1, 1, 1e-4, 1e4, 1e10]),
        rng.choice([1e3, 1, 0.1, 1e-4, 1e-8, 1e-12]),
    )
    x = model.prior.draw(rng, F.shape[1])
    return gs.Instance(F, model.channel.draw(rng, F @ x), model, x)


def errors(instance, result):
    """Return the Mahalanobis distance to the exact mean, and the ratios to the exact variances."""
    prior, noise, n = instance.model.prior, instance.model.channel.noise, instance.n
    with mpmath.workdps(90):
        F, y = mpmath.matrix(instance.F.tolist()), mpmath.matrix(instance.y.tolist())
        precision = F.T * F / noise + mpmath.eye(n) / prior.variance
        covariance = precision**-1
        mean = covariance * (F.T * y / noise + mpmath.ones(n, 1) * prior.mean / prior.variance)
        miss = mpmath.matrix(result.estimate.values[0].tolist()) - mean
        variances = np.array([float(covariance[i, i]) for i in range(n)])
        return float((miss.T * precision * miss)[0]) ** 0.5, result["variance"].values[
            0
        ] / variances


def assert_exact(instance, result):
    """Convergence is due unless float64's rounding of z comes near the noise."""
    terms = np.abs(instance.F) @ (np.abs(instance.teacher) + instance.model.prior.variance**0.5)
    if 1e-16 * terms.max() < 1e-4 * instance.model.channel.noise**0.5:
        assert result.status == "converged"
    if result.status == "converged":
        distance, ratios = errors(instance, result)
        assert distance < 0.05
        assert ratios == pytest.approx(1, abs=1e-3)


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None,
        suppress_health_check=list(HealthCheck),
    )  # fmt: skip


@seeded(30)
@given(problems(st.integers(1, 25), st.integers(1, 9)))
def test_small_problems_get_the_exact_posterior(instance):
    assert_exact(instance, gs.GAMP(30).run(instance))


@seeded(30)
@given(problems(st.integers(1, 6), st.integers(7, 10)))
def test_so_they_do_by_the_algebra_for_wide_matrices(instance):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(full, "_FEW_WEIGHTS", 0)
        assert_exact(instance, gs.GAMP(30).run(instance))


@seeded(30)
@given(problems(st.integers(1, 25), st.integers(1, 9)))
def test_the_diagonal_forms_converge_only_on_the_exact_mean(instance):
    result = gs.GAMP(150, covariance="diagonal").run(instance)
    assert result.status != "converged" or errors(instance, result)[0] < 0.05


def distance_by_qr(instance, result):
    prior, noise, n = instance.model.prior, instance.model.channel.noise, instance.n
    F, a = instance.F.astype(float), result.estimate.values[0]
    basis = np.linalg.qr(np.vstack([F / noise**0.5, np.eye(n) / prior.variance**0.5]))[0]
    misses = np.r_[(instance.y - F @ a) / noise**0.5, (prior.mean - a) / prior.variance**0.5]
    return np.linalg.norm(misses @ basis)


@pytest.mark.parametrize("damping", [None, 0.8])
@pytest.mark.parametrize("alpha", [0.5, 2])
@pytest.mark.parametrize("model", [ridge(noise=1e-14), ridge(mean=1e7), ridge(variance=1e12)])
def test_drawn_instances_keep_gamp_proper_and_get_the_exact_mean(model, alpha, damping):
    instance = model.sample(100, alpha, seed=0)
    result = gs.GAMP(3000, damping=damping).run(instance)
    assert (result.form, result.status) == ("diagonal", "converged")
    assert distance_by_qr(instance, result) < 0.05


def test_a_slow_approach_is_not_taken_for_convergence():
    instance = ridge(noise=1e-6).sample(100, 1.0, seed=0)
    result = gs.GAMP(30_000, tolerance=1e-4).run(instance)
    assert result.status == "converged"
    assert distance_by_qr(instance, result) < 0.2


@pytest.mark.parametrize("flaw", ["entry", "large column", "times"])
def test_predictions_from_a_wide_matrix_survive_huge_values(flaw):
    rng = np.random.default_rng(0)
    F, model = spoil(rng.normal(size=(30, 200)), flaw, 1e7, rng), ridge(noise=0.01)
    F[:, -2:] /= 1e3
    y = model.channel.draw(rng, F @ rng.normal(size=200))
    result = gs.GAMP().run(gs.Instance(F, y, model))
    assert result.status == "converged"
    # With 170 more weights than labels, each z is known from its own label alone.
    prediction = gs.predict(model, result, F)
    np.testing.assert_allclose(prediction.label_variance, 0.02, rtol=0.02)
    np.testing.assert_allclose(prediction.label_mean, y, atol=0.005)


def test_raw_regression_data_beside_a_time_in_nanoseconds():
    F, y = load_diabetes(return_X_y=True, scaled=False)
    F = np.c_[np.ones(100), 1.7e18 + 6e10 * np.arange(100), F[:100]]
    instance = gs.Instance(F, y[:100], ridge(variance=1e6, noise=3000))
    result = gs.GAMP().run(instance)
    distance, ratios = errors(instance, result)
    assert result.status == "converged"
    assert distance < 1e-3
    assert ratios == pytest.approx(1, abs=1e-6)


def test_raw_classes_beside_a_unix_time_agree_with_importance_sampling():
    F, y = load_breast_cancer(return_X_y=True)
    rng = np.random.default_rng(0)
    F = np.c_[np.ones(len(F)), rng.uniform(1.7e9, 1.8e9, len(F)), F]
    instance = gs.Instance(F, y, PROBIT)
    result = gs.GAMP().run(instance).isel(chain=0)
    assert result.status == "converged"
    draws = rng.normal(size=(4000, instance.n))
    x = (
        result.estimate.values
        + draws @ result.covariance_modes.values * result["variance"].data ** 0.5
    )
    logs = log_ndtr(x @ F.T * instance.y).sum(1) + (draws**2 - x**2).sum(1) / 2
    weights = np.exp(logs - logs.max())
    assert np.abs(np.average(draws, 0, weights)).max() < 0.1
    assert np.average(draws**2, 0, weights) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("m", "n"), [(400, 10), (3000, 100)])
@pytest.mark.parametrize("size", [1e3, 99999999])
def test_an_outlier_that_agrees_with_its_label_changes_nothing(m, n, size):
    rng = np.random.default_rng(0)
    F, x = rng.normal(size=(m, n)) / n**0.5, np.r_[2, rng.normal(size=n - 1)]
    F[0, 0] = size
    y = PROBIT.channel.draw(rng, F @ x)
    rest = gs.GAMP(covariance="full").run(gs.Instance(F[1:], y[1:], PROBIT))
    result = gs.GAMP().run(gs.Instance(F, y, PROBIT))
    assert result.status == "converged"
    assert np.abs((result.estimate - rest.estimate) / rest["variance"] ** 0.5).max() < 0.01


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize(("mean", "size"), [(1e7, 1), (0, 1e8)])
def test_noiseless_labels_give_the_teacher_beside_huge_values(mean, size, covariance):
    rng, model = np.random.default_rng(0), ridge(mean, noise=0)
    F, x = rng.normal(size=(150, 50)), model.prior.draw(rng, 50)
    F[:, 0] *= size
    result = gs.GAMP(covariance=covariance).run(gs.Instance(F, F @ x, model))
    assert result.status == "converged"
    np.testing.assert_allclose(result.estimate[0], x, rtol=0, atol=1e-3)


def test_runs_of_different_forms_share_a_campaign(tmp_path):
    campaign = gs.Campaign(ridge(), {"gamp": gs.GAMP(50)}, n=[10, 50], alpha=2.0, instances=2)
    assert campaign.run(tmp_path / "a.h5", workers=1)
    results = gs.load(tmp_path / "a.h5")["gamp"]
    assert (results.status == "converged").all()
    assert "covariance_modes" in results["n=10"]
    assert "covariance_modes" not in results["n=50"]
    assert "form" not in results.attrs
