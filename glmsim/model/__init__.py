"""What the problem is: priors, channels, losses, models and their instances."""

from . import channels, priors
from .instance import Instance
from .model import Model

__all__ = ["Instance", "Model", "channels", "priors"]
