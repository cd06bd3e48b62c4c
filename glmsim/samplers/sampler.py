"""What all samplers share: their common settings, and the way a run begins, advances and ends."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from .. import checks
from ..description import Description
from ..model import Instance, Model, losses
from ..recovery import Recovery, checked_target
from ..trajectory import State, check_instance, trajectory
from . import engine, records, report
from .chain import PLANTED, Floats, Integers, Moves
from .conditionals import Draws, conditional_of
from .driver import Rules
from .flips import Flips
from .starts import checked_start, is_given, is_the_teacher, starting_weights
from .temperatures import for_kernels
from .timetable import Timetable
from .walks import Walks

MOST_SWEEPS = 10**13
_shared_timetable = lru_cache(maxsize=8)(Timetable)


@dataclass(frozen=True)
class Sampler(Description, ABC):
    """Markov chains on P(x) ∝ prior(x) exp(−E/T), with E the sum of a loss over the examples.

    Parameters
    ----------
    sweeps
        The length of a run. A sweep is N attempted moves.
    loss
        ``"likelihood"``, ``"step"``, ``"hinge"`` or ``"squared_hinge"``. The default is the
        likelihood for a noisy channel and the hinge for a noiseless one.
    chains
        The number of independent repeats. They run on all cores.
    start
        ``"prior"``, ``"teacher"``, weights (one vector, or a row for each chain), a trajectory,
        or an algorithm to run first. Posterior means are rounded to what a discrete prior allows.
    order
        Sites are tried in ``"random"`` order, or ``"sequential"``.
    record
        Record every so many sweeps. By default, twenty times a decade.
    snapshots
        Whether to keep the weights at each record.
    waiting_times
        The t_w at which to measure the correlation C(t_w, t_w + t).
    burn_in
        Sweeps left out of `posterior_mean` and `samples`, in which the steps of continuous
        weights are tuned. By default a quarter to a half of the run is left out, and the first 128
        sweeps tune.
    samples
        How many vectors of weights to keep, from the second half of the run, for `predict`.
        A run that is still changing its temperature then keeps none.
    target
        The cosine with the teacher from which it counts as found. The default suits the model,
        and is 0.99 for the binary perceptron. A chain that starts there has not found it.
    stop_at_recovery
        Whether a chain halts there.
    """

    sweeps: int
    _: KW_ONLY
    loss: str | None = None
    chains: int = 1
    start: Any = "prior"
    order: str = "random"
    record: int | None = None
    snapshots: bool = False
    waiting_times: Sequence[int] | None = ()
    burn_in: int | None = None
    samples: int = 16
    target: float | None = None
    stop_at_recovery: bool = False

    def _checked(self) -> dict[str, Any]:
        sweeps = checks.count("sweeps", self.sweeps, at_most=MOST_SWEEPS)
        waits = np.atleast_1d(
            np.array(() if self.waiting_times is None else self.waiting_times, object)
        )
        clean = {
            "sweeps": sweeps,
            "chains": checks.count("chains", self.chains),
            "start": checked_start(self.start),
            "order": checks.choice("order", self.order, ("random", "sequential")),
            "snapshots": checks.flag("snapshots", self.snapshots),
            "waiting_times": tuple(
                sorted(
                    {checks.count("waiting_times", w, at_least=0, at_most=sweeps) for w in waits}
                )
            ),
            "samples": checks.count("samples", self.samples, at_least=0, at_most=10**5),
            "target": checked_target(self.target),
            "stop_at_recovery": checks.flag("stop_at_recovery", self.stop_at_recovery),
        }
        if self.loss is not None:
            clean["loss"] = checks.choice("loss", self.loss, losses.LOSSES)
        if self.record is not None:
            clean["record"] = checks.count("record", self.record)
        if self.burn_in is not None:
            clean["burn_in"] = checks.count("burn_in", self.burn_in, at_least=0, below=sweeps)
        return clean

    def run(self, instance: Instance, seed: checks.Seed = None) -> xr.Dataset:
        """Run the chains on `instance`, and return their trajectories."""
        state = self.begin(instance, seed)
        while not self.finished(state):
            state = self.advance(instance, state, seconds=0.4)
        return self.finish(instance, state)

    def check(self, model: Model) -> None:
        """Raise if these settings do not suit `model`."""
        self.refuse_scans()
        loss = losses.resolve(self.loss, model.channel)
        if self._gibbs and not (model.prior.binary or conditional_of(model, loss, self._bayesian)):
            raise ValueError(
                f"the Gibbs rule has no exact draw for {model!r} with loss={loss!r} at this "
                "temperature; use Metropolis (in Annealing, rule='metropolis'), which samples the "
                "same distribution, or for linear labels loss='squared_hinge'"
            )
        if self.stop_at_recovery and not model.channel.has_teacher:
            raise ValueError(f"stop_at_recovery needs a teacher, which {model.channel!r} has not")

    def begin(self, instance: Instance, seed: checks.Seed = None) -> State:
        """Return the state at time 0."""
        check_instance(instance)
        self.check(instance.model)
        if self.stop_at_recovery and instance.teacher is None:
            raise ValueError("stop_at_recovery needs an instance that has a teacher")
        walkers = self._ladder.size
        working = self.chains * (32 * walkers * (instance.n + instance.m) + 100 * instance.n)
        checks.fits_in_memory(
            f"This {type(self).__name__} run", working + 2 * self.result_bytes(instance.n)
        )
        seeds = [chain.spawn(2) for chain in checks.seed(seed).spawn(self.chains)]
        starts = starting_weights(self.start, instance, [pair[0] for pair in seeds], walkers)
        runner = self._engine(instance)
        there = [is_given(self.start) and runner.rules.recovery.reached(x[0]) for x in starts]
        planted = np.logical_or(there, is_the_teacher(self.start))
        return runner.begin(starts, [pair[1] for pair in seeds], planted)

    def advance(self, instance: Instance, state: State, seconds: float) -> State:
        """Go on for about `seconds` of wall time. The arrays of `state` may be reused."""
        return self._engine(instance).advance(state, seconds)

    def finished(self, state: State) -> bool:
        """Return whether every chain has ended."""
        return engine.finished(state, self._timetable, self.stop_at_recovery)

    def progress(self, state: State) -> float:
        """Return the share of the sweeps that is done."""
        done = engine.clocks(state)["time"] / self.sweeps
        return float(np.where(engine.halted(state, self.stop_at_recovery), 1, done).mean())

    def finish(self, instance: Instance, state: State) -> xr.Dataset:
        """Return the trajectory of a finished state."""
        if not self.finished(state):
            raise ValueError("state has sweeps left; advance it until finished(state) is true")
        runner = self._engine(instance)
        variables, coords = report.variables(runner, state, self._walker_dimension, self._ladder[0])
        extra_variables, extra_coords = self._extras(state)
        planted = {"planted": 1} if (engine.clocks(state)["recovered"] == PLANTED).all() else {}
        return trajectory(
            self, instance, "sweeps", variables | extra_variables, coords | extra_coords,
            loss=runner.loss, burn_in=self._timetable.discarded, **planted,
        )  # fmt: skip

    def continues(self, earlier: object) -> bool:
        """Return whether this is `earlier` with as many sweeps or more, and no other change."""
        if not isinstance(earlier, Sampler) or earlier.sweeps > self.sweeps:
            return False
        return self._steady and dataclasses.replace(earlier, sweeps=self.sweeps) == self

    def result_bytes(self, n: int) -> int:
        """Return about how large a trajectory on `n` weights is."""
        walkers = self._ladder.size
        per_record = (
            3 + 4 * walkers + len(self._timetable.waiting_times) + self.snapshots * n * walkers
        )
        per_record += min(self.chains, records.COMPARED_CHAINS)
        per_chain = self._timetable.count_times() * per_record + (2 + self.samples // 2) * n
        return 8 * self.chains * per_chain

    # What a kind of sampler decides.

    @abstractmethod
    def _schedule(self, instance: Instance, loss: str) -> Callable[[Integers], Floats] | float:
        """Return the temperature, or the function that gives it for sweeps counted from 0."""

    @property
    def _steady(self) -> bool:
        return True

    @property
    def _bayesian(self) -> bool:
        """Whether the temperature is 1 throughout."""
        return False

    @property
    def _gibbs(self) -> bool:
        return False

    @property
    def _ladder(self) -> Floats:
        """The temperature of each walker, as a multiple of the schedule's."""
        return np.ones(1)

    @property
    def _walker_dimension(self) -> str | None:
        return None

    def _interaction(self) -> tuple[float, bool]:
        """Return the coupling of each pair of walkers, and whether they swap."""
        return 0.0, False

    def _extras(self, state: State) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return further variables and coordinates of the trajectory."""
        return {}, {}

    @property
    def _timetable(self) -> Timetable:
        waits = tuple(self.waiting_times or ())
        return _shared_timetable(self.sweeps, self.record, waits, self.burn_in, self.samples)

    def _engine(self, instance: Instance) -> engine.Engine:
        model = instance.model
        loss = losses.resolve(self.loss, model.channel)
        schedule = self._schedule(instance, loss)
        rules = Rules(
            for_kernels(self._ladder), *self._interaction(), Recovery.of(instance, self.target),
            self.stop_at_recovery, -1 if self.burn_in is None else self.burn_in,
        )  # fmt: skip
        moves = self._moves(instance, loss)
        return engine.Engine(
            instance, loss, moves, rules, self._timetable, self.snapshots, schedule
        )

    def _moves(self, instance: Instance, loss: str) -> Moves:
        sequential = self.order == "sequential"
        if instance.model.prior.binary:
            lone = self._ladder.size == 1
            return Flips(
                instance,
                loss,
                gibbs=self._gibbs,
                sequential=sequential,
                lone=lone,
                steady=self._steady,
            )
        if self._gibbs and (conditional := conditional_of(instance.model, loss, self._bayesian)):
            return Draws(instance, loss, conditional, sequential=sequential)
        return Walks(instance, loss, sequential=sequential, burn_in=self.burn_in)
