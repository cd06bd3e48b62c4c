"""The Gibbs sweep for Gaussian and Gauss-Bernoulli weights.

As a function of one weight t, the energy is one parabola for linear labels. For sign labels it is
a parabola between each two values of t at which a margin changes sign. Probit labels become linear
ones once their hidden noisy pre-activations are drawn (Albert and Chib, 1993).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..compiled.jit import Formula, formula, specialised, summation
from ..model import Instance, Model, channels, losses, priors
from ..model.matrix import column
from ..trajectory import State
from .chain import Floats, Integers, Problem, Walker, mover_for, pick_site
from .pieces import Pieces, draw_from_pieces, truncated_normal
from .scales import spread_of_loss
from .screens import loss_is_of_sign


class DrawTools(NamedTuple):
    pieces: Pieces
    targets: Floats  # the linear labels
    crossings: Floats  # scratch
    order: Integers  # scratch
    squares: Floats  # (site,): Σ F²
    slab: tuple[float, float, float]  # a, b and c of the prior's log density
    log_spike: float
    shape: tuple[float, float, float, float]  # the loss is s₀, plus s₁ + s₂ d + s₃ d² if violated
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
        return "sign"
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
        mover = mover_for(instance, loss)
        if conditional == "sign":
            self.sweep = _draw_sweep(*mover, _sign_pieces, True)
            right, one, two, three = losses.values(loss, channel, 1.0, [1.0, -1.0, -2.0, -3.0])
            square = (one - 2 * two + three) / 2
            slope = two - one - 3 * square
            shape = (right, one - right - slope - square, slope, square)
        else:
            self.sweep = _draw_sweep(*mover, _linear_piece, False)
            shape = (0.0, 0.0, 0.0, 0.5 / channel.noise if loss == "likelihood" else 0.5)
        a, b = 1 / prior.variance, prior.mean / prior.variance
        c = math.log((1 - spike) * math.sqrt(a / (2 * math.pi))) - 0.5 * b * prior.mean
        self._y = instance.y
        self._settings = (
            instance.matrix.column_norms**2,
            (a, b, c),
            math.log(spike) if spike else -math.inf,
            shape,
            math.sqrt(channel.noise) if conditional == "probit" else 0.0,
            1e-12 * spread_of_loss(instance, loss),
            sequential,
        )

    def initial(self, walkers: int) -> State:
        return {}

    def tools(self, chain: State) -> DrawTools:
        m = self._y.size
        pieces = Pieces(*np.empty((5, m + 2)))
        return DrawTools(
            pieces, self._y.copy(), np.empty(m), np.empty(m, np.int64), *self._settings
        )


@specialised
def _draw_sweep(energy_after: Formula, move: Formula, fill: Formula, from_zero: bool) -> Formula:
    """`fill` states −E(t) as pieces. If `from_zero`, it needs the weight moved to 0 first, and
    gives E itself; otherwise it gives E(t) − E(0)."""

    @formula
    def sweep(
        problem: Problem, tools: DrawTools, walker: Walker, temperature: float
    ) -> tuple[int, int]:
        x, stream, pieces = walker.weights, walker.stream, tools.pieces
        margins, unpacked, beta = (
            walker.margins,
            walker.unpacked,
            1 / max(temperature, tools.coldest),
        )
        if tools.hidden_noise:
            _draw_hidden(problem, tools, walker)
        changed = 0
        for attempt in range(x.size):
            site = pick_site(attempt, x.size, tools.sequential, stream)
            old, at_zero = x[site], 0.0
            if from_zero:
                move(problem, site, -old, margins, unpacked)
                x[site], at_zero = 0.0, energy_after(problem, site, 0.0, margins, unpacked)
            count = fill(problem, tools, site, x[site], margins, unpacked)
            for k in range(count):
                pieces.a[k] = tools.slab[0] + beta * max(pieces.a[k], 0.0)
                pieces.b[k] = tools.slab[1] + beta * pieces.b[k]
                pieces.c[k] = tools.slab[2] + beta * (pieces.c[k] + at_zero)
            new = draw_from_pieces(pieces, count, tools.log_spike, stream)
            if new != x[site]:
                move(problem, site, new - x[site], margins, unpacked)
            x[site], changed = new, changed + (new != old)
        walker.energy[0] = energy_after(problem, 0, 0.0, margins, unpacked)
        return changed, x.size * count

    return sweep


@formula
def _draw_hidden(problem: Problem, tools: DrawTools, walker: Walker) -> None:
    """Draw z + noise for each example, given that it has the sign of the label."""
    for mu, y in enumerate(problem.y):
        z = problem.scale * walker.margins[mu]
        noise = truncated_normal(-y * z / tools.hidden_noise, math.inf, walker.stream)
        tools.targets[mu] = z + y * tools.hidden_noise * noise


@summation
def _linear_piece(
    problem: Problem, tools: DrawTools, site: int, weight: float, margins: Floats, unpacked: Any
) -> int:
    entries, targets, pieces = column(problem.columns, site, unpacked), tools.targets, tools.pieces
    pull = 0.0
    for mu in range(targets.size):
        pull += entries[mu] * (targets[mu] - problem.scale * margins[mu])
    pieces.edges[0], pieces.edges[1], pieces.c[0] = -math.inf, math.inf, 0.0
    pieces.a[0] = 2 * tools.shape[3] * tools.squares[site]
    pieces.b[0] = 2 * tools.shape[3] * problem.scale * pull + pieces.a[0] * weight
    return 1


@register_jitable(_nrt=True)  # type: ignore[untyped-decorator]
def _sort(values: Floats, order: Integers) -> None:
    """Sorting allocates, so this alone is compiled with reference counts."""
    for k, index in enumerate(np.argsort(values)):
        order[k] = index


@formula
def _sign_pieces(
    problem: Problem, tools: DrawTools, site: int, weight: float, rest: Floats, unpacked: Any
) -> int:
    """State −E(t), given the margins `rest` at t = 0. Example μ falls short by d − slope · t."""
    entries, y, pieces = column(problem.columns, site, unpacked), problem.y, tools.pieces
    a, b, c = 0.0, 0.0, -tools.shape[0] * y.size
    for mu in range(y.size):
        tools.crossings[mu] = -rest[mu] / entries[mu] if entries[mu] else math.inf
        if y[mu] * entries[mu] > 0 or (entries[mu] == 0 and (rest[mu] < 0) != (y[mu] < 0)):
            da, db, dc = _violation(problem, tools, mu, entries[mu], rest[mu])
            a, b, c = a + da, b + db, c + dc
    _sort(tools.crossings, tools.order)
    pieces.edges[0], pieces.a[0], pieces.b[0], pieces.c[0], count = -math.inf, a, b, c, 1
    for mu in tools.order:
        if entries[mu]:
            da, db, dc = _violation(problem, tools, mu, entries[mu], rest[mu])
            sign = -1.0 if y[mu] * entries[mu] > 0 else 1.0
            a, b, c = a + sign * da, b + sign * db, c + sign * dc
            pieces.edges[count] = tools.crossings[mu]
            pieces.a[count], pieces.b[count], pieces.c[count] = a, b, c
            count += 1
    pieces.edges[count] = math.inf
    return count


@formula
def _violation(
    problem: Problem, tools: DrawTools, mu: int, entry: float, margin: float
) -> tuple[float, float, float]:
    """Return what example μ adds to a, b and c where it is violated."""
    _, jump, linear, square = tools.shape
    d, slope = -problem.y[mu] * problem.scale * margin, problem.y[mu] * problem.scale * entry
    return (
        2 * square * slope**2,
        slope * (linear + 2 * square * d),
        -jump - d * (linear + square * d),
    )
