"""Any loss averaged over a Gaussian pre-activation, by quadrature between its kinks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from ..compiled.jit import kernel, specialised, summation
from ..compiled.special import exp
from ..model import losses
from .instance import Instance

_REACH = 8.0  # standard deviations
_RULE = np.stack(np.polynomial.legendre.leggauss(24))


def smoother(instance: Instance, loss: losses.Term) -> Callable[[Array, Array], Array]:
    """Return a function of ω and V that gives E loss(y, ω + √V t) and two derivatives in ω."""
    channel, y = instance.model.channel, instance.y
    # A distance to a real label bends where z is ±y, and one to a symmetric set bends at zero.
    kinks = [np.full_like(y, z) for z in {-np.inf, 0.0, *loss.kinks, np.inf}]
    cuts = np.sort(np.stack(kinks + [y, -y] * (not channel.binary), axis=1), axis=1)
    loop = _smooth(loss.value)

    def smoothed(omega: Array, V: Array) -> Array:
        results = np.empty((3, y.size))
        loop(loss.parameters, y, omega - loss.margin * y, np.sqrt(V), cuts, _RULE, results)
        return results

    return smoothed


@specialised
def _smooth(loss: losses.Value) -> Callable[..., None]:
    """Build the kernel. Derivatives come from Stein's lemma: E[t f]/√V and E[(t² − 1) f]/V."""

    @summation
    def panel(
        parameters: Any, y: float, omega: float, std: float, low: float, high: float, rule: Array
    ) -> tuple[float, float, float]:
        # Without the value at ω, which the derivatives ignore, they stay accurate as V vanishes.
        base, half = loss(parameters, y, omega), (high - low) / 2
        zeroth = first = second = 0.0
        for k in range(rule.shape[1]):
            t = low + half * (1 + rule[0, k])
            term = rule[1, k] * exp(-0.5 * t * t) * (loss(parameters, y, omega + std * t) - base)
            zeroth, first, second = zeroth + term, first + t * term, second + (t * t - 1) * term
        norm = half / math.sqrt(2 * math.pi)
        return norm * zeroth, norm * first / std, norm * second / (std * std)

    @kernel
    def smooth(
        parameters: Any,
        y: Array,
        omega: Array,
        std: Array,
        cuts: Array,
        rule: Array,
        results: Array,
    ) -> None:
        for mu in range(y.size):
            value, slope, curvature = loss(parameters, y[mu], omega[mu]), 0.0, 0.0
            for k in range(cuts.shape[1] - 1):
                left, right = cuts[mu, k] - omega[mu], cuts[mu, k + 1] - omega[mu]
                for side in (-_REACH, 0.0):
                    low, high = max(left / std[mu], side), min(right / std[mu], side + _REACH)
                    if high > low:
                        a, b, c = panel(parameters, y[mu], omega[mu], std[mu], low, high, rule)
                        value, slope, curvature = value + a, slope + b, curvature + c
            results[0, mu], results[1, mu], results[2, mu] = value, slope, curvature

    return smooth
