"""The Gibbs sweep for Gaussian and Gauss-Bernoulli weights.

As a function of one weight t, the energy is a parabola for linear labels. For sign labels a hinge
is convex, and the step is constant between each two values of t at which a margin changes sign.
Probit labels become linear ones once their hidden noisy pre-activations are drawn (Albert and Chib,
1993).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled.jit import Formula, formula, specialised, summation
from ..compiled.sorting import argsort, sorting_space
from ..compiled.vectors import aligned_copy, prefetch
from ..model import Instance, Model, channels, losses, priors
from ..model.matrix import column
from ..trajectory import State
from .chain import Floats, Integers, Problem, Walker, mover_for, pick_site
from .pieces import Pieces, Slab, draw_from_pieces, normal_above, set_piece
from .scales import spread_of_loss
from .screens import loss_is_of_sign
from .tangents import MOST_TANGENTS, Line, Tangents, draw_by_tangents

_SORTING = 128  # what sorting a column costs, in readings of it


class DrawTools(NamedTuple):
    pieces: Pieces
    tangents: Tangents
    targets: Floats  # the linear labels
    crossings: Floats  # scratch
    order: Integers  # scratch
    sorting: Integers  # scratch
    squares: Floats  # (site,): Σ F²
    slab: Slab
    shape: tuple[float, float, float]  # a shortfall d costs s₀ + s₁ d + s₂ d² more than none
    hidden_noise: float  # the deviation of probit noise, or 0
    coldest: float  # below this temperature, rounding in the energy would decide the draw
    sequential: bool


def conditional_of(model: Model, loss: str, bayesian: bool) -> str | None:
    """Name the form of one weight's conditional, or return None if it has no exact draw.

    `bayesian` says that the temperature is 1 throughout.
    """
    kind = type(model.channel)
    if type(model.prior) not in (priors.Gaussian, priors.GaussBernoulli):
        return None
    if loss_is_of_sign(model.channel, loss):
        return "hinge" if "hinge" in loss else "step"
    if kind is channels.Linear and loss != "hinge":
        return "linear"
    return "probit" if kind is channels.Probit and bayesian else None


class Draws:
    """Exact draws of one weight at a time, from a `conditional` that `conditional_of` named."""

    def __init__(
        self, instance: Instance, loss: str, conditional: str, *, sequential: bool
    ) -> None:
        prior: Any = instance.model.prior
        channel: Any = instance.model.channel
        spike = prior.atoms.get(0.0, 0.0)
        draw = {"step": _draw_step, "hinge": _draw_hinge}.get(conditional, _draw_linear)
        self.sweep = _draw_sweep(*mover_for(instance, loss), draw, conditional == "step")
        a, b = 1 / prior.variance, prior.mean / prior.variance
        c = math.log((1 - spike) * math.sqrt(a / (2 * math.pi))) - 0.5 * b * prior.mean
        self._y = instance.y
        self._settings = (
            instance.matrix.column_norms**2,
            Slab(a, b, c, math.log(spike) if spike else -math.inf),
            _shape(channel, loss, conditional),
            math.sqrt(channel.noise) if conditional == "probit" else 0.0,
            1e-12 * spread_of_loss(instance, loss),
            sequential,
        )

    def initial(self, walkers: int) -> State:
        return {}

    def tools(self, chain: State) -> DrawTools:
        m = self._y.size
        pieces = Pieces(*np.empty((5, max(m, MOST_TANGENTS) + 2)))
        return DrawTools(
            pieces,
            Tangents(*np.empty((3, MOST_TANGENTS))),
            aligned_copy(self._y),
            np.empty(m),
            np.empty(m, np.int64),
            sorting_space(m),
            *self._settings,
        )


def _shape(channel: Any, loss: str, conditional: str) -> tuple[float, float, float]:
    if conditional in ("linear", "probit"):
        return 0.0, 0.0, 0.5 / channel.noise if loss == "likelihood" else 0.5
    right, one, two = losses.values(loss, channel, 1.0, [1.0, -1.0, -2.0])
    square = two / 2 - one
    return (one - right, 0.0, 0.0) if conditional == "step" else (0.0, one - square, square)


@specialised
def _draw_sweep(energy_after: Formula, move: Formula, draw: Formula, from_zero: bool) -> Formula:
    """`draw` returns a new weight. If `from_zero`, it needs the old one moved to 0 first."""

    @formula
    def sweep(
        problem: Problem, tools: DrawTools, walker: Walker, temperature: float
    ) -> tuple[int, int]:
        x, stream, margins = walker.weights, walker.stream, walker.margins
        beta, unpacked = 1 / max(temperature, tools.coldest), walker.unpacked
        if tools.hidden_noise:
            _draw_hidden(problem, tools, walker)
        changed, ahead = 0, pick_site(0, x.size, tools.sequential, stream)
        for attempt in range(x.size):
            site, ahead = ahead, pick_site(attempt + 1, x.size, tools.sequential, stream)
            old = x[site]
            if from_zero:
                move(problem, site, -old, margins, unpacked)
                x[site] = 0.0
            new = draw(problem, tools, walker, site, column(problem.columns, site, unpacked), beta)
            prefetch(problem.columns[ahead])
            if new != x[site]:
                move(problem, site, new - x[site], margins, unpacked)
            x[site], changed = new, changed + (new != old)
        walker.energy[0] = energy_after(problem, 0, 0.0, margins, None, unpacked)
        return changed, x.size * (_SORTING if from_zero else 8)

    return sweep


@formula
def _draw_hidden(problem: Problem, tools: DrawTools, walker: Walker) -> None:
    """Draw z + noise for each example, given that it has the sign of the label."""
    for mu, y in enumerate(problem.y):
        z = problem.scale * walker.margins[mu]
        noise = normal_above(-y * z / tools.hidden_noise, walker.stream)
        tools.targets[mu] = z + y * tools.hidden_noise * noise


@summation
def _pull(problem: Problem, targets: Floats, margins: Floats, entries: Any) -> float:
    total = 0.0
    for mu in range(targets.size):
        total += entries[mu] * (targets[mu] - problem.scale * margins[mu])
    return problem.scale * total


@formula
def _draw_linear(
    problem: Problem, tools: DrawTools, walker: Walker, site: int, entries: Any, beta: float
) -> float:
    pieces, square = tools.pieces, tools.shape[2] * tools.squares[site]
    pull = tools.shape[2] * _pull(problem, tools.targets, walker.margins, entries)
    pieces.edges[0], pieces.edges[1] = -math.inf, math.inf
    set_piece(pieces, 0, tools.slab, beta, square, -2 * (pull + square * walker.weights[site]), 0.0)
    return draw_from_pieces(pieces, 1, tools.slab.log_spike, walker.stream)


@formula
def _draw_hinge(
    problem: Problem, tools: DrawTools, walker: Walker, site: int, entries: Any, beta: float
) -> float:
    shape = tools.shape[1] * problem.scale, tools.shape[2] * problem.scale**2
    line = Line(problem.y, walker.margins, entries, walker.weights[site], *shape)
    return draw_by_tangents(line, tools.tangents, tools.pieces, tools.slab, beta, walker.stream)


@formula
def _draw_step(
    problem: Problem, tools: DrawTools, walker: Walker, site: int, entries: Any, beta: float
) -> float:
    """Count the violations from t = −∞ upwards, less those at t = 0, where the margins are."""
    y, rest, pieces, violations = problem.y, walker.margins, tools.pieces, 0
    for mu in range(y.size):
        tools.crossings[mu] = -rest[mu] / entries[mu] if entries[mu] else math.inf
        if entries[mu]:
            violations += int(y[mu] * entries[mu] > 0) - int((rest[mu] < 0) != (y[mu] < 0))
    argsort(tools.crossings, tools.order, tools.sorting)
    pieces.edges[0], count = -math.inf, 0
    for mu in tools.order:
        if entries[mu]:
            set_piece(pieces, count, tools.slab, beta, 0.0, 0.0, tools.shape[0] * violations)
            violations += -1 if y[mu] * entries[mu] > 0 else 1
            count += 1
            pieces.edges[count] = tools.crossings[mu]
    set_piece(pieces, count, tools.slab, beta, 0.0, 0.0, tools.shape[0] * violations)
    pieces.edges[count + 1] = math.inf
    return draw_from_pieces(pieces, count + 1, tools.slab.log_spike, walker.stream)
