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
from ..diagnostics.status import finished, planted
from ..glm.model import Model
from . import predictions, style
from .estimates import draw_estimates
from .selection import Measure, Names, select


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
    measure = _of_trials(partial(diagnostics.recovery_probability, budget=budget))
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
    measure = _of_trials(partial(diagnostics.time_to_recovery, quantile=quantile, cost=cost))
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
    measure = _of_trials(partial(diagnostics.threshold, budget=budget))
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

    A dot has no room for an interval, so a cross marks one whose runs are not all decided.
    The other arguments are those of `overlap_vs_time`.
    """

    def measure(runs: xr.Dataset) -> xr.Dataset:
        if not {x, y} <= set(runs.coords):
            raise diagnostics.NotRecordedError(f"no algorithm has dimensions {x!r} and {y!r}")
        return diagnostics.recovery_probability(runs)

    curves, caption = select(results, _of_trials(measure), [x, y], algorithms, where)
    if len(curves) > 1:
        labels = [curve.label for curve in curves]
        raise ValueError(f"a map shows one of {labels}: choose it with algorithms=, n= and so on")
    ax, data = style.axes(ax), curves[0].data
    ax.grid(False)
    columns = xr.broadcast(data[x], data[y], data["value"], data["undecided"] > 0)
    across, up, value, undecided = map(np.ravel, columns)
    dots = ax.scatter(across, up, 45, value, cmap="Greys", vmin=0, vmax=1, zorder=5)
    dots.set_edgecolor(style.INK)
    if undecided.any():
        ax.scatter(across[undecided], up[undecided], 70, style.VERMILION, marker="x", zorder=6)
        caption += "; ×: undecided runs"
    if any(isinstance(text, Annotation) for text in ax.texts):
        # A phase diagram names its thresholds along the top, so the dots stay below that strip.
        ax.update_datalim([(across[0], 1.12 * up.max())])
        ax.autoscale_view()
    bar = ax.figure.colorbar(dots, ax=ax, fraction=0.05, pad=0.02)
    bar.set_label("probability of finding the teacher")
    ax.set(xlabel=style.axis_label(x), ylabel=style.axis_label(y))
    style.caption(ax, f"{curves[0].label}, {caption}")
    return ax


def _of_trials(measure: Measure) -> Measure:
    """A measure of recovery that refuses runs which all started on the teacher."""

    def checked(runs: xr.Dataset) -> xr.Dataset:
        if not (finished(runs) & ~planted(runs)).any():
            raise diagnostics.NotRecordedError(
                "runs that start on the teacher are no trial of finding it; draw their plateau"
            )
        return measure(runs)

    return checked
