"""What passes between GAMP's solver and the forms of its iteration."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from ...arrays import Array

#: A prior's compiled `tilted`, of its parameters, A and B; and a channel's, of its own, y, ω and V.
Tilted = Callable[[Any, float, float], tuple[float, float, float]]
TiltedChannel = Callable[[Any, float, float, float], tuple[float, float, float]]


class Iterate(NamedTuple):
    """One iterate.

    Attributes
    ----------
    mean, variance
        Of each weight: a and v.
    omega, V
        The mean and the variance of each pre-activation, given all labels but its own.
    modes, signs
        Weights i ≠ j have the correlation Σ_k signs[k] modes[k, i] modes[k, j]. None means zero.
    z, z_variance
        The mean and the variance of each pre-activation given all labels, if the form has them.
    """

    mean: Array
    variance: Array
    omega: Array
    V: Array
    modes: Array | None = None
    signs: Array | None = None
    z: Array | None = None
    z_variance: Array | None = None


class Response(NamedTuple):
    """The output channel at an iterate: ln Z(y, ω; V), g = ∂_ω ln Z and d = −∂_ω g.

    `V` is the variance at which they were evaluated, which has a floor.
    """

    log_z: Array
    g: Array
    d: Array
    V: Array


class Form(Protocol):
    """A form of the iteration, which starts from given means and variances."""

    #: The latest iterate. Later steps leave its arrays alone.
    iterate: Iterate

    def step(self, response: Response, rate: float) -> None:
        """Take in the response to `iterate`, and move the share `rate` of a full step."""
