"""Markov chain Monte Carlo: the samplers, and the compiled sweeps beneath them."""

from .annealing import Annealing
from .fixed import Gibbs, Metropolis
from .importance import FreeEntropyEstimate, annealed_free_entropy
from .replicas import ReplicatedAnnealing
from .sampler import Sampler
from .tempering import ParallelTempering

__all__ = [
    "Annealing",
    "FreeEntropyEstimate",
    "Gibbs",
    "Metropolis",
    "ParallelTempering",
    "ReplicatedAnnealing",
    "Sampler",
    "annealed_free_entropy",
]
