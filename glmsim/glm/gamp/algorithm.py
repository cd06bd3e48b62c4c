"""Generalized approximate message passing: its settings, its start, and its trajectory.

From the prior's moments a and v, and g = 0, one iteration is

    V = F² v             ω = F a − V g,  with the g of the iteration before
    g = ∂_ω ln Z(y, ω; V),  where Z is P(y | z) averaged over z ~ N(ω, V)
    A = −(F²)ᵀ ∂_ω g     B = A a + Fᵀ g
    a, v = the moments of prior(x) exp(B x − A x²/2)

`diagonal` and `full` hold the forms of this step, `course` the loop round it, and `convergence`
the decision to stop.
"""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import ThreadpoolController

from ... import checks
from ...arrays import Array
from ...iterative.algorithm import Iterates, IterativeAlgorithm, Solver
from ...iterative.sums import average
from ...observables import Observe
from ..instance import Instance
from ..prediction import FreshExamples, leave_one_out_error
from ..starting_moments import starting_moments
from .beliefs import Beliefs, Iteration, Response
from .expectation_propagation import Full
from .iteration import Centred, Textbook
from .loop import Course
from .matrix_structure import FEW_WEIGHTS, SINGLE_RANGE, Features

_COVARIANCES = ("auto", "diagonal", "full")
_TIME_INDICES = ("correct", "historical")
_SINGLE_TOLERANCE = 1e-6  # the finest that single precision can honour
_SINGLE_SIGNAL = 1e7  # the signal-to-noise ratio up to which its rounding is well below the noise


@dataclass(frozen=True)
class GAMP(IterativeAlgorithm[Instance]):
    """Generalized approximate message passing, which estimates each weight's mean and variance.

    Parameters
    ----------
    iterations
        The budget. A run stops once it has converged, and its records hold their last value.
    tolerance
        A run has converged once a full step changes the means and standard deviations by less,
        relatively, and the fixed point is within √tolerance posterior deviations. Below 1e-6 all
        arithmetic is in float64.
    damping
        The share of the old fields that a step keeps, from 0 to below 1. By default there is none
        until the iteration oscillates or blows up, and then as much as it needs.
    start
        ``"prior"``, or for an informed start ``"teacher"``, N weights, a trajectory, or an
        algorithm to run first. Posterior means are rounded to what a discrete prior allows.
    covariance
        ``"diagonal"`` is GAMP proper. ``"full"`` keeps the correlations between the weights, at
        min(N, M) times the cost; ``"auto"`` does so for small problems, and if it finds
        correlated features or an outlier. The trajectory's attribute ``form`` names the choice.
    time_indices
        ``"historical"`` iterates the TAP equations with the wrong time indices, to show that they
        fail. It makes no adjustment to the features, and damps only if `damping` says so.
    target
        The cosine with the teacher that defines ``recovery_time``. The model sets the default.
    test_examples
        If positive, ``test_error`` is recorded on this many fresh examples from the teacher.
    snapshots
        Whether to keep the means and variances of every iteration.
    observe
        Your own quantities to record of the means, as ``{"name": lambda x, instance: number}``.
    """

    iterations: int = 1000
    tolerance: float = 1e-6
    damping: float | None = None
    start: Any = "prior"
    covariance: str = "auto"
    time_indices: str = "correct"
    target: float | None = None
    test_examples: int = 0
    snapshots: bool = False
    observe: Observe | None = field(default=None, hash=False, kw_only=True)

    dynamics: ClassVar[str] = "message passing"
    _problem = Instance

    def _checked(self) -> dict[str, Any]:
        fields = super()._checked() | {
            "covariance": checks.choice("covariance", self.covariance, _COVARIANCES),
            "time_indices": checks.choice("time_indices", self.time_indices, _TIME_INDICES),
            "test_examples": checks.count("test_examples", self.test_examples, at_least=0),
            "snapshots": checks.flag("snapshots", self.snapshots),
        }
        if self.damping is not None:
            fields["damping"] = checks.number("damping", self.damping, at_least=0, below=1)
        if self._historical and self.covariance == "full":
            raise ValueError("time_indices='historical' has no form with covariance='full'")
        if self.test_examples and "test_error" in (self.observe or ()):
            raise ValueError("observe cannot record 'test_error', which test_examples records")
        return fields

    @property
    def _historical(self) -> bool:
        return self.time_indices == "historical"

    def result_bytes(self, n: int) -> int:
        """Return about how large a trajectory on `n` uncorrelated weights is."""
        modes = n if n <= FEW_WEIGHTS else 0
        return super().result_bytes(n) + 8 * n * (
            2 * (self.iterations + 1) * self.snapshots + modes
        )

    def _solver(
        self, instance: Instance, start: Array | None, seed: np.random.SeedSequence
    ) -> Solver:
        start_seed, test_seed = seed.spawn(2)
        test = (
            FreshExamples(instance, self.test_examples, test_seed) if self.test_examples else None
        )
        moments = starting_moments(instance, start, start_seed)
        features = Features.of(instance.matrix)
        form = self._form(instance, features)
        begin = self._iteration(instance, features, form, *moments)
        course = Course(instance, features, begin, self._fixed_rate, self.tolerance)
        return _Run(self, instance, course, form, test)

    @property
    def _fixed_rate(self) -> float | None:
        if self.damping is None and not self._historical:
            return None
        return 1 - (self.damping or 0.0)

    def _form(self, instance: Instance, features: Features) -> str:
        """Return the name of the cheapest form of the iteration that suits the problem."""
        if self._historical:
            return "diagonal"
        if self.covariance == "full" or (
            self.covariance == "auto" and features.need_covariance(instance.model)
        ):
            return "full"
        return "diagonal" if features.centre is None else "offset"

    def _iteration(
        self, instance: Instance, features: Features, form: str, mean: Array, variance: Array
    ) -> Callable[[], Iteration]:
        """Return what begins the iteration."""
        if form == "full":
            return functools.partial(Full, instance, mean, variance)
        if form == "offset" and features.centre is not None:
            return functools.partial(Centred, instance, mean, variance, features.centre)
        single = (
            features.suit_single_precision
            and _suits_single_precision(instance, features)
            and not 0 < self.tolerance < _SINGLE_TOLERANCE
        )
        dtype = np.float32 if single else np.float64
        return functools.partial(
            Textbook, instance, mean, variance, features, dtype, self._historical
        )

    def _record(
        self,
        instance: Instance,
        beliefs: Beliefs,
        response: Response,
        rate: float,
        test: FreshExamples | None,
    ) -> dict[str, Any]:
        record: dict[str, Any] = {"damping": 1 - rate, "mean_variance": average(beliefs.variance)}
        if (error := leave_one_out_error(instance, beliefs, response)) is not None:
            record["leave_one_out_error"] = error
        if test:
            record["test_error"] = test.error(beliefs.mean, beliefs.variance)
        if self.snapshots:
            record |= {"snapshots": beliefs.mean, "variance_snapshots": beliefs.variance}
        return record


@dataclass
class _Run(Solver):
    settings: GAMP
    instance: Instance
    course: Course
    form: str
    test: FreshExamples | None

    def iterates(self) -> Iterates:
        # BLAS rounds differently with its number of threads, so `Full` brings its own.
        with _thread_pools().limit(limits=1) if self.form == "full" else contextlib.nullcontext():
            for beliefs, response in self.course:
                self._last, rate = beliefs, self.course.rate
                record = self.settings._record(self.instance, beliefs, response, rate, self.test)
                yield beliefs.mean, record

    def results(self) -> tuple[dict[str, Any], dict[str, Any]]:
        self.status = self.course.status
        attrs = {"form": self.form, "time_indices": self.settings.time_indices}
        return _posterior(self._last), attrs


def _suits_single_precision(instance: Instance, features: Features) -> bool:
    """Return whether rounding z to float32 loses nothing beside the prior's width and the noise."""
    prior, channel = instance.model.prior, instance.model.channel
    if not 1 / SINGLE_RANGE < prior.second_moment < min(SINGLE_RANGE, 1e3 * prior.moments[1]):
        return False
    if channel.binary or channel.noiseless:
        return True
    labels = instance.y[:64]
    precision = -channel.evaluate("tilted", labels, labels, 0.0)[2].min()
    square = prior.second_moment * features.row_totals[1].max() * instance.matrix.scale**2
    return bool(precision * square < _SINGLE_SIGNAL)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    """Find the BLAS libraries, which takes longer than a small run."""
    return ThreadpoolController()


def _posterior(beliefs: Beliefs) -> dict[str, Any]:
    variables: dict[str, Any] = {"variance": (("site",), beliefs.variance)}
    if beliefs.modes is not None:
        variables["covariance_modes"] = (("mode", "site"), beliefs.modes)
        variables["covariance_signs"] = (("mode",), beliefs.signs)
    return variables
