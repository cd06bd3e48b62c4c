"""Distributions of a label y given its pre-activation z."""

from .base import Channel, SignChannel
from .sign import Sign

__all__ = ["Channel", "Sign", "SignChannel"]
