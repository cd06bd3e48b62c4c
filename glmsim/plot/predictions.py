"""Large-N theory, drawn over measurements wherever it applies to them."""

import functools
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from .. import theory
from ..campaign import stored_model
from ..model import Model
from ..theory.thermal import covers
from . import style
from .selection import Curve, settings, temperatures

BRANCH_DASHES: dict[str, Any] = {"stable": "-", "metastable": (0, (5, 2)), "unstable": (0, (1, 2))}
BENEATH: dict[str, Any] = {"color": style.INK, "linewidth": 1.1, "zorder": 2}
# A white edge keeps a thin line legible where it lies on a measured one.
_ON_TOP: dict[str, Any] = {
    "color": style.INK,
    "zorder": 4,
    "path_effects": [withStroke(linewidth=2.2, foreground="white")],
}
_PLATEAU = "predicted plateau"
_THRESHOLDS: dict[str, tuple[str, Any]] = {
    "information": ("information threshold", (0, (1, 1.5))),
    "stability": ("stability threshold", (0, (3, 1.5, 1, 1.5, 1, 1.5))),
    "algorithmic": ("GAMP threshold", (0, (6, 2))),
    "annealing": ("slow-annealing threshold", (0, (6, 2, 1, 2))),
}


def model_of(runs: xr.Dataset, given: Model | None) -> Model | None:
    """The model whose theory applies to `runs`, if it is known and has a teacher."""
    if given is not None and not isinstance(given, Model):
        raise TypeError(f"model must be a Model, not {given!r}")
    model = given
    if model is None and "model" in runs.attrs:
        try:
            model = stored_model(runs)
        except ValueError:
            # The file cannot rebuild a user's own class, or the runs span a scan of the model.
            return None
    return model if model is not None and model.channel.has_teacher else None


def models_of(curves: list[Curve], given: Model | None) -> list[Model]:
    """The distinct models behind some curves."""
    models = dict.fromkeys(model_of(curve.runs, given) for curve in curves)
    return [model for model in models if model is not None]


def draw_over_time(ax: Axes, curves: list[Curve], given: Model | None) -> None:
    """State evolution over each GAMP curve, and the plateau of each fixed-temperature sampler."""
    levels = {}
    for curve in curves:
        model, alpha = model_of(curve.runs, given), settings(curve.runs).get("alpha")
        if given is not None and alpha is None:
            raise ValueError("the theory of a trajectory needs alpha= as well as model=")
        if model is None or alpha is None:
            continue
        if curve.runs.attrs.get("algorithm") == "GAMP":
            _draw_state_evolution(ax, curve, model, alpha)
        if np.isfinite(level := _plateau(curve.runs, model)):
            levels[level] = temperatures(curve.runs)
    for level, ends in levels.items():
        ax.axhline(level, linewidth=1.2, linestyle=":", label=_PLATEAU, **_ON_TOP)
        if len(levels) > 1 and ends:
            name, place = style.setting("temperature", ends[0]), ax.get_yaxis_transform()
            ax.text(0.01, level, name, transform=place, va="bottom", fontsize="small", **_ON_TOP)


def draw_plateaus(ax: Axes, curves: list[Curve], given: Model | None, against: str) -> None:
    """The predicted plateau at each measured point."""
    for curve in curves:
        if against in curve.runs.dims and curve.runs[against].dtype.kind in "iuf":
            runs = curve.runs.sortby(against)
            cells = [runs.isel({against: index}) for index in range(runs.sizes[against])]
            levels = [_plateau(cell, model_of(cell, given)) for cell in cells]
            if np.isfinite(levels).any():
                ax.plot(runs[against], levels, "_:", lw=1, ms=11, label=_PLATEAU, **_ON_TOP)


def draw_branches(ax: Axes, models: list[Model]) -> None:
    """Every fixed point of state evolution, over the range of α that the axes show."""
    for model in models:
        points = theory.fixed_points(model, shown_alphas(ax))
        for kind, dashes in BRANCH_DASHES.items():
            values = points["overlap"].where(points["kind"] == kind).transpose("alpha", ...)
            if values.notnull().any():
                ax.plot(points["alpha"], values, label=f"theory: {kind}", ls=dashes, **BENEATH)


def shown_alphas(ax: Axes) -> np.ndarray[Any, Any]:
    """A fine grid over the α axis, whose limits are then kept."""
    left, right = ax.set_xlim(ax.get_xlim())
    return np.linspace(max(left, right / 300), right, 300)


def draw_thresholds(
    ax: Axes, curves: list[Curve], given: Model | None, horizontal: bool = False
) -> None:
    """A line at each threshold in α that lies on the axes, or near enough to widen them."""
    low, high = ax.get_ylim() if horizontal else ax.get_xlim()
    reach = high - low if horizontal else 0.0
    found: dict[tuple[str, float], None] = {}
    for curve in curves:
        if model := model_of(curve.runs, given):
            loss = (
                _setting(curve.runs, "loss")
                if curve.runs.attrs.get("algorithm") == "Annealing"
                else None
            )
            found |= dict.fromkeys(_thresholds(model, loss))
    for name, alpha in sorted(found, key=lambda item: item[1]):
        if low - reach <= alpha <= high + reach:
            words, dashes = _THRESHOLDS[name]
            look = {"color": style.GREY, "linewidth": 1, "linestyle": dashes, "zorder": 1}
            (ax.axhline if horizontal else ax.axvline)(alpha, label=f"{words}, {alpha:.3f}", **look)


@functools.lru_cache(maxsize=32)
def _thresholds(model: Model, annealed_loss: str | None) -> tuple[tuple[str, float], ...]:
    bayes = theory.thresholds(model)
    alphas = {name: getattr(bayes, name, None) for name in _THRESHOLDS}
    if annealed_loss is not None and covers(model, annealed_loss):
        alphas["annealing"] = theory.phase_diagram(model, annealed_loss).annealing_threshold
    return tuple((name, alpha) for name, alpha in alphas.items() if alpha is not None)


def _draw_state_evolution(ax: Axes, curve: Curve, model: Model, alpha: float) -> None:
    time, began = curve.data["time"].values, _setting(curve.runs, "start") or "prior"
    if began not in ("prior", "teacher") or time.size == 0:
        return
    start: str | float = "uninformed" if began == "prior" else "informed"
    n = curve.runs.sizes.get("site") or _setting(curve.runs, "n")
    if began == "prior" and model.symmetric and model.prior.moments[0] == 0 and n:
        # Only its chance overlap with the teacher lets GAMP leave the symmetric point.
        start = model.prior.second_moment / n
    evolution = theory.state_evolution(model, alpha, iterations=int(time[-1]), start=start)
    overlap = evolution["overlap"].sel(time=time).values
    # The line ends soon after it has settled, rather than hide GAMP's own for the rest of the axis.
    moving = abs(overlap - overlap[-1]) > 1e-3 * model.prior.second_moment
    shown = time <= 2 * time[moving].max(initial=5)
    ax.plot(time[shown], overlap[shown], "--", linewidth=1.2, label="state evolution", **_ON_TOP)


def _setting(runs: xr.Dataset, name: str) -> Any:
    """A parameter, whether it was scanned or is the same in every run. None if it is unknown."""
    return settings(runs).get(name, runs.attrs.get(name))


def _plateau(runs: xr.Dataset, model: Model | None) -> float:
    """The overlap at which a plain chain at a fixed temperature stalls, or NaN if none is known."""
    alpha, loss, ends = settings(runs).get("alpha"), _setting(runs, "loss"), temperatures(runs)
    plain_chain = runs.attrs.get("algorithm") in ("Metropolis", "Gibbs")
    if model is None or alpha is None or loss is None or ends is None or not plain_chain:
        return np.nan
    temperature = ends[0]
    if loss == "likelihood" and temperature == 1:
        return theory.fixed_point(model, alpha).overlap
    if not covers(model, loss) or temperature == 0:
        return np.nan
    state = theory.thermal_state(model, alpha, temperature, loss)
    if not state.exists:
        state = theory.thermal_state(model, alpha, temperature, loss, branch="good")
    return state.overlap if state.physical else np.nan
