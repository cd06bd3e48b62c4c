"""Distributions of one weight."""

from .base import Prior
from .binary import Binary

__all__ = ["Binary", "Prior"]
