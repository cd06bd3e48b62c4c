"""What a model does at large N, from the replica method and state evolution."""

from .capacity import storage_capacity
from .evolution import state_evolution
from .profiles import free_entropy, generalisation_errors
from .stationary import FixedPoint, fixed_point, fixed_points
from .thermal import PhaseDiagram, ThermalState, glass_temperature, phase_diagram, thermal_state
from .transitions import Thresholds, thresholds

__all__ = [
    "FixedPoint",
    "PhaseDiagram",
    "ThermalState",
    "Thresholds",
    "fixed_point",
    "fixed_points",
    "free_entropy",
    "generalisation_errors",
    "glass_temperature",
    "phase_diagram",
    "state_evolution",
    "storage_capacity",
    "thermal_state",
    "thresholds",
]
