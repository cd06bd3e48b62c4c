"""What every channel provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ..formulas import Formulas


@dataclass(frozen=True)
class Channel(Formulas, ABC):
    """The distribution P(y | z) of a label given its pre-activation.

    Each loss that samplers can use rests on one further compiled method of ``(self, y, z)``:

    ``log_likelihood``
        ln P(y | z), for a noisy channel.
    ``violates``
        Whether z, without noise, would give another label than y: the step loss.
    ``distance``
        How far z is from the nearest value that gives y without noise: the two hinges.

    A class whose ``log_likelihood`` is smooth and concave in z can speed up binary samplers with
    two more: ``slopes``, compiled, returns its first two derivatives in z, and the property
    ``roughness`` is at least the size of the third.
    """

    #: Whether labels are ±1, rather than real numbers.
    binary: ClassVar[bool] = False
    #: Whether P(y | z) = P(y | −z).
    even: ClassVar[bool] = False
    #: Whether labels depend on z at all, and so on a teacher.
    has_teacher: ClassVar[bool] = True
    #: No real label is below this.
    lowest_label: ClassVar[float] = -math.inf

    @abstractmethod
    def draw(self, rng: np.random.Generator, z: NDArray[np.float64]) -> NDArray[np.float64]:
        """Draw a label for each pre-activation."""

    @abstractmethod
    def tilted(self, y: float, omega: float, variance: float) -> tuple[float, float, float]:
        """Return ln Z and its first two derivatives in ω, where Z = E P(y | ω + √variance w).

        This method is compiled.
        """

    @property
    def noiseless(self) -> bool:
        """Whether a label is a hard constraint on z, so that there is no finite likelihood."""
        return False

    @property
    def kinks(self) -> tuple[float, ...]:
        """The values of z at which P(y | z) is not smooth, or changes fastest."""
        return ()

    @property
    def atoms(self) -> tuple[float, ...]:
        """The labels for which Z is a probability. For all others it is a density."""
        return (-1.0, 1.0) if self.binary else ()

    @cached_property
    def discrete(self) -> bool:
        """Whether the atoms are the only labels."""
        if self.binary or not self.atoms:
            return self.binary
        return bool(abs(np.exp(self.evaluate("tilted", self.atoms, 0.0, 1.0)[0]).sum() - 1) < 1e-9)

    def label_moments(
        self, omega: NDArray[np.float64], variance: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the mean and the variance of the label when z is N(ω, variance).

        The arguments are arrays of one shape. A channel with real labels overrides this.
        """
        if not self.discrete:
            raise TypeError(
                f"{type(self).__name__} has real labels, so it must define label_moments; "
                "if its labels are discrete, set binary = True or list them in atoms"
            )
        labels = np.reshape(self.atoms, (-1,) + (1,) * np.ndim(omega))
        probability = np.exp(self.evaluate("tilted", labels, omega, variance)[0])
        mean = np.sum(probability * labels, axis=0)
        return mean, np.sum(probability * (labels - mean) ** 2, axis=0)


@dataclass(frozen=True)
class SignChannel(Channel, ABC):
    """A channel whose label, without noise, is the sign of z. The sign of 0 is +1."""

    binary = True

    @property
    def kinks(self) -> tuple[float, ...]:
        return (0.0,)

    def violates(self, y: float, z: float) -> bool:
        return (z < 0) != (y < 0)

    def distance(self, y: float, z: float) -> float:
        shortfall = -y * z
        return shortfall if shortfall > 0 else 0.0
