"""The Bayes-optimal theory against the values of an independent implementation."""

import pytest

from glmsim import Model, theory
from glmsim.model.channels import Abs, Door, Linear, Probit, RandomLabels, ReLU, Sign
from glmsim.model.priors import Binary, GaussBernoulli, Gaussian

MODELS = {
    "Binary, Sign": Model(Binary(), Sign()),
    "Binary, Door": Model(Binary(), Door()),
    "Binary, Linear": Model(Binary(), Linear()),
    "Binary, Probit(0.01)": Model(Binary(), Probit(0.01)),
    "Binary, Probit(0.05)": Model(Binary(), Probit(0.05)),
    "Binary, Probit(0.1)": Model(Binary(), Probit(0.1)),
    "GaussBernoulli(0.2), Linear": Model(GaussBernoulli(0.2), Linear()),
    "GaussBernoulli(0.2), ReLU": Model(GaussBernoulli(0.2), ReLU()),
    "GaussBernoulli(0.2), Sign": Model(GaussBernoulli(0.2), Sign()),
    "Gaussian, Abs": Model(Gaussian(), Abs()),
    "Gaussian, Sign": Model(Gaussian(), Sign()),
}


def test_thresholds(reference):
    for name, expected in reference["thresholds"].items():
        found = theory.thresholds(MODELS[name])
        assert {key: getattr(found, key) for key in expected} == pytest.approx(expected, abs=1e-6)


def test_fixed_points(reference):
    for name, rows in reference["fixed_points"].items():
        for row in rows:
            found = vars(theory.fixed_point(MODELS[name], row["alpha"])) | {"alpha": row["alpha"]}
            assert {key: found[key] for key in row} == pytest.approx(row, abs=1e-7)


def test_state_evolution(reference):
    for row in reference["state_evolution"]["Binary, Sign"]:
        overlap = theory.state_evolution(MODELS["Binary, Sign"], row["alpha"]).overlap
        assert overlap.sel(time=range(11)).values == pytest.approx(
            row["overlap_from_time_0"], abs=1e-7
        )


def test_storage_capacities(reference):
    found = {
        "binary": theory.storage_capacity(Model(Binary(), RandomLabels())),
        "spherical": theory.storage_capacity(Gaussian()),
        "spherical, margin 0.5": theory.storage_capacity(Gaussian(variance=4), margin=1),
    }
    assert found == pytest.approx(reference["storage_capacity"], abs=1e-7)
