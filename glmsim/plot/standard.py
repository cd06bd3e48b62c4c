"""The figures worth drawing for any campaign, chosen from what it varied and recorded."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..diagnostics import NotRecordedError
from ..diagnostics.runs import Results, by_algorithm
from ..diagnostics.status import finished
from ..glm.model import Model
from . import dynamics, learning, outcomes, style, trajectories
from .selection import grid

Drawing = Callable[..., Axes]


def standard_figures(
    results: Results, *, model: Model | None = None
) -> Iterator[tuple[str, Figure]]:
    """Yield a file stem and a figure for everything that these results can show.

    Figures against time are at the largest N with finished runs, for up to four α. The others
    have one dimension of the grid as their x axis, and fix N and α unless they compare them.
    The figures do not belong to pyplot, so they need no display and no closing.

    Parameters
    ----------
    results, model
        As for `overlap_vs_time`.
    """
    named = {name: runs for name, runs in by_algorithm(results).items() if finished(runs).any()}
    if not named:
        raise NotRecordedError("no run has finished yet, so there is nothing to draw")
    for stem, draw in _drawings(list(named.values()), model):
        figure = Figure(figsize=style.FIGURE_SIZE, layout="constrained")
        try:
            draw(results, ax=figure.add_subplot())
        except NotRecordedError:
            continue
        yield stem, figure


def _drawings(groups: list[xr.Dataset], model: Model | None) -> Iterator[tuple[str, Drawing]]:
    largest = {"n": max(sizes)} if (sizes := _finished_values(groups, "n")) else {}
    alphas = _finished_values(groups, "alpha", largest)
    spread = np.linspace(0, len(alphas) - 1, min(len(alphas), 4)).round().astype(int)
    for place in [{"alpha": alphas[index]} for index in spread] or [{}]:
        suffix = f"_alpha={place['alpha']:g}" if len(alphas) > 1 else ""
        for stem, draw in _against_time(model).items():
            yield stem + suffix, partial(draw, **largest, **place)
    if len(_finished_values(groups, "alpha")) > 1:
        for stem, draw in _against_alpha(model, largest, len(sizes) > 1).items():
            yield stem, draw
    middle = largest | ({"alpha": alphas[len(alphas) // 2]} if alphas else {})
    for dim in dict.fromkeys(dim for runs in groups for dim in grid(runs)):
        if dim != "alpha" and len(_finished_values(groups, dim)) > 1:
            place = {name: value for name, value in middle.items() if name != dim}
            for stem, draw in _against_others(model).items():
                yield f"{stem}_vs_{dim}", partial(draw, against=dim, **place)


def _against_time(model: Model | None) -> dict[str, Drawing]:
    return {
        "overlap_vs_time": partial(trajectories.overlap_vs_time, model=model),
        "energy_vs_time": trajectories.traces,
        "correlation": dynamics.correlation,
        "replica_overlaps": partial(dynamics.replica_overlaps, model=model),
    }


def _against_alpha(model: Model | None, largest: dict[str, Any], sizes: bool) -> dict[str, Drawing]:
    drawings: dict[str, Drawing] = {
        "overlap_vs_alpha": partial(outcomes.overlap_vs_alpha, model=model, **largest),
        "energy_vs_alpha": partial(outcomes.final, variable="energy", **largest),
        "recovery_vs_alpha": partial(outcomes.recovery_probability, model=model, **largest),
        "recovery_time_vs_alpha": partial(outcomes.time_to_recovery, model=model),
        "test_error_vs_alpha": partial(learning.generalisation_error, model=model, **largest),
    }
    if sizes:
        drawings["threshold_vs_n"] = partial(outcomes.threshold, model=model)
    return drawings


def _against_others(model: Model | None) -> dict[str, Drawing]:
    return {
        "overlap": outcomes.final,
        "energy": partial(outcomes.final, variable="energy"),
        "recovery": outcomes.recovery_probability,
        "relaxation_time": partial(dynamics.relaxation_time, model=model),
        "equilibration": dynamics.equilibration,
    }


def _finished_values(
    groups: list[xr.Dataset], dim: str, where: dict[str, Any] | None = None
) -> list[Any]:
    """The values of `dim` at which some run has finished, in rising order."""
    values = set()
    for runs in groups:
        done = finished(runs)
        for name, value in (where or {}).items():
            done = done & (runs[name] == value)
        if dim in runs.coords:
            reached = done.any([other for other in done.dims if other != dim])
            values |= set(np.ravel(runs[dim])[np.ravel(reached)].tolist())
    return sorted(values, key=lambda value: (isinstance(value, str), value))
