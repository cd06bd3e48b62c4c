"""Figures of slow dynamics: correlations, their times, replica overlaps and equilibration."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .. import diagnostics
from ..diagnostics.equilibrium import judge
from ..diagnostics.runs import Results
from ..diagnostics.weights import MOST_MEMORY, with_spread
from ..glm.model import Model
from . import predictions, style
from .estimates import draw_estimates
from .selection import Names


def correlation(
    results: Results, *, ax: Axes | None = None, algorithms: Names = None, **where: Any
) -> Axes:
    """C(t_w, t_w + t) against the lag t, with a curve for each waiting time.

    In equilibrium the curves coincide. In a glass the older ones decay later.
    The arguments are those of `overlap_vs_time`, and ``waiting_time=`` selects too.
    """
    measure = partial(diagnostics.average, variable="correlation")
    quantity = "correlation $C(t_w, t_w + t)$"
    ax, _ = draw_estimates(results, measure, "lag", quantity, ax, algorithms, where)
    return style.legend(ax)


def relaxation_time(
    results: Results,
    against: str = "temperature",
    *,
    limit: float | xr.DataArray | None = None,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """`diagnostics.relaxation_time` against a dimension, which may be ``"waiting_time"``.

    Against T it marks the glass temperature. The other arguments are those of `overlap_vs_time`.
    """
    measure = partial(diagnostics.relaxation_time, limit=limit)
    quantity = "relaxation time (sweeps)"
    ax, curves = draw_estimates(results, measure, against, quantity, ax, algorithms, where)
    if against == "temperature":
        predictions.draw_glass_temperature(ax, curves, model)
    style.logarithmic_y(ax)
    return style.legend(ax)


def autocorrelation_time(
    results: Results,
    against: str = "temperature",
    *,
    variable: str = "energy",
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """`diagnostics.autocorrelation_time` of a variable against a dimension.

    The other arguments are those of `overlap_vs_time`.
    """
    measure = partial(diagnostics.autocorrelation_time, variable=variable)
    quantity = f"autocorrelation time of the {style.plain(variable)} (sweeps)"
    ax, _ = draw_estimates(results, measure, against, quantity, ax, algorithms, where)
    style.logarithmic_y(ax)
    return style.legend(ax)


def replica_overlaps(
    results: Results,
    *,
    bins: int = 15,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """P(q), the density of the overlap between two chains, in at most `bins` bins a curve.

    Dotted lines mark the thermal state's q. The other arguments are those of `overlap_vs_time`.
    """
    measure = partial(diagnostics.replica_overlaps, bins=bins)
    ax, curves = draw_estimates(results, measure, "q", "density P(q)", ax, algorithms, where)
    predictions.draw_replica_overlaps(ax, curves, model)
    ax.set_ylim(bottom=0)
    return style.legend(ax)


def mean_replica_overlap(
    results: Results,
    against: str = "temperature",
    *,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """`diagnostics.mean_replica_overlap` against a dimension, with the thermal state's q.

    The other arguments are those of `overlap_vs_time`.
    """
    measure, quantity = diagnostics.mean_replica_overlap, style.axis_label("q")
    ax, curves = draw_estimates(results, measure, against, quantity, ax, algorithms, where)
    predictions.draw_mean_replica_overlaps(ax, curves, model, against)
    if against == "temperature":
        predictions.draw_glass_temperature(ax, curves, model)
    return style.legend(ax)


def equilibration(
    results: Results,
    against: str = "temperature",
    *,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """The ``memory`` of `diagnostics.equilibration`, with a ring where the verdict fails.

    The other arguments are those of `overlap_vs_time`.
    """

    def measure(runs: xr.Dataset) -> xr.Dataset:
        verdict = judge(runs)
        if verdict["memory"].isnull().all():
            raise diagnostics.NotRecordedError(
                "this figure needs the posterior means of a sampler with chains=2 or more; pass a "
                "campaign's group itself, since .to_dataset() leaves them behind"
            )
        memory = verdict["memory"]
        return verdict.assign(value=memory, low=memory * np.nan, high=memory * np.nan)

    quantity = "memory (1 / independent samples a chain)"
    runs = with_spread(results)
    ax, curves = draw_estimates(runs, measure, against, quantity, ax, algorithms, where)
    ring: dict[str, Any] = {"s": 130, "facecolors": "none", "edgecolors": style.INK}
    for data in (curve.data for curve in curves if against in curve.data.coords):
        fails = ~np.ravel(data["equilibrated"])
        if fails.any():
            points = np.ravel(data[against])[fails], np.ravel(data["memory"])[fails]
            ax.scatter(*points, label="not equilibrated", **ring)
    ax.axhline(MOST_MEMORY, color=style.GREY, linestyle=":", label="most that passes")
    style.logarithmic_y(ax)
    return style.legend(ax)
