"""The theory that applies to given runs on a GLM."""

from dataclasses import dataclass

from ...predictions import Predictions
from ..model import Model


@dataclass(frozen=True)
class LargeN(Predictions):
    """State evolution, thresholds and thermal states, for independent entries."""

    model: Model
