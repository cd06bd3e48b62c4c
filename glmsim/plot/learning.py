"""Figures of what can be learnt: the free-entropy landscape and the generalisation error."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .. import diagnostics, theory
from ..diagnostics.runs import Results
from ..glm.model import Model
from . import predictions, style
from .estimates import draw_estimates
from .scope import start_of
from .selection import Names


def free_entropy(model: Model, alpha: float | Sequence[float], *, ax: Axes | None = None) -> Axes:
    """The free entropy against the overlap, for one α or several.

    GAMP climbs from the left to the first maximum; the best estimator sits at the highest one.
    Each curve is shifted to start at 0, and its maxima are marked.
    """
    alphas = np.ravel(alpha).tolist()
    landscapes = [theory.free_entropy(model, value) for value in alphas]
    ax = style.axes(ax)
    for index, (value, landscape) in enumerate(zip(alphas, landscapes, strict=True)):
        height = (landscape - landscape[0]).values
        walled = np.pad(height, 1, constant_values=-np.inf)
        peaks = (height > walled[:-2]) & (height > walled[2:])
        look = style.Look(style.BLUE, "o").variant(index, len(alphas)).line()
        label = style.setting("alpha", value)
        ax.plot(landscape["overlap"], height, markevery=peaks, label=label, **look)
    ax.set(xlabel=style.axis_label("overlap"), ylabel="free entropy per weight, above its start")
    style.caption(ax, style.plain(f"{model.prior!r}, {model.channel!r}, N → ∞; markers: maxima"))
    return style.legend(ax)


def generalisation_error(
    results: Results,
    variable: str = "test_error",
    *,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """The final test error against α, over the optimal error and that of state evolution.

    ``GAMP(test_examples=...)`` records ``test_error``, and so may a user's own algorithm;
    ``"leave_one_out_error"`` is always there. The other arguments are those of `overlap_vs_time`.
    """
    measure = partial(diagnostics.final, variable=variable)
    quantity = "generalisation error"
    ax, curves = draw_estimates(results, measure, "alpha", quantity, ax, algorithms, where)
    for known in predictions.models_of(curves, model):
        _draw_errors(ax, known, any(start_of(curve.runs) == "prior" for curve in curves))
    ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])
    return style.legend(ax)


def _draw_errors(ax: Axes, model: Model, from_prior: bool) -> None:
    points = theory.fixed_points(model, predictions.shown_alphas(ax))
    binary = model.channel.binary
    error = points["bayes_error" if binary else "label_mse"]
    # Branches rise in overlap, and state evolution stops at the first one that attracts it.
    reached = points["kind"].isin(["stable", "metastable"]).argmax("branch")
    optimal = error.where(points["kind"] == "stable").min("branch")
    look = predictions.BENEATH
    ax.plot(points["alpha"], optimal, label="optimal", **look)
    if from_prior:
        look = look | {"ls": predictions.BRANCH_DASHES["metastable"]}
        ax.plot(points["alpha"], error.isel(branch=reached), label="state evolution", **look)
    unit = "share of wrong labels" if binary else "mean squared error"
    ax.set_ylabel(f"generalisation error ({unit})")
