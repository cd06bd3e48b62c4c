"""GAMP on features that it was not derived for, against closed forms and real data."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import glmsim as gs
from glmsim.compiled.threads import limit_threads

RIDGE = gs.Model(gs.priors.Gaussian(mean=0.3, variance=2.0), gs.channels.Linear(0.05))


def features(kind, m, n):
    rng = np.random.default_rng(0)
    F = rng.normal(size=(m, n))
    if kind == "offset":
        F += rng.uniform(0, 50, n)
    elif kind == "uneven":
        F *= np.exp(rng.normal(0, 2, n))
    elif kind == "constant":
        F[:, :3] = [0, 20, 3]
    elif kind == "duplicate":
        F[:, 0] = F[:, -1]
    elif kind == "correlated":
        F = 1 + np.cumsum(F, axis=1) / 3
    elif kind == "factor":
        F += 0.25 * rng.normal(size=(m, 1))
    return F / np.sqrt(n)


def ridge_problem(kind, m, n):
    """Return an instance, new examples, and the exact posterior's mean and covariance."""
    F, F_new = np.split(features(kind, m + 50, n), [m])
    rng = np.random.default_rng(1)
    y = RIDGE.channel.draw(rng, F @ RIDGE.prior.draw(rng, n))
    covariance = np.linalg.inv(np.eye(n) / 2 + F.T @ F / 0.05)
    return gs.Instance(F, y, RIDGE), F_new, covariance @ (0.15 + F.T @ y / 0.05), covariance


def variance_ratios(algorithm, kind, m, n):
    """Check the means, and return the variances of weights and new labels over the exact ones."""
    instance, F_new, mean, covariance = ridge_problem(kind, m, n)
    result = algorithm.run(instance)
    prediction = gs.predict(RIDGE, result, F_new)
    assert result.status == "converged"
    np.testing.assert_allclose(result.estimate[0], mean, atol=1e-4)
    np.testing.assert_allclose(prediction.label_mean, F_new @ mean, atol=1e-3)
    spread = np.einsum("mi,ij,mj->m", F_new, covariance, F_new) + 0.05
    return np.append(
        result["variance"][0] / covariance.diagonal(), prediction.label_variance / spread
    )


@pytest.mark.parametrize(("m", "n"), [(450, 150), (80, 200)])
@pytest.mark.parametrize("kind", ["offset", "uneven", "constant", "duplicate", "correlated"])
def test_small_problems_get_the_exact_posterior_of_the_stated_model(kind, m, n):
    assert variance_ratios(gs.GAMP(), kind, m, n) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("kind", ["offset", "uneven", "constant"])
def test_the_diagonal_form_gets_its_mean_and_nearly_its_variances(kind):
    ratios = variance_ratios(gs.GAMP(covariance="diagonal"), kind, 600, 200)
    assert ratios == pytest.approx(1, abs=0.35)
    assert np.median(ratios[:200]) == pytest.approx(1, abs=0.03)
    assert np.median(ratios[200:]) == pytest.approx(1, abs=0.05)


def test_a_duplicate_among_many_columns_gets_its_exact_variance():
    assert variance_ratios(gs.GAMP(), "duplicate", 600, 520) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(("n", "density"), [(100, 0.1), (600, 0.03)])
def test_binary_weights_are_recovered_from_features_of_zero_and_one(n, density):
    model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
    rng = np.random.default_rng(0)
    F, F_new = np.split(rng.random((6 * n, n)) < density, [5 * n])
    x = model.prior.draw(rng, n)
    result = gs.GAMP().run(gs.Instance(F, F @ x >= 0, model))
    assert result.status == "converged"
    np.testing.assert_allclose(result.estimate[0], x, atol=0.05)
    assert result.leave_one_out_error[0, -1] < 0.005
    assert (F_new @ x == 0).mean() > 0.05
    probability = gs.predict(model, result, F_new).probability
    np.testing.assert_allclose(probability, F_new @ x >= 0, atol=0.01)


def test_damping_sets_in_where_undamped_gamp_blows_up():
    instance, _, mean, _ = ridge_problem("factor", 450, 150)
    assert gs.GAMP(covariance="diagonal", damping=0).run(instance).status == "diverged"
    result = gs.GAMP(covariance="diagonal").run(instance)
    assert result.status == "converged"
    assert result.damping[0, -1] > 0
    np.testing.assert_allclose(result.estimate[0], mean, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-25, 1e22])
def test_extreme_units_change_nothing(scale):
    model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
    instance = model.sample(100, 1.0, seed=0)
    scaled = gs.Instance(instance.F * np.float32(scale), instance.y, model)
    expected = gs.GAMP().run(instance).estimate
    np.testing.assert_allclose(gs.GAMP().run(scaled).estimate, expected, atol=1e-4)


@pytest.mark.parametrize(("kind", "covariance"), [("offset", "diagonal"), ("correlated", "auto")])
def test_sparse_weights_are_recovered(kind, covariance):
    model = gs.Model(gs.priors.GaussBernoulli(0.2), gs.channels.Linear())
    F, x = features(kind, 120, 200), model.prior.draw(np.random.default_rng(2), 200)
    result = gs.GAMP(covariance=covariance).run(gs.Instance(F, F @ x, model))
    assert result.status == "converged"
    np.testing.assert_allclose(result.estimate[0], x, atol=1e-3)


def test_the_full_covariance_agrees_with_gamp_where_both_apply():
    instance = gs.Model(gs.priors.GaussBernoulli(0.2), gs.channels.Sign()).sample(200, 1.0, seed=0)
    full, diagonal = (gs.GAMP(covariance=c).run(instance) for c in ("full", "diagonal"))
    assert np.square(full.estimate - diagonal.estimate).mean() < 0.02 * diagonal["variance"].mean()
    assert full["variance"].mean() / diagonal["variance"].mean() == pytest.approx(1, abs=0.1)


def test_weights_seen_one_at_a_time_get_their_exact_posterior():
    model = gs.Model(gs.priors.Binary(), gs.channels.Linear(0.5))
    y = np.linspace(-2, 2, 30)
    result = gs.GAMP().run(gs.Instance(np.eye(30), y, model))
    np.testing.assert_allclose(result.estimate[0], np.tanh(y / 0.5), atol=1e-6)


@pytest.fixture(scope="module")
def digits():
    pixels, digit = load_digits(return_X_y=True)
    train, test = np.split(np.random.default_rng(0).permutation(len(digit)), [1200])
    return pixels[train], digit[train] % 2, pixels[test], digit[test] % 2


def test_digits_are_predicted_as_well_as_by_logistic_regression(digits):
    F, y, F_new, y_new = digits
    model = gs.Model(gs.priors.Gaussian(), gs.channels.Probit(1))
    with limit_threads(2):
        result = gs.GAMP().run(gs.Instance(F, y, model))
    assert result.status == "converged"
    error = gs.prediction_error(model, result, F_new, y_new)
    rival = 1 - LogisticRegression(solver="newton-cholesky").fit(F, y).score(F_new, y_new)
    assert error == pytest.approx(rival, abs=0.02)
    assert result.leave_one_out_error[0, -1] == pytest.approx(rival, abs=0.02)
    with limit_threads(1):
        assert gs.GAMP().run(gs.Instance(F, y, model)).identical(result)


def test_digits_with_sign_labels_are_reported_as_a_failure(digits):
    F, y, _, _ = digits
    result = gs.GAMP().run(gs.Instance(F, y, gs.Model(gs.priors.Gaussian(), gs.channels.Sign())))
    assert result.status == "diverged"
    assert np.isfinite(result.estimate).all()
