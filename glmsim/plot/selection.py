"""From results to labelled curves: what is drawn, in which look, and what the caption says."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from ..diagnostics import NotRecordedError
from ..diagnostics.intervals import grouped
from ..diagnostics.runs import (
    Results,
    by_algorithm,
    end_time,
    joined,
    last,
    recorded,
    where_recorded,
)
from ..diagnostics.status import REPEATS, finished, missing, planned, planted
from . import style
from .scope import with_matrix

Names = str | Sequence[str] | None
Measure = Callable[[xr.Dataset], xr.Dataset]


@dataclass(frozen=True)
class Curve:
    """One line of a figure: the `runs` behind it, and the `data` computed from them."""

    runs: xr.Dataset
    data: xr.Dataset
    look: style.Look
    label: str


def select(
    results: Results,
    measure: Measure,
    along: Sequence[str],
    algorithms: Names,
    where: dict[str, Any],
) -> tuple[list[Curve], str]:
    """The curves of a figure, and its caption.

    Each algorithm that recorded what `measure` needs gives one curve for every combination of the
    dimensions that are neither fixed by `where` nor drawn `along` an axis.
    """
    named = by_algorithm(results)
    looks = style.looks({name: str(runs.attrs.get("algorithm")) for name, runs in named.items()})
    chosen = {name: with_matrix(runs) for name, runs in _choose(named, algorithms).items()}
    chosen, curves, refusals = _restrict(chosen, where), [], []
    for name, runs in chosen.items():
        try:
            curves += _curves(name, runs, looks[name], measure, along)
        except NotRecordedError as error:
            refusals.append(error)
    if not curves:
        raise joined(refusals)
    facts = [{"": curve.label} | _facts(curve.runs, curve.data, along) for curve in curves]
    shared = _shared(facts) if len(curves) > 1 else {k: v for k, v in facts[0].items() if k}
    labels = [", ".join(text for key, text in own.items() if key not in shared) for own in facts]
    caption = ", ".join([*shared.values(), *_sample_sizes([curve.runs for curve in curves])])
    if absent := sum(int(missing(runs).sum()) for runs in chosen.values()):
        caption += f", {absent} run{'s' * (absent > 1)} missing"
    return [replace(c, label=label) for c, label in zip(curves, labels, strict=True)], caption


def _curves(
    name: str, runs: xr.Dataset, look: style.Look, measure: Measure, along: Sequence[str]
) -> list[Curve]:
    """One algorithm's curves. Shades tell grid points apart, and dashes their waiting times."""
    cells = [cell for cell in _split(runs, grid(runs), along) if finished(cell).any()]
    answers = where_recorded(measure, {str(index): cell for index, cell in enumerate(cells)})
    curves = []
    for place, (index, answer) in enumerate(answers.items()):
        parts = list(_split(answer, list(answer.dims), along))
        for rank, part in enumerate(parts):
            own = look.variant(rank, len(parts))
            if len(answers) > 1:
                own = look.variant(place, len(answers)).dashed(rank)
            curves.append(Curve(cells[int(index)], part, own, style.plain(name)))
    return curves


def grid(runs: xr.Dataset) -> list[str]:
    """The dimensions of a campaign's grid: N, α and the scans."""
    return [str(dim) for dim in finished(runs).dims if dim not in REPEATS]


def settings(data: xr.Dataset) -> dict[str, Any]:
    """The parameters that have been fixed at one value."""
    return {str(name): value.item() for name, value in data.coords.items() if not value.dims}


def temperatures(runs: xr.Dataset) -> tuple[float, float] | None:
    """A sampler's first temperature, if all runs share it, and the last of the longest run."""
    if "current_temperature" not in runs:
        return None
    values = recorded(runs, "current_temperature").transpose(..., "time").values
    rows = values.reshape(-1, values.shape[-1])
    rows = rows[~np.isnan(rows[:, 0])]
    if rows.size == 0 or not np.allclose(rows[:, 0], rows[0, 0], atol=0):
        return None
    # A run that stopped at recovery holds a temperature from the middle of its schedule.
    ends = last(xr.DataArray(rows, {"time": runs["time"]}, ("run", "time"))).values
    first = float(rows[0, 0])
    return first, float(ends.min() if ends.min() < first else ends.max())


def _choose(named: dict[str, xr.Dataset], algorithms: Names) -> dict[str, xr.Dataset]:
    wanted = [algorithms] if isinstance(algorithms, str) else algorithms or list(named)
    for name in wanted:
        if name not in named:
            raise ValueError(f"no algorithm is named {name!r}; there are {list(named)}")
    return {name: named[name] for name in wanted}


def _restrict(named: dict[str, xr.Dataset], where: dict[str, Any]) -> dict[str, xr.Dataset]:
    """Keep the wanted values of each dimension, in the algorithms that have that dimension."""
    for dim, wanted in where.items():
        axes = {name: runs[dim] for name, runs in named.items() if dim in runs.coords}
        if not axes and dim == "alpha":
            # A lone trajectory does not know its α, which the theory and the caption need.
            named = {name: runs.assign_coords(alpha=wanted) for name, runs in named.items()}
            continue
        if not axes:
            known = sorted({d for runs in named.values() for d in grid(runs)})
            raise ValueError(f"the results have no dimension {dim!r}; their grid is {known}")
        for value in np.ravel(wanted).tolist():
            if not any(_matches(axis, value).any() for axis in axes.values()):
                there = dict.fromkeys(v for a in axes.values() for v in np.ravel(a).tolist())
                raise ValueError(f"no runs have {dim}={value!r}; there are {list(there)}")
        for name, axis in axes.items():
            keep = np.any([_matches(axis, value) for value in np.ravel(wanted).tolist()], axis=0)
            if not keep.any():
                del named[name]
            elif axis.dims:
                named[name] = named[name].isel({dim: keep})
    return named


def _matches(axis: xr.DataArray, value: object) -> np.ndarray[Any, Any]:
    """Where the axis holds `value`, up to the rounding that `arange` leaves."""
    if axis.dtype.kind == "f" and isinstance(value, int | float):
        return np.asarray(np.isclose(axis.values, value, rtol=1e-9, atol=0))
    return np.asarray(axis.values == value)


def _split(data: xr.Dataset, dims: Sequence[Any], along: Sequence[str]) -> Iterator[xr.Dataset]:
    dims = [dim for dim in dims if dim not in along]
    for index in itertools.product(*(range(data.sizes[dim]) for dim in dims)):
        yield data.isel(dict(zip(dims, index, strict=True)))


def _facts(runs: xr.Dataset, data: xr.Dataset, along: Sequence[str]) -> dict[str, str]:
    """What a reader must know of one curve: N, α, the scans, the loss, T and the budget."""
    values = {"n": runs.sizes["site"]} if "site" in runs.dims else {}
    values |= settings(runs) | {k: v for k, v in settings(data).items() if k in runs.dims}
    if "budget" in settings(data):
        values["budget"] = settings(data)["budget"]
    if "loss" in runs.attrs and "loss" not in runs.coords:
        values["loss"] = runs.attrs["loss"]
    facts = {name: style.setting(name, value) for name, value in values.items()}
    if "start" not in facts and (planted(runs) | ~planned(runs)).all():
        facts["start"] = style.setting("start", "teacher")
    if ends := temperatures(runs):
        facts["temperature"] = "T = " + " → ".join(dict.fromkeys(f"{t:.3g}" for t in ends))
    if "rung_temperature" in runs:
        rungs = recorded(runs, "rung_temperature")
        facts["temperature"] = f"T = {float(rungs.min()):.3g} to {float(rungs.max()):.3g}"
    if "energy" in runs and "time" in runs["energy"].dims and not {"time", "budget"} & {*along}:
        lengths = end_time(recorded(runs, "energy"))
        if lengths.min() == lengths.max() and runs.attrs.get("time_unit") == "sweeps":
            facts["sweeps"] = style.setting("sweeps", int(lengths.max()))
    return {name: text for name, text in facts.items() if name not in along}


def _shared(facts: list[dict[str, str]]) -> dict[str, str]:
    """The facts for the caption: those of every curve, and a loss or budget of every sampler."""
    shared = {}
    for name in dict.fromkeys(name for own in facts for name in own):
        texts = [own[name] for own in facts if name in own]
        if len(set(texts)) == 1 and (len(texts) == len(facts) or name in ("loss", "sweeps")):
            shared[name] = texts[0]
    return shared


def _sample_sizes(cells: list[xr.Dataset]) -> list[str]:
    """The numbers of finished instances and of chains, as ranges if they vary."""
    counts = {
        "instance": [
            int(count)
            for runs in cells
            if "instance" in runs.dims
            for count in grouped(finished(runs)).any("repeat").sum("sample").values.flat
            if count
        ],
        "chain": [runs.sizes.get("chain", 1) for runs in cells if "acceptance" in runs],
    }
    if set(counts["chain"]) == {1}:
        del counts["chain"]
    return [
        "–".join(map(str, sorted({min(sizes), max(sizes)}))) + f" {word}" + "s" * (max(sizes) > 1)
        for word, sizes in counts.items()
        if sizes
    ]
