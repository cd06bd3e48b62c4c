"""The Metropolis sweep for any prior but the binary one: a density, point masses, or both.

A proposal is either one of the atoms, or a uniform step from the present value. Between an atom
and the density these are the death and the birth of a sparse weight. Most steps have the width
of the weight's conditional; a few are as broad as the prior, so as to cross between modes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled.jit import Formula, formula, specialised
from ..compiled.random import exponential, uniform
from ..compiled.vectors import prefetch
from ..model import Instance, losses
from ..trajectory import State
from .chain import Floats, Problem, Walker, mover_for, pick_site

# About the best half-width, in deviations, and acceptance for a walk on one Gaussian variable.
_WIDTH, _ACCEPTANCE = 3.5, 0.44
_BROAD = 3.0


class WalkTools(NamedTuple):
    widths: Floats  # (rung, site): tuned multiples of the guessed conditional deviation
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
        self.sweep = _walk_sweep(*mover_for(instance, loss), density)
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
        return WalkTools(chain["widths"], *self._settings)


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
def _walk_sweep(energy_after: Formula, move: Formula, log_density: Formula) -> Formula:
    @formula
    def score(tools: WalkTools, x: float, log_proposal: float) -> tuple[float, bool]:
        """Return ln(prior / proposal) for a move to x, and whether x is an atom."""
        for k in range(tools.atoms.size):
            if x == tools.atoms[k]:
                return tools.atom_scores[k], True
        return log_density(tools.prior, x) - log_proposal, False

    @formula
    def sweep(
        problem: Problem, tools: WalkTools, walker: Walker, temperature: float
    ) -> tuple[int, int]:
        x, stream, widths = walker.weights, walker.stream, tools.widths[walker.rung]
        margins, energy = walker.margins, walker.energy[0]
        time, accepted = walker.clock.time, 0
        gain = 2 / math.sqrt(4 + time) if time < tools.tuning else 0.0
        for attempt in range(x.size):
            site = pick_site(attempt, x.size, tools.sequential, stream)
            prefetch(problem.columns[site])
            old = x[site]
            width = widths[site] / math.sqrt(tools.reach**-2 + tools.stiffness[site] / temperature)
            narrow = False
            if uniform(stream) < tools.atom_share:
                new = tools.atoms[int(uniform(stream) * tools.atoms.size)]
            else:
                narrow = uniform(stream) >= tools.broad_share
                new = old + (width if narrow else _BROAD * tools.reach) * (2 * uniform(stream) - 1)
            if new == old:
                continue
            log_proposal = _log_step_density(tools, new - old, width) if tools.atoms.size else 0.0
            old_score, from_atom = score(tools, old, log_proposal)
            allowed = exponential(stream) + score(tools, new, log_proposal)[0] - old_score
            # The prior may rule a move out, and a death may have no birth to undo it.
            proposed, accept = energy, allowed > -math.inf
            if accept:
                proposed = energy_after(problem, site, new - old, margins, walker.unpacked)
                accept = not proposed - energy >= temperature * allowed
            if accept:
                move(problem, site, new - old, margins, walker.unpacked)
                x[site], energy, accepted = new, proposed, accepted + 1
            if gain and narrow and not from_atom:
                widths[site] *= math.exp(gain * (accept - _ACCEPTANCE))
        walker.energy[0] = energy
        return accepted, x.size

    return sweep


@formula
def _log_step_density(tools: WalkTools, step: float, width: float) -> float:
    broadest = _BROAD * tools.reach
    narrow = (1 - tools.broad_share) / width if abs(step) <= width else 0.0
    broad = tools.broad_share / broadest if abs(step) <= broadest else 0.0
    return math.log((1 - tools.atom_share) * (narrow + broad) / 2)
