"""What a model does at large N, from the replica method and state evolution."""

from .capacity import storage_capacity
from .evolution import state_evolution
from .profiles import free_entropy, generalisation_errors
from .stationary import FixedPoint, fixed_point, fixed_points
from .transitions import Thresholds, thresholds

__all__ = [
    "FixedPoint",
    "Thresholds",
    "fixed_point",
    "fixed_points",
    "free_entropy",
    "generalisation_errors",
    "state_evolution",
    "storage_capacity",
    "thresholds",
]
