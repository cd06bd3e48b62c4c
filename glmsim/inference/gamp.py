"""Generalized approximate message passing: its settings, its start, and its trajectory."""

import contextlib
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from .. import checks
from ..description import Description
from ..model import Instance
from ..trajectory import DEFAULT_TARGET, check_instance
from .beliefs import Beliefs, Iteration, Response
from .course import Course
from .diagonal import Centred, Textbook
from .features import SINGLE_RANGE, Features
from .full import Full
from .history import History
from .passes import Array
from .prediction import FreshExamples, leave_one_out_error
from .start import checked_start, start_name, starting_moments
from .sums import average

_COVARIANCES = ("auto", "diagonal", "full")
_TIME_INDICES = ("correct", "historical")
_SINGLE_TOLERANCE = 1e-6  # the finest that single precision can honour


@dataclass(frozen=True)
class GAMP(Description):
    """Generalized approximate message passing, which estimates each weight's mean and variance.

    Parameters
    ----------
    iterations
        The budget. A run stops once it has converged, and its records hold their last value.
    tolerance
        The relative change of the means and standard deviations, in a full step, below which the
        run has converged. Below 1e-6 all arithmetic is in float64.
    damping
        The share of the old fields that a step keeps, from 0 to below 1. By default there is none
        until the iteration oscillates or blows up, and then as much as it needs.
    start
        ``"prior"``, or for an informed start ``"teacher"`` or N weights.
    covariance
        ``"diagonal"`` is GAMP proper. ``"full"`` keeps the correlations between the weights, at
        min(N, M) times the cost; ``"auto"`` does so if it finds the features correlated, or if
        the matrix is small and offset, uneven or sparse.
    time_indices
        ``"historical"`` iterates the TAP equations with the wrong time indices, to show that they
        fail. It makes no adjustment to the features, and damps only if `damping` says so.
    target
        The cosine with the teacher that defines ``recovery_time``.
    test_examples
        If positive, ``test_error`` is recorded on this many fresh examples from the teacher.
    snapshots
        Whether to keep the means and variances of every iteration.
    """

    iterations: int = 1000
    tolerance: float = 1e-6
    damping: float | None = None
    start: str | ArrayLike = "prior"
    covariance: str = "auto"
    time_indices: str = "correct"
    target: float = DEFAULT_TARGET
    test_examples: int = 0
    snapshots: bool = False

    def _checked(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "iterations": checks.count("iterations", self.iterations),
            "tolerance": checks.number("tolerance", self.tolerance, at_least=0, below=1),
            "start": checked_start(self.start),
            "covariance": checks.choice("covariance", self.covariance, _COVARIANCES),
            "time_indices": checks.choice("time_indices", self.time_indices, _TIME_INDICES),
            "target": checks.number("target", self.target, above=0, at_most=1),
            "test_examples": checks.count("test_examples", self.test_examples, at_least=0),
            "snapshots": checks.flag("snapshots", self.snapshots),
        }
        if self.damping is not None:
            fields["damping"] = checks.number("damping", self.damping, at_least=0, below=1)
        if self._historical and self.covariance == "full":
            raise ValueError("time_indices='historical' has no form with covariance='full'")
        return fields

    @property
    def _historical(self) -> bool:
        return self.time_indices == "historical"

    def result_bytes(self, n: int) -> int:
        """Return about how large a trajectory on `n` uncorrelated weights is."""
        return 8 * ((self.iterations + 1) * (7 + 2 * n * self.snapshots) + 2 * n)

    def run(self, instance: Instance, seed: checks.Seed = None) -> xr.Dataset:
        """Run on `instance` and return the trajectory.

        `seed` matters only to an even channel, an informed start and the test examples.
        """
        self.refuse_scans()
        check_instance(instance)
        checks.fits_in_memory("GAMP's trajectory", self.result_bytes(instance.n))
        start_seed, test_seed = checks.seed(seed).spawn(2)
        test = (
            FreshExamples(instance, self.test_examples, test_seed) if self.test_examples else None
        )
        start = starting_moments(instance, self.start, start_seed)
        history = History(instance, self.iterations, self.target)

        features = Features.of(instance.matrix)
        full = self._keeps_covariance(features)
        begin = self._iteration(instance, features, full, *start)
        course = Course(instance, features, begin, self._fixed_rate, self.tolerance)
        # BLAS rounds differently with its number of threads, so `Full` brings its own.
        one_thread = _thread_pools().limit(limits=1) if full else contextlib.nullcontext()
        with np.errstate(all="ignore"), one_thread:
            for beliefs, response in itertools.islice(course, self.iterations + 1):
                history.add(
                    beliefs.mean, self._record(instance, beliefs, response, course.rate, test)
                )

        return history.trajectory(
            self, course.status, _posterior(beliefs), start=start_name(self.start)
        )

    @property
    def _fixed_rate(self) -> float | None:
        if self.damping is None and not self._historical:
            return None
        return 1 - (self.damping or 0.0)

    def _keeps_covariance(self, features: Features) -> bool:
        if self.covariance == "auto" and not self._historical:
            return features.need_covariance()
        return self.covariance == "full"

    def _iteration(
        self, instance: Instance, features: Features, full: bool, mean: Array, variance: Array
    ) -> Callable[[], Iteration]:
        """Return what begins the cheapest form of the iteration that suits the features."""
        if full:
            return functools.partial(Full, instance, mean, variance)
        if features.centre is not None and not self._historical:
            return functools.partial(Centred, instance, mean, variance, features.centre)
        single = (
            features.suit_single_precision
            and 1 / SINGLE_RANGE < instance.model.prior.second_moment < SINGLE_RANGE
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
