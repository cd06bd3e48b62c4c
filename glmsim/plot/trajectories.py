"""Figures of runs against time."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .. import diagnostics
from ..diagnostics.runs import NotRecordedError, Results, recorded
from ..diagnostics.status import REPEATS
from ..glm.model import Model
from . import predictions, style
from .selection import Curve, Names, select

# A screen or a page resolves no more points than this along a logarithmic axis.
_MOST_POINTS = 500


def overlap_vs_time(
    results: Results,
    *,
    cost: bool = False,
    model: Model | None = None,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """The overlap with the teacher against logarithmic time: each run faintly, under the median.

    State evolution is drawn over GAMP, and the predicted plateau for each sampler at a fixed
    temperature. The legend says how many runs found the teacher.

    Parameters
    ----------
    results
        A campaign from `load`, one of its algorithms, a trajectory, or a dict of trajectories.
    cost
        Count single-chain sweeps, which is fair to algorithms with replicas or rungs.
    model
        The model of the theory. A campaign knows its own, unless it has a user's prior or
        channel. The theory assumes independent entries of F, so on a user's own instances it is
        drawn only if ``model=`` asks for it. A trajectory needs ``alpha=`` as well.
    ax
        The axes to draw on. By default, those of a new figure.
    algorithms
        The names to draw. By default, all that recorded what the figure needs.
    **where
        A value, or a list of them, for any dimension of the grid, such as ``n=1000, alpha=1.6``.
        A dimension that is left open gives a curve for each of its values.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, curves = _draw_runs(results, "overlap", cost, ax, algorithms, where)
    predictions.draw_over_time(ax, curves, model)
    counted = any(_count(curve) for curve in curves)
    return style.legend(ax, "lower right", "(runs that found the teacher)" if counted else None)


def traces(
    results: Results,
    variable: str = "energy",
    *,
    cost: bool = False,
    ax: Axes | None = None,
    algorithms: Names = None,
    **where: Any,
) -> Axes:
    """Any recorded variable against logarithmic time, drawn as in `overlap_vs_time`."""
    return style.legend(_draw_runs(results, variable, cost, ax, algorithms, where)[0])


def _draw_runs(
    results: Results,
    variable: str,
    cost: bool,
    ax: Axes | None,
    algorithms: Names,
    where: dict[str, Any],
) -> tuple[Axes, list[Curve]]:
    def measure(runs: xr.Dataset) -> xr.Dataset:
        if "time" not in recorded(runs, variable).dims:
            raise NotRecordedError(f"{variable!r} was not recorded against time")
        return _thinned(runs, variable, cost)

    curves, caption = select(results, measure, [*REPEATS, "time"], algorithms, where)
    ax = style.axes(ax)
    ax.set_xscale("log")
    for index, curve in enumerate(curves):
        # Each curve's markers start at another place, so that curves which coincide both show.
        label = curve.label + (_count(curve) if variable == "overlap" else "")
        _draw_curve(ax, curve, label, marker_offset=0.1 * index / len(curves))
    ax.margins(x=0)
    ax.set_xlabel(style.clock_label([curve.runs.attrs for curve in curves], cost))
    ax.set_ylabel(style.quantity_label(variable, curves[0].runs.attrs))
    style.caption(ax, caption + "; bold: median")
    return ax, curves


def _thinned(runs: xr.Dataset, variable: str, cost: bool) -> xr.Dataset:
    """The `value` of each run, and the `clock` to draw it against, at the times worth drawing."""
    values = recorded(runs, variable)
    others = [dim for dim in values.dims if dim != "time"]
    shown = np.flatnonzero((values["time"] > 0) & values.notnull().any(others))
    if shown.size > _MOST_POINTS:
        shown = shown[np.unique(np.geomspace(1, shown.size, _MOST_POINTS).round().astype(int)) - 1]
    clock = recorded(runs, "cost") if cost and "cost" in runs else runs["time"]
    clock = clock.isel(time=shown).mean([dim for dim in clock.dims if dim != "time"])
    return xr.Dataset({"value": values.isel(time=shown), "clock": clock})


def _count(curve: Curve) -> str:
    """How many runs found the teacher, for the legend. Empty if they were no trials of that."""
    if "recovery_time" not in curve.runs:
        return ""
    counts = diagnostics.recovery_probability(curve.runs)
    found, runs, undecided = (int(counts[name]) for name in ("found", "runs", "undecided"))
    more = f", {undecided} undecided" if undecided else ""
    return f" ({found}/{runs}{more})" if runs else ""


def _draw_curve(ax: Axes, curve: Curve, label: str, marker_offset: float) -> None:
    clock = curve.data["clock"].values
    if clock.size == 0:
        return
    runs = curve.data["value"].transpose(..., "time").values.reshape(-1, clock.size)
    runs = runs[np.isfinite(runs).any(axis=1)]
    if len(runs) > 1:
        lines = np.stack(np.broadcast_arrays(clock, runs), axis=-1)
        faint = LineCollection(list(lines), color=curve.look.colour, linewidth=0.6, zorder=1)
        faint.set(alpha=np.clip(0.9 / np.sqrt(len(runs)), 0.02, 0.35), rasterized=len(runs) > 200)
        ax.add_collection(faint)
    look: dict[str, Any] = curve.look.line() | {"linewidth": 2.2, "markevery": (marker_offset, 0.1)}
    ax.plot(clock, np.nanmedian(runs, axis=0), label=label, zorder=3, **look)
