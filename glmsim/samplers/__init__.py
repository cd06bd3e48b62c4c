"""Markov chain Monte Carlo: a module for each sampler. Each problem supplies its own moves."""

from .annealing import Annealing
from .gibbs import Gibbs
from .hmc import HMC
from .importance import FreeEntropyEstimate, annealed_free_entropy
from .langevin import Langevin
from .metropolis import Metropolis
from .replicas import ReplicatedAnnealing
from .sampler import Sampler
from .tempering import ParallelTempering

__all__ = [
    "HMC",
    "Annealing",
    "FreeEntropyEstimate",
    "Gibbs",
    "Langevin",
    "Metropolis",
    "ParallelTempering",
    "ReplicatedAnnealing",
    "Sampler",
    "annealed_free_entropy",
]
