"""The finite-temperature replica theory of the binary perceptron."""

from .diagram import PhaseDiagram, annealing_threshold, phase_diagram, spinodal_alpha
from .line import Line, Point
from .scope import covers
from .state import ThermalState, glass_temperature, thermal_state

__all__ = [
    "Line",
    "PhaseDiagram",
    "Point",
    "ThermalState",
    "annealing_threshold",
    "covers",
    "glass_temperature",
    "phase_diagram",
    "spinodal_alpha",
    "thermal_state",
]
