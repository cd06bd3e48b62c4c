"""Distributions of one weight."""

from .base import Prior
from .binary import Binary
from .gauss_bernoulli import GaussBernoulli
from .gaussian import Gaussian

__all__ = ["Binary", "GaussBernoulli", "Gaussian", "Prior"]
