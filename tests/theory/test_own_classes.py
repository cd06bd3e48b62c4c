"""The theory of priors and channels written as a user would: plainly, with no care for tails."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
import slow_theory
from scipy.integrate import quad
from scipy.special import log_ndtr

from glmsim import Model, theory
from glmsim.model.channels import Channel, Linear, Sign
from glmsim.model.normal import half_line, log_normal, tilted_normal
from glmsim.model.priors import Binary, Gaussian, Prior


@dataclass(frozen=True)
class Ternary(Prior):
    density: float

    @property
    def atoms(self):
        return {-1.0: self.density / 2, 0.0: 1 - self.density, 1.0: self.density / 2}

    def draw(self, rng, size):
        return rng.choice(list(self.atoms), size, p=list(self.atoms.values()))

    def tilted(self, precision, field):
        active = self.density * math.exp(-precision / 2)
        z = 1 - self.density + active * math.cosh(field)
        mean = active * math.sinh(field) / z
        return math.log(z), mean, active * math.cosh(field) / z - mean**2


@dataclass(frozen=True)
class HalfNormal(Prior):
    """x = low + |w|, whose density jumps at `low`."""

    low: float

    @property
    def kinks(self):
        return (self.low,)

    def draw(self, rng, size):
        return self.low + np.abs(rng.standard_normal(size))

    def log_density(self, x):
        return math.log(2) + log_normal(x, self.low, 1.0) if x > self.low else -math.inf

    def tilted(self, precision, field):
        log_z, mean, variance = tilted_normal(self.low, 1.0, precision, field)
        log_share, slope, curvature = half_line((mean - self.low) / math.sqrt(variance))
        mean += slope * math.sqrt(variance)
        return math.log(2) + log_z + log_share, mean, variance * (1 - curvature)


@dataclass(frozen=True)
class Outliers(Channel):
    """y = z plus noise of variance 0.01, or with probability `share` of variance 100."""

    share: float
    total: float = 1.0

    def draw(self, rng, z):
        return rng.normal(z, np.where(rng.random(z.shape) < self.share, 10, 0.1))

    def tilted(self, y, omega, variance):
        z = first = second = 0.0
        for weight, noise in ((self.total - self.share, 0.01), (self.share, 100.0)):
            v = variance + noise
            term = weight * math.exp(-((y - omega) ** 2) / (2 * v)) / math.sqrt(2 * math.pi * v)
            z += term
            first += term * (y - omega) / v
            second += term * ((y - omega) ** 2 / v - 1) / v
        return math.log(z), first / z, second / z - (first / z) ** 2

    def label_moments(self, omega, variance):
        return omega, variance + 0.01 * (1 - self.share) + 100 * self.share


@dataclass(frozen=True)
class Steps(Channel):
    """The label changes sign at 0 and at ±edge."""

    edge: float

    binary = True

    @property
    def kinks(self):
        return (-self.edge, 0.0, self.edge)

    def draw(self, rng, z):
        return np.sign(z * (z * z - self.edge**2))

    def tilted(self, y, omega, variance):
        z, first, second = (1 - y) / 2, 0.0, 0.0
        for kink, jump in ((-self.edge, y), (0.0, -y), (self.edge, y)):
            u = (omega - kink) / math.sqrt(variance)
            density = jump * math.exp(-u * u / 2) / math.sqrt(2 * math.pi * variance)
            z += jump * math.erfc(-u / math.sqrt(2)) / 2
            first += density
            second -= density * u / math.sqrt(variance)
        return math.log(z), first / z, second / z - (first / z) ** 2


def test_a_discrete_prior_gets_its_spinodal():
    model = Model(Ternary(0.4), Sign())
    expected = slow_theory.spinodal(model, 1, 40)[0]
    assert theory.thresholds(model).algorithmic == pytest.approx(expected, abs=1e-6)
    assert theory.fixed_point(Model(Ternary(0.4), Linear(1e-6)), 2).mmse < 1e-12


def test_a_jump_in_the_density_is_resolved_at_high_precision():
    mmse = theory.fixed_point(Model(HalfNormal(2), Linear(1e-8)), 2).mmse
    precision = 2 / (mmse + 1e-8)
    # Within 1/√precision of the jump, the cut narrows the posterior.
    cut = quad(lambda u: math.exp(-u * u - log_ndtr(u)) / (2 * math.pi), -20, 20)[0]
    expected = cut * math.sqrt(2 / math.pi / precision)
    assert 1 - precision * mmse == pytest.approx(expected, rel=1e-3)


def test_rare_outliers_far_beyond_the_spread_of_the_label_are_found():
    channel = Outliers(0.002)
    mmse = theory.fixed_point(Model(Gaussian(), channel), 2).mmse

    def information(y):
        log_z, g, _ = channel.tilted(y, 0.0, mmse)
        return 2 * math.exp(log_z) * g * g

    gain = quad(information, 0, 100, points=[0.3, 1, 3])[0]
    assert mmse == pytest.approx(1 / (1 + 2 * gain), rel=1e-7)


def test_a_channel_that_is_not_normalised_is_refused():
    with pytest.raises(ValueError, match=r"Outliers.* do not add up to 1"):
        theory.fixed_point(Model(Gaussian(), Outliers(0.1, total=1.01)), 2)


def test_labels_with_no_linear_or_quadratic_signal_never_let_gamp_start():
    # This edge makes E[z y] vanish, and E[z² y] does so by symmetry.
    edge = math.sqrt(2 * math.log(2))
    found = theory.thresholds(Model(Binary(), Steps(edge)))
    assert found.algorithmic is found.stability is None
    assert found.information == pytest.approx(1, abs=1e-6)  # a bit per label, a bit per weight
