"""The losses, each stated once. The energy of weights x is E = Σ_μ loss(y_μ, z_μ), with z = F x."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..compiled.jit import Formula, formula, specialised
from .channels import Channel
from .formulas import evaluate

if TYPE_CHECKING:
    from .instance import Instance

#: Each loss, and the channel's method that it rests on.
LOSSES = {
    "likelihood": "log_likelihood",
    "step": "violates",
    "hinge": "distance",
    "squared_hinge": "distance",
}


def resolve(loss: str | None, channel: Channel) -> str:
    """Return the name of `loss`, or of the channel's default, if the channel has such a loss."""
    if loss is None:
        loss = "hinge" if channel.noiseless else "likelihood"
    checks.choice("loss", loss, LOSSES)
    usable = [name for name, method in LOSSES.items() if hasattr(channel, method)]
    if channel.noiseless and "likelihood" in usable:
        usable.remove("likelihood")
    if loss not in usable:
        advice = f"use {' or '.join(map(repr, usable))}" if usable else f"define {LOSSES[loss]}"
        raise ValueError(f"loss={loss!r} is not defined for {channel!r}; {advice}")
    return loss


def loss_formula(loss: str, channel: Channel) -> Formula:
    """Return the loss as a formula of ``(channel.parameters, y, z)``."""
    return _loss_formula(loss, channel.compiled(LOSSES[loss]))


@specialised
def _loss_formula(name: str, method: Formula) -> Formula:
    def likelihood(channel: Any, y: float, z: float) -> float:
        return -float(method(channel, y, z))

    def step(channel: Any, y: float, z: float) -> float:
        return 1.0 if method(channel, y, z) else 0.0

    def hinge(channel: Any, y: float, z: float) -> float:
        return float(method(channel, y, z))

    def squared_hinge(channel: Any, y: float, z: float) -> float:
        distance = float(method(channel, y, z))
        return 0.5 * distance * distance

    return formula({f.__name__: f for f in (likelihood, step, hinge, squared_hinge)}[name])


def values(loss: str, channel: Channel, y: ArrayLike, z: ArrayLike) -> NDArray[np.float64]:
    """Return the loss of each label y at its pre-activation z."""
    return evaluate(loss_formula(loss, channel), channel.parameters, (y, z))


def energy(instance: "Instance", weights: NDArray[np.float64], loss: str) -> float:
    """Return the energy E of one vector of weights."""
    z = instance.matrix.times(weights)
    return float(values(loss, instance.model.channel, instance.y, z).sum())
