"""Parallel tempering."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model import Instance
from ..trajectory import State
from .chain import Floats
from .engine import clocks
from .sampler import Sampler
from .temperatures import checked_temperatures


@dataclass(frozen=True)
class ParallelTempering(Sampler):
    """Metropolis chains on a ladder of temperatures, whose neighbours swap their weights.

    After each sweep, swaps are offered to the even pairs of rungs or to the odd pairs, in turn.
    The answer is the coldest rung. The trajectory adds each pair's `swap_rate`, and `round_trips`:
    how often weights went from the coldest rung to the hottest and back.

    Parameters
    ----------
    sweeps
        Sweeps of each rung, so a run costs that many times more.
    temperatures
        Two or more, in any order, from 0 to infinity.

    For the other parameters, see `Sampler`.
    """

    temperatures: Sequence[float]

    def _checked(self) -> dict[str, Any]:
        ladder = np.sort(checked_temperatures("temperatures", self.temperatures))
        if np.unique(ladder).size < max(2, ladder.size):
            raise ValueError(
                f"temperatures must be two or more distinct values, not {ladder.tolist()}"
            )
        return super()._checked() | {"temperatures": tuple(ladder.tolist())}

    def _schedule(self, instance: Instance, loss: str) -> float:
        return 1.0

    @property
    def _ladder(self) -> Floats:
        return np.array(self.temperatures)

    @property
    def _walker_dimension(self) -> str:
        return "rung"

    def _interaction(self) -> tuple[float, bool]:
        return 0.0, True

    def _extras(self, state: State) -> tuple[dict[str, Any], dict[str, Any]]:
        pairs = np.arange(len(self.temperatures) - 1)
        offers = (clocks(state)["time"][:, None] + 1 - pairs % 2) // 2
        variables = {
            "swap_rate": (("chain", "rung_pair"), state["swaps"][:, :-1] / np.maximum(offers, 1)),
            "round_trips": ("chain", (np.maximum(state["legs"] - 1, 0) // 2).sum(1)),
            "rung_temperature": ("rung", self._ladder),
        }
        return variables, {}
