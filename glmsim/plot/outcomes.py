"""Figures of how runs ended, against a dimension of the grid."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from .. import diagnostics
from ..diagnostics.recovery import Budget
from ..diagnostics.runs import Results
from ..model import Model
from . import predictions, style
from .estimates import draw_estimates
from .selection import Names, select


def final(
    results: Results,
    variable: str = "overlap",
    against: str = "alpha",
    *,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """The last record of any variable against any dimension, with intervals over instances.

    The other arguments are those of `overlap_vs_time`.
    """
    measure = partial(diagnostics.final, variable=variable)
    ax, curves = draw_estimates(results, measure, against, "", ax, algorithms, where)
    ax.set_ylabel(style.quantity_label(variable, curves[0].runs.attrs, "final"))
    return style.legend(ax)


def overlap_vs_alpha(
    results: Results,
    *,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """The final overlap against α, over the theory's branches and thresholds.

    The arguments are those of `overlap_vs_time`.
    """
    ax, curves = draw_estimates(results, diagnostics.final, "alpha", "", ax, algorithms, where)
    ax.set_ylabel(style.quantity_label("overlap", curves[0].runs.attrs, "final"))
    predictions.draw_branches(ax, predictions.models_of(curves, model))
    predictions.draw_thresholds(ax, curves, model)
    return style.legend(ax)


def plateau(
    results: Results,
    against: str = "alpha",
    *,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """`diagnostics.plateau` against a dimension, with the thermal state's overlap.

    The other arguments are those of `overlap_vs_time`.
    """
    ax, curves = draw_estimates(results, diagnostics.plateau, against, "", ax, algorithms, where)
    ax.set_ylabel(style.quantity_label("overlap", curves[0].runs.attrs, "plateau"))
    predictions.draw_plateaus(ax, curves, model, against)
    if against == "temperature":
        predictions.draw_glass_temperature(ax, curves, model)
    return style.legend(ax)


def recovery_probability(
    results: Results,
    against: str = "alpha",
    *,
    budget: Budget = None,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """`diagnostics.recovery_probability` against a dimension; against α, with the thresholds.

    A list of budgets gives a curve for each, or the x axis with ``against="budget"``.
    The other arguments are those of `overlap_vs_time`.
    """
    measure = partial(diagnostics.recovery_probability, budget=budget)
    quantity = "probability of finding the teacher"
    ax, curves = draw_estimates(results, measure, against, quantity, ax, algorithms, where)
    ax.set_ylim(-0.03, 1.03)
    if against == "alpha":
        predictions.draw_thresholds(ax, curves, model)
    return style.legend(ax)


def time_to_recovery(
    results: Results,
    against: str = "alpha",
    *,
    quantile: float = 0.5,
    cost: bool = False,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """`diagnostics.time_to_recovery` against a dimension. Arrows mark times beyond the budget.

    The other arguments are those of `overlap_vs_time`.
    """
    measure = partial(diagnostics.time_to_recovery, quantile=quantile, cost=cost)
    ax, curves = draw_estimates(results, measure, against, "", ax, algorithms, where)
    which = "median" if quantile == 0.5 else f"{quantile:.0%} quantile of the"
    clock = style.clock_label([curve.runs.attrs for curve in curves], cost)
    ax.set_ylabel(f"{which} recovery " + clock.replace(" (", "\n("))
    style.logarithmic_y(ax)
    if against == "alpha":
        predictions.draw_thresholds(ax, curves, model)
    return style.legend(ax)


def threshold(
    results: Results,
    against: str = "n",
    *,
    budget: Budget = None,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """`diagnostics.threshold` against N, the budget or a scan, with the theory's thresholds.

    The other arguments are those of `overlap_vs_time`.
    """
    measure = partial(diagnostics.threshold, budget=budget)
    quantity = "threshold: α of 50% recovery"
    ax, curves = draw_estimates(
        results, measure, against, quantity, ax, algorithms, where, consumes=["alpha"]
    )
    predictions.draw_thresholds(ax, curves, model, horizontal=True)
    return style.legend(ax)


def recovery_map(
    results: Results,
    x: str = "alpha",
    y: str = "temperature",
    *,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """The recovery probability of one algorithm as shaded dots, to lay over `phase_diagram`.

    The other arguments are those of `overlap_vs_time`.
    """

    def measure(runs: xr.Dataset) -> xr.Dataset:
        if not {x, y} <= set(runs.coords):
            raise diagnostics.NotRecordedError(f"no algorithm has dimensions {x!r} and {y!r}")
        return diagnostics.recovery_probability(runs)

    curves, caption = select(results, measure, [x, y], algorithms, where)
    if len(curves) > 1:
        labels = [curve.label for curve in curves]
        raise ValueError(f"a map shows one of {labels}: choose it with algorithms=, n= and so on")
    ax, data = style.axes(ax), curves[0].data
    ax.grid(False)
    across, up, value = (np.ravel(v) for v in xr.broadcast(data[x], data[y], data["value"]))
    dots = ax.scatter(across, up, 45, value, cmap="Greys", vmin=0, vmax=1, zorder=5)
    dots.set_edgecolor(style.INK)
    if any(isinstance(text, Annotation) for text in ax.texts):
        # A phase diagram names its thresholds along the top, so the dots stay below that strip.
        ax.update_datalim([(across[0], 1.12 * up.max())])
        ax.autoscale_view()
    bar = ax.figure.colorbar(dots, ax=ax, fraction=0.05, pad=0.02)
    bar.set_label("probability of finding the teacher")
    ax.set(xlabel=style.axis_label(x), ylabel=style.axis_label(y))
    style.caption(ax, f"{curves[0].label}, {caption}")
    return ax
