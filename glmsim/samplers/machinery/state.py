"""The state of a run: all that its chains depend on. It is flattened only to be stored."""

import collections
import json
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...arrays import Array, Arrays, Floats, Integers, Words
from ...compiled.jit import record_type

#: Raised whenever the arrays of a stored state change, with a step in `_upgraded`.
VERSION = 2
#: In place of a time of recovery: not yet; and never, since the chain started there.
SEARCHING, PLANTED = -1, -2


class Clock:
    """The counters of one chain: a NumPy record in kernels, and a row of int64 in `Chains`."""

    time: int  # sweeps done
    recovered: int  # when the teacher was first found
    stops: int  # rows of the log that are filled
    answer: int  # the rung that stands for the chain


CLOCK = record_type(Clock)


class Chains(NamedTuple):
    """Chains along the first axis, or one chain without it. Replicas are rungs that never swap."""

    clock: Integers
    stream: Words
    weights: Floats  # (walker, site)
    cache: Floats  # (walker, ...)
    energy: Floats  # (walker,)
    occupant: Integers  # (rung,): the walker on each rung
    accepted: Integers  # (rung,)
    swaps: Integers  # (rung,): accepted swaps with the next rung
    legs: Integers  # (walker,): visits to the first and the last rung, in turn
    tallies: Integers  # the moves' own counts
    totals: Floats  # the answer summed over sweeps: until now, and until the last two burn-ins


class Log(NamedTuple):
    """The chains at some stops, on axes (chain, stop, rung), before they become records."""

    weights: Array
    energy: Floats
    accepted: Integers
    answer: Integers  # (chain, stop)
    tallies: Integers  # (chain, stop, name)

    def rows(self, chosen: slice | Array) -> "Log":
        """Return the log of some of the stops."""
        return Log._make(values[:, chosen] for values in self)

    def answers(self) -> Array:
        """Return the weights that stand for each chain, on axes (chain, stop, site)."""
        return self.of_answer(self.weights, self.answer)

    @staticmethod
    def of_answer(values: Array, answer: Integers) -> Array:
        """Pick, from axes (chain, stop, rung, ...), the rung that was the answer at each stop."""
        if values.shape[2] == 1:
            return values[:, :, 0]
        return np.asarray(values[*np.indices(answer.shape, sparse=True), answer])


class Records(NamedTuple):
    """What is kept of the weights themselves. Each array has the chain on its first axis."""

    references: Array  # (waiting time, site)
    correlation: Floats  # (lag, waiting time)
    samples: Array  # (sample, site), as a ring


@dataclass
class RunState:
    """A run at one moment."""

    #: The settings and the instance of the run. None in a state of version 1, which has no such.
    origin: dict[str, Any] | None
    chains: Chains
    #: What the moves carry, with the chain on the first axis.
    private: Arrays
    #: Stops that some chains have reached and others have not.
    log: Log
    #: How many stops have been turned into records.
    kept: int
    #: The observables at the records, on axes (chain, record, ...).
    seen: Arrays
    records: Records

    @property
    def clocks(self) -> Array:
        """The chains' counters, by the names in `Clock`."""
        return self.chains.clock.view(CLOCK)[:, 0]

    def flattened(self) -> Arrays:
        """Return the state as arrays of numbers."""
        groups = {"moves_": self.private, "log_": self.log._asdict(), "seen_": self.seen}
        return {
            "version": np.array([VERSION]),
            "origin": np.frombuffer(json.dumps(self.origin).encode(), np.uint8),
            "kept": np.array([self.kept]),
            **self.chains._asdict(),
            **self.records._asdict(),
            **{start + name: v for start, group in groups.items() for name, v in group.items()},
        }

    @classmethod
    def of(cls, stored: Arrays) -> Self:
        """Read, without copying, the `flattened` arrays of this version or an earlier one."""
        try:
            arrays = _upgraded({k: v if v.flags.carray else v.copy() for k, v in stored.items()})
            groups: dict[str, Arrays] = collections.defaultdict(dict)
            for name, values in arrays.items():
                group, _, member = name.partition("_")
                groups[group][member] = values
            return cls(
                origin=json.loads(arrays["origin"].tobytes()),
                chains=Chains(**{name: arrays[name] for name in Chains._fields}),
                private=groups["moves"],
                log=Log(**groups["log"]),
                kept=int(arrays["kept"][0]),
                seen=groups["seen"],
                records=Records(**{name: arrays[name] for name in Records._fields}),
            )
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(
                f"state must be all that a sampler's begin or advance returned ({error!r})"
            ) from None


def _upgraded(arrays: Arrays) -> Arrays:
    """Return the arrays of a state in the layout of this version."""
    if "version" not in arrays:
        # Version 1 had the moves' arrays and counters among the chains', and no records at time 0.
        clock = arrays["clock"]
        moves = ("states", "grades", "sums", "distances", "ceiling", "widths")
        return {
            **dict.fromkeys(Records._fields, np.zeros((len(clock), 0))),
            **{f"moves_{name}" if name in moves else name: v for name, v in arrays.items()},
            "origin": np.frombuffer(b"null", np.uint8),
            "tallies": np.zeros((len(clock), 0), np.int64),
            "log_tallies": np.zeros((*arrays["log_answer"].shape, 0), np.int64),
            "cache": arrays["margins"],
            "clock": clock[:, :4].copy(),
            "moves_counters": clock[:, 6:].copy(),
        }
    if arrays["version"][0] > VERSION:
        raise ValueError("state was made by a later glmsim; upgrade glmsim to continue it")
    return arrays
