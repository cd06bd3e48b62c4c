"""The Metropolis sweep for any prior but the binary one: a density, point masses, or both.

A proposal is either one of the atoms, or a uniform step from the present value. Between an atom
and the density these are the death and the birth of a sparse weight. Most steps have the width
of the weight's conditional; a few are as broad as the prior, so as to cross between modes.

The widths are tuned at first and then frozen, which makes the chain exact. A chain that starts far
out in a vague prior is recognised by its falling energy, and tunes until it has arrived.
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
from .scales import spread_of_loss

# About the best half-width, in deviations, and acceptance for a walk on one Gaussian variable.
_WIDTH, _ACCEPTANCE = 3.5, 0.44
_BROAD = 3.0
_TUNING = 128  # sweeps since the energy last fell, unless a burn-in is given
_WILD = 50.0  # in units of T: the cost of a step of ten deviations
_PLUNGE = 6.0  # at equilibrium, under e⁻⁶ of the attempts lower the cost by so much


class WalkTools(NamedTuple):
    widths: Floats  # (rung, site): tuned multiples of the guessed conditional deviation
    falls: Floats  # (rung, 2): when the energy last fell by more than it fluctuates, and to what
    spare: Floats  # scratch: the margins of a proposal
    deviations: Floats  # scratch, (site,): those guesses
    stiffness: Floats  # (site,): the guessed curvature of the energy
    prior: Any
    atoms: Floats
    atom_scores: Floats  # ln(probability of an atom / probability of proposing it)
    atom_share: float
    broad_share: float
    reach: float  # about how far the prior's values lie from each other
    coldest: float  # the widths are guessed for at least this temperature
    burn_in: int  # or −1
    sequential: bool


class Walks:
    """Random-walk, birth and death moves, whose widths adapt during the `burn_in`."""

    def __init__(
        self, instance: Instance, loss: str, *, sequential: bool, burn_in: int | None
    ) -> None:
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
            1e-12 * spread_of_loss(instance, loss),
            -1 if burn_in is None else burn_in,
            sequential,
        )

    def initial(self, walkers: int) -> State:
        return {
            "widths": np.full((walkers, self._n), _WIDTH),
            "falls": np.tile([0, np.inf], (walkers, 1)),
        }

    def tools(self, chain: State) -> WalkTools:
        spare = aligned_zeros(chain["margins"].shape[1:], np.float64)
        return WalkTools(chain["widths"], chain["falls"], spare, np.zeros(self._n), *self._settings)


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
        prior, accepted = private(tools.prior), 0
        gain = _tuning_gain(tools, walker, temperature)
        for site in range(x.size):
            precision = 1 / tools.reach**2 + tools.stiffness[site] / max(temperature, tools.coldest)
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
            # Most births fail at any width, so only a wild one says that the width is too large.
            if gain and narrow and (not from_atom or proposed - energy > _WILD * temperature):
                # On a slope half of all steps are accepted, however short they are.
                plunged = accept and (energy - proposed) / temperature - extra > _PLUNGE
                widths[site] *= math.exp(gain * (accept + plunged - _ACCEPTANCE))
            if accept:
                margins, spare = spare, margins
                x[site], energy, accepted = new, proposed, accepted + 1
        if accepted % 2:
            copy(margins, spare)
        walker.energy[0] = energy
        return accepted, x.size

    return sweep


@formula
def _tuning_gain(tools: WalkTools, walker: Walker, temperature: float) -> float:
    """Return how strongly this sweep adapts the widths: 0 once the tuning is over."""
    fall, time = tools.falls[walker.rung], walker.clock.time
    if time >= (fall[0] + _TUNING if tools.burn_in < 0 else tools.burn_in):
        return 0.0
    # At equilibrium the energy fluctuates by about T √(N/2).
    if walker.energy[0] < fall[1] - temperature * (_PLUNGE + 3 * math.sqrt(walker.weights.size)):
        fall[0], fall[1] = time, walker.energy[0]
    return 2 / math.sqrt(4 + time - fall[0])


@formula
def _log_step_density(tools: WalkTools, step: float, width: float) -> float:
    broadest = _BROAD * tools.reach
    narrow = (1 - tools.broad_share) / width if abs(step) <= width else 0.0
    broad = tools.broad_share / broadest if abs(step) <= broadest else 0.0
    return math.log((1 - tools.atom_share) * (narrow + broad) / 2)
