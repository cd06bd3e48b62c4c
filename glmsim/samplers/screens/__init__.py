"""Cheap lower bounds on the energy of a flip, which settle most rejections.

A screen only ever rejects a flip that the exact energy would reject too, so the chain is unchanged.
All but `curves` serve sign labels. With the margin h = y z of an example, flipping weight i lowers
h by c = 2 x_i y F_i. The screen keeps a byte for each h, and reads a small copy of column i.
"""

from ...model import Instance
from .base import NO_SCREEN, Screen, loss_at, loss_is_of_sign
from .bits import bit_screen
from .bytes import byte_screen
from .curves import curve_screen, is_curved
from .squares import square_screen

__all__ = ["Screen", "choose_screen", "loss_at", "loss_is_of_sign"]


def choose_screen(instance: Instance, loss: str) -> Screen:
    """Return the best screen there is for `loss` on `instance`."""
    if not loss_is_of_sign(instance.model.channel, loss):
        return curve_screen(instance) if is_curved(instance, loss) else NO_SCREEN
    if loss == "squared_hinge":
        return NO_SCREEN if instance.matrix.packed else square_screen(instance)
    return (bit_screen if instance.matrix.packed else byte_screen)(instance, loss)
