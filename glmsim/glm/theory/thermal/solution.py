"""Replica-symmetric solutions at a given depth and temperature, with α as the output.

At one temperature the solutions lie on one curve, which starts at m = 0 and ends at the teacher.
α folds back along it at each spinodal, and at low temperature so does m̂. The curve is therefore
followed in its *depth*: the logarithm of the exponent λ in ``1 − q ≈ exp(−λ)`` for large fields.
Depth grows all along the curve, and is an explicit function of m̂ and q̂/m̂.
"""

import math

import numpy as np

from .examples import Loss, boundary_fields, student_fields
from .weights import moments, weight_fields

DEEPEST = math.log(140.0)
"""Here 1 − q is about 10⁻⁶⁰, and a solution equals the teacher in double precision."""

COLDEST = 1e-24
"""Results differ from their limit at T = 0 by order √T at most, so a lower T changes nothing."""


class Solution:
    """The replica equations at a trial value of ln(q̂/m̂). They hold when `mismatch` is zero.

    With G the slope of ln Z in u, the two that remain after m and q are eliminated read
    ``m̂ = α √(2/πv) E G`` on the teacher's boundary, which gives α, and ``q̂ = α ⟨G²⟩/v``.
    """

    def __init__(self, loss: Loss, temperature: float, depth: float, log_ratio: float) -> None:
        self.loss, self.temperature = loss, temperature
        self.depth, self.log_ratio = depth, log_ratio
        ratio = math.exp(log_ratio)
        self.m_hat = math.exp(depth) / (2 * (1 - ratio) if ratio < 0.5 else 0.5 / ratio)
        self.q_hat = ratio * self.m_hat
        self.overlap, self.variance, scatter = moments(self.m_hat, self.q_hat)
        self.replica_overlap = self.overlap**2 + scatter

        m, q, v = self.overlap, self.replica_overlap, self.variance
        self.strength = loss.strength(v, temperature)
        u, weight = boundary_fields(math.sqrt(scatter / v))
        pull = float(weight @ loss.response(u, self.strength).slope)
        self.alpha = self.m_hat * math.sqrt(math.pi * v / 2) / pull

        tilt = m * math.sqrt(v / q) / math.sqrt(scatter)
        self.fields, self.log_weight = student_fields(math.sqrt(q / v), tilt)
        self.response = loss.response(self.fields, self.strength)
        self._weight = self.alpha * np.exp(self.log_weight)
        self.mismatch = math.log(self.q_hat * v / (self._weight @ self.response.slope**2))

    @property
    def heat(self) -> float:
        """Energy per weight, over T."""
        return float(self._weight @ self.response.heat)

    @property
    def free_entropy(self) -> float:
        """ln Z per weight, as a sum of terms that each vanish at the teacher."""
        noise, weight = weight_fields(self.m_hat, self.q_hat)
        h = self.m_hat + noise
        # m̂(1 − tanh h) + ln 2cosh h − h, whose mean is E ln 2cosh h − m m̂.
        terms = 2 * self.m_hat * np.exp(-np.logaddexp(0, 2 * h)) + np.logaddexp(0, -2 * h)
        log_z = self.response.log_z
        if self.strength < 1e-5:
            # Z is too near 1 for its logarithm: integrate ∂ ln Z/∂b by the midpoint rule.
            log_z = -2 * self.loss.response(self.fields, self.strength / 2).heat
        return float(weight @ terms - self.q_hat * self.variance / 2 + self._weight @ log_z)

    @property
    def entropy(self) -> float:
        """Entropy per weight."""
        return self.free_entropy + self.heat

    @property
    def replicon(self) -> float:
        """``1 − α ⟨g′²⟩ E sech⁴ h``, which is positive while replica symmetry is locally stable."""
        noise, weight = weight_fields(self.m_hat, self.q_hat)
        sech = 1 / np.cosh(self.m_hat + noise)
        weights = weight @ (sech**2 / self.variance) ** 2
        return float(1 - weights * (self._weight @ self.response.curvature**2))


def solve(loss: Loss, temperature: float, depth: float) -> Solution:
    """Return the solution at this depth.

    Near the teacher and at low T the equations have a second root, q̂ ≈ m̂, that is not connected
    to m = 0. The mismatch is concave between the two, so secant steps from below reach the first.
    """
    trial, slope = Solution(loss, temperature, depth, -1.0), 1.0
    for _ in range(100):
        if abs(trial.mismatch) < 1e-11:
            return trial
        step = -trial.mismatch / slope
        last, trial = trial, Solution(loss, temperature, depth, trial.log_ratio + step)
        slope = (trial.mismatch - last.mismatch) / step
    raise ArithmeticError(f"the replica equations did not converge at T = {temperature:g}")
