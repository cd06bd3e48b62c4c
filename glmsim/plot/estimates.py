"""The drawing that most figures share: an estimate with its interval, against one dimension."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..diagnostics.runs import NotRecordedError, Results
from . import style
from .selection import Curve, Names, select

_LOGARITHMIC = ("budget", "lag", "n", "sweeps", "time", "waiting_time")
_MOST_BARS = 25


def draw_estimates(
    results: Results,
    measure: Callable[[xr.Dataset], xr.Dataset],
    against: str,
    quantity: str,
    ax: Axes | None,
    algorithms: Names,
    where: dict[str, Any],
    consumes: Sequence[str] = (),
) -> tuple[Axes, list[Curve]]:
    """Draw the `quantity` that the diagnostic `measure` gives, with everything but the legend.

    The diagnostic `consumes` some dimensions of the grid, which then give no curves of their own.
    """
    curves, caption = select(results, measure, [against, *consumes], algorithms, where)
    positions = [curve.data[against] for curve in curves if against in curve.data.coords]
    if not positions:
        raise NotRecordedError(f"against={against!r} is not a dimension of these results")
    ax = style.axes(ax)
    if against in _LOGARITHMIC:
        style.logarithmic_x(ax, np.concatenate([np.ravel(x) for x in positions]))
    for curve in curves:
        if against in curve.data.coords:
            _draw_points(ax, curve, against)
        elif np.isfinite(value := float(curve.data["value"])):
            # An algorithm without this parameter is a level to compare the others with.
            ax.axhline(value, color=curve.look.colour, linestyle="--", label=curve.label)
    if any(np.isfinite(curve.data["low"]).any() for curve in curves):
        caption += "; 95% intervals"
    ax.set(xlabel=style.axis_label(against), ylabel=quantity)
    style.caption(ax, caption)
    return ax, curves


def _draw_points(ax: Axes, curve: Curve, against: str) -> None:
    data = curve.data if against in curve.data.dims else curve.data.expand_dims(against)
    data = data.isel({against: data["value"].notnull().values})
    if data[against].dtype.kind in "iuf":
        data = data.sortby(against)
        data = data.isel({against: (data[against].values > 0) | (against not in _LOGARITHMIC)})
        x = data[against].values
    else:
        x = np.array([style.plain(value) for value in data[against].values])
    value, low, high = (data[name].values for name in ("value", "low", "high"))
    known, colour = np.isfinite(value), curve.look.colour
    marks = 0.1 if x.size > _MOST_BARS and known.all() else None
    y = np.where(known, value, np.nan)
    ax.plot(x, y, label=curve.label, markevery=marks, zorder=3, **curve.look.line())
    if "budget" in data.data_vars:
        high = np.minimum(high, data["budget"].values)
        _draw_bounds(ax, x[~known], data["budget"].values[~known], colour)
    if x.size > _MOST_BARS:
        ax.fill_between(x, low, high, where=known, color=colour, alpha=0.2, linewidth=0)
    else:
        ax.vlines(x[known], low[known], high[known], color=colour, linewidth=1.1)


def _draw_bounds(ax: Axes, x: Any, bounds: Any, colour: str) -> None:
    """Censored values: arrows that start at the time up to which runs were watched."""
    if len(x):
        arrow: dict[str, Any] = {"marker": "$↑$", "markersize": 11, "linestyle": "none"}
        ax.plot(x, bounds, color=colour, markeredgewidth=0.4, **arrow)
        ax.plot([], [], color=style.GREY, label="beyond the budget", markeredgewidth=0.4, **arrow)
