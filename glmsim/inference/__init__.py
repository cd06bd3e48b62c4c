"""Algorithms that compute the posterior instead of sampling it, and predictions from any run."""

from .enumeration import ExactPosterior, exact_posterior
from .gamp import GAMP
from .mean_field import MeanField
from .prediction import generalisation_error, predict, prediction_error

__all__ = [
    "GAMP",
    "ExactPosterior",
    "MeanField",
    "exact_posterior",
    "generalisation_error",
    "predict",
    "prediction_error",
]
