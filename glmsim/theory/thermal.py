"""The finite-temperature replica theory of the binary perceptron."""

from ..glm.theory.thermal.diagram import (
    PhaseDiagram,
    annealing_threshold,
    phase_diagram,
    spinodal_alpha,
)
from ..glm.theory.thermal.line import Line, Point
from ..glm.theory.thermal.scope import covers
from ..glm.theory.thermal.state import ThermalState, glass_temperature, thermal_state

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
