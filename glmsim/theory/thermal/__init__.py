"""The finite-temperature replica theory of the binary perceptron."""

from .diagram import PhaseDiagram, phase_diagram
from .line import Line, Point
from .scope import covers
from .state import ThermalState, glass_temperature, thermal_state

__all__ = [
    "Line",
    "PhaseDiagram",
    "Point",
    "ThermalState",
    "covers",
    "glass_temperature",
    "phase_diagram",
    "thermal_state",
]
