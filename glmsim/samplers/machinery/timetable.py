"""The times at which a run is looked at. Raising `sweeps` only ever appends to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Integers

_PER_DECADE = 20


@dataclass(frozen=True)
class Timetable:
    """The settings of a sampler that decide when something is recorded."""

    sweeps: int
    record: int | None
    waiting_times: tuple[int, ...]
    burn_in: int | None
    samples: int

    @cached_property
    def times(self) -> Integers:
        """The records. The last sweep is one of them only if it falls on the ladder."""
        return self._ladder(self.sweeps)

    @cached_property
    def lags(self) -> Integers:
        """The lags of the two-time correlation, the same for each waiting time."""
        return self._ladder(self.sweeps - min(self.waiting_times, default=self.sweeps))

    @cached_property
    def sample_times(self) -> Integers:
        """Times with `samples` of them to each doubling: the latest cover the run's second half."""
        times = _geometric(2, self.samples, self.sweeps) if self.samples else self.times[:0]
        return times[times > (self.burn_in or 0)]

    @property
    def discarded(self) -> int:
        """The burn-in. By default it is a power of two, from a quarter to a half of the run."""
        return 2 ** self.sweeps.bit_length() // 4 if self.burn_in is None else self.burn_in

    @cached_property
    def stops(self) -> Integers:
        """Every time at which the weights are needed."""
        burn_ins = _geometric(2, 1, self.sweeps) if self.burn_in is None else [self.burn_in]
        later = [wait + self.lags for wait in self.waiting_times]
        stops = np.unique(np.concatenate([self.times, self.sample_times, burn_ins, *later]))
        return np.asarray(stops[stops <= self.sweeps])

    def count_times(self) -> int:
        """Return about how many records there are, without listing a great many."""
        return self.sweeps // self.record + 2 if self.record else self.times.size + 1

    def _ladder(self, last: int) -> Integers:
        if self.record:
            return np.arange(0, last + 1, self.record)
        return np.append(0, _geometric(10, _PER_DECADE, last))


def _geometric(base: int, steps: int, last: int) -> Integers:
    """Return the whole numbers from 1 to `last` nearest to base^(k/steps)."""
    exponents = np.arange(steps * np.log(last + 1) / np.log(base) + 1) / steps
    times = np.unique(np.rint(float(base) ** exponents).astype(np.int64))
    return np.asarray(times[times <= last])
