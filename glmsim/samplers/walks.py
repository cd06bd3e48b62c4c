"""The Metropolis sweep for any prior but the binary one: a density, point masses, or both.

A proposal is either one of the atoms, or a uniform step from the present value. Between an atom
and the density these are the death and the birth of a sparse weight. Most steps have the width
of the weight's conditional; a few are as broad as the prior, so as to cross between modes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled.jit import Formula, formula, specialised
from ..compiled.random import uniform
from ..compiled.vectors import aligned_zeros, prefetch, private
from ..model import Instance, losses
from ..trajectory import State
from .acceptance import accepts
from .chain import Floats, Problem, Walker, copy, mover_for, pick_site

# About the best half-width, in deviations, and acceptance for a walk on one Gaussian variable.
_WIDTH, _ACCEPTANCE = 3.5, 0.44
_BROAD = 3.0


class WalkTools(NamedTuple):
    widths: Floats  # (rung, site): tuned multiples of the guessed conditional deviation
    spare: Floats  # scratch: the margins of a proposal
    deviations: Floats  # scratch, (site,): those guesses
    stiffness: Floats  # (site,): the guessed curvature of the energy
    prior: Any
    atoms: Floats
    atom_scores: Floats  # ln(probability of an atom / probability of proposing it)
    atom_share: float
    broad_share: float
    reach: float  # about how far the prior's values lie from each other
    tuning: int  # sweeps
    sequential: bool


class Walks:
    """Random-walk, birth and death moves, whose widths adapt in the first `tuning` sweeps."""

    def __init__(self, instance: Instance, loss: str, *, sequential: bool, tuning: int) -> None:
        prior = instance.model.prior
        density = _no_density if prior.discrete else prior.compiled("log_density")
        self.sweep = _walk_sweep(mover_for(instance, loss).energy_after, density)
        atoms, chances = (np.fromiter(v, float) for v in (prior.atoms, prior.atoms.values()))
        atom_share = 1.0 if prior.discrete else 0.5 * bool(prior.atoms)
        spread = prior.second_moment / max(1 - chances.sum(), 1e-12) if prior.atoms else 0.0
        self._n = instance.n
        self._settings = (
            _curvature(instance, loss) * instance.matrix.column_norms**2,
            prior.parameters,
            atoms,
            np.log(chances * atoms.size / atom_share),
            atom_share,
            0.4 if prior.atoms else 0.05,
            math.sqrt(spread + prior.moments[1]),
            tuning,
            sequential,
        )

    def initial(self, walkers: int) -> State:
        return {"widths": np.full((walkers, self._n), _WIDTH)}

    def tools(self, chain: State) -> WalkTools:
        spare = aligned_zeros(chain["margins"].shape[1:], np.float64)
        return WalkTools(chain["widths"], spare, np.zeros(self._n), *self._settings)


def _curvature(instance: Instance, loss: str) -> float:
    """Guess the second derivative of the loss, where z fits its label, by a coarse difference."""
    y, channel = instance.y, instance.model.channel
    z = np.zeros_like(y) if channel.binary else y
    below, here, above = (losses.values(loss, channel, y, z + shift) for shift in (-1, 0, 1))
    with np.errstate(invalid="ignore"):
        curvature = float(np.mean(below - 2 * here + above))
    return curvature if 0.1 < curvature < math.inf else 1.0


@formula
def _no_density(prior: Any, x: float) -> float:
    return -math.inf


@specialised
def _walk_sweep(energy_after: Formula, log_density: Formula) -> Formula:
    @formula
    def score(tools: WalkTools, prior: Any, x: float, log_proposal: float) -> tuple[float, bool]:
        """Return ln(prior / proposal) for a move to x, and whether x is an atom."""
        # Evaluated whatever x is, so that its constants are computed once a sweep.
        value, is_atom = log_density(prior, x) - log_proposal, False
        for k in range(tools.atoms.size):
            if x == tools.atoms[k]:
                value, is_atom = tools.atom_scores[k], True
        return value, is_atom

    @formula
    def sweep(
        problem: Problem, tools: WalkTools, walker: Walker, temperature: float
    ) -> tuple[int, int]:
        x, stream, widths = walker.weights, walker.stream, tools.widths[walker.rung]
        margins, spare, energy = walker.margins, tools.spare, walker.energy[0]
        prior, time, accepted = private(tools.prior), walker.clock.time, 0
        gain = 2 / math.sqrt(4 + time) if time < tools.tuning else 0.0
        for site in range(x.size):
            precision = 1 / tools.reach**2 + tools.stiffness[site] / temperature
            tools.deviations[site] = 1 / precision**0.5
        ahead = pick_site(0, x.size, tools.sequential, stream)
        for attempt in range(x.size):
            site, ahead = ahead, pick_site(attempt + 1, x.size, tools.sequential, stream)
            prefetch(problem.columns[ahead])
            old, width = x[site], widths[site] * tools.deviations[site]
            narrow = False
            if uniform(stream) < tools.atom_share:
                new = tools.atoms[int(uniform(stream) * tools.atoms.size)]
            else:
                narrow = uniform(stream) >= tools.broad_share
                new = old + (width if narrow else _BROAD * tools.reach) * (2 * uniform(stream) - 1)
            if new == old:
                continue
            log_proposal = _log_step_density(tools, new - old, width) if tools.atoms.size else 0.0
            old_score, from_atom = score(tools, prior, old, log_proposal)
            extra = old_score - score(tools, prior, new, log_proposal)[0]
            # The prior may rule a move out, and a death may have no birth to undo it.
            proposed, accept = energy, extra < math.inf
            if accept:
                proposed = energy_after(problem, site, new - old, margins, spare, walker.unpacked)
                accept = accepts(False, uniform(stream), temperature, proposed - energy, extra)
            if accept:
                margins, spare = spare, margins
                x[site], energy, accepted = new, proposed, accepted + 1
            if gain and narrow and not from_atom:
                widths[site] *= math.exp(gain * (accept - _ACCEPTANCE))
        if accepted % 2:
            copy(margins, spare)
        walker.energy[0] = energy
        return accepted, x.size

    return sweep


@formula
def _log_step_density(tools: WalkTools, step: float, width: float) -> float:
    broadest = _BROAD * tools.reach
    narrow = (1 - tools.broad_share) / width if abs(step) <= width else 0.0
    broad = tools.broad_share / broadest if abs(step) <= broadest else 0.0
    return math.log((1 - tools.atom_share) * (narrow + broad) / 2)
