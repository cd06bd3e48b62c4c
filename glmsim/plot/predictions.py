"""Large-N theory, drawn over measurements wherever it applies to them."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from .. import theory
from ..diagnostics.status import setting
from ..glm.model import Model
from ..glm.theory.stationary import FixedPoint
from ..glm.theory.thermal.scope import LARGEST
from ..theory.thermal import annealing_threshold, covers, spinodal_alpha
from . import style
from .scope import follows_state_evolution, model_of, start_of
from .selection import Curve, settings, temperatures

State = TypeVar("State", theory.thermal.ThermalState, FixedPoint)

BRANCH_DASHES: dict[str, Any] = {"stable": "-", "metastable": (0, (5, 2)), "unstable": (0, (1, 2))}
BENEATH: dict[str, Any] = {"color": style.INK, "linewidth": 1.1, "zorder": 2}
# A white edge keeps a thin line legible where it lies on a measured one.
_ON_TOP: dict[str, Any] = {
    "color": style.INK,
    "zorder": 4,
    "path_effects": [withStroke(linewidth=2.2, foreground="white")],
}
_MARK: dict[str, Any] = {"color": style.GREY, "linewidth": 1, "zorder": 1}
_PLATEAU = "predicted plateau"
_REPLICA_OVERLAP = "predicted q"
_THRESHOLDS: dict[str, tuple[str, Any]] = {
    "information": ("information threshold", (0, (1, 1.5))),
    "stability": ("stability threshold", (0, (3, 1.5, 1, 1.5, 1, 1.5))),
    "algorithmic": ("GAMP threshold", (0, (6, 2))),
    "annealing": ("slow-annealing threshold", (0, (6, 2, 1, 2))),
    "spinodal": ("spinodal at the chain's T", (0, (2.5, 2.5))),
}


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
        if follows_state_evolution(curve.runs):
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
    _draw_levels(ax, curves, given, against, _plateau, _PLATEAU)


def draw_mean_replica_overlaps(
    ax: Axes, curves: list[Curve], given: Model | None, against: str
) -> None:
    """The predicted q at each measured point."""
    _draw_levels(ax, curves, given, against, _replica_overlap, _REPLICA_OVERLAP)


def _draw_levels(
    ax: Axes,
    curves: list[Curve],
    given: Model | None,
    against: str,
    predict: Callable[[xr.Dataset, Model | None], float],
    label: str,
) -> None:
    for curve in curves:
        if against in curve.runs.dims and curve.runs[against].dtype.kind in "iuf":
            runs = curve.runs.sortby(against)
            cells = [runs.isel({against: index}) for index in range(runs.sizes[against])]
            levels = [predict(cell, model_of(cell, given)) for cell in cells]
            if np.isfinite(levels).any():
                ax.plot(runs[against], levels, ".:", lw=1.2, ms=3, label=label, **_ON_TOP)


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
    reach = (high - low) / 2 if horizontal else 0.0
    found: dict[tuple[str, Any], None] = {}
    for curve in curves:
        if model := model_of(curve.runs, given):
            alphas = _bayes_thresholds(model) | _sampler_thresholds(curve.runs, model)
            found |= dict.fromkeys(item for item in alphas.items() if item[1] is not None)
    for name, alpha in sorted(found, key=lambda item: item[1]):
        if low - reach <= alpha <= high + reach:
            words, dashes = _THRESHOLDS[name]
            line = ax.axhline if horizontal else ax.axvline
            line(alpha, label=f"{words}, {alpha:.3f}", linestyle=dashes, **_MARK)


def draw_glass_temperature(ax: Axes, curves: list[Curve], given: Model | None) -> None:
    """A vertical line at the dynamical glass temperature of each α and loss."""
    cases = dict.fromkeys(
        (
            model_of(curve.runs, given),
            settings(curve.runs).get("alpha"),
            _loss(curve.runs),
        )
        for curve in curves
        # The glass is a property of the poor state, in which other starts need not be.
        if start_of(curve.runs) == "prior"
    )
    for model, alpha, loss in cases:
        if model and alpha and loss and covers(model, loss):
            glass = theory.glass_temperature(model, alpha, loss)
            if glass is not None and np.isfinite(glass):
                ax.axvline(glass, label=f"glass temperature, {glass:.3g}", ls="--", **_MARK)


def draw_replica_overlaps(ax: Axes, curves: list[Curve], given: Model | None) -> None:
    """A vertical line at the predicted q of each curve, in its colour."""
    dotted: dict[str, Any] = {"linestyle": ":", "linewidth": 1.3}
    levels = [_replica_overlap(curve.runs, model_of(curve.runs, given)) for curve in curves]
    for curve, level in zip(curves, levels, strict=True):
        if np.isfinite(level):
            ax.axvline(level, color=curve.look.colour, **dotted)
    if np.isfinite(levels).any():
        ax.plot([], [], color=style.GREY, label=_REPLICA_OVERLAP, **dotted)


@functools.lru_cache(maxsize=32)
def _bayes_thresholds(model: Model) -> dict[str, float | None]:
    bayes = theory.thresholds(model)
    return {name: getattr(bayes, name, None) for name in _THRESHOLDS}


def _sampler_thresholds(runs: xr.Dataset, model: Model) -> dict[str, float | None]:
    """The α above which the thermal theory expects this sampler to find the teacher."""
    loss = _loss(runs)
    if loss is None or not covers(model, loss) or start_of(runs) != "prior":
        return {}
    if runs.attrs.get("algorithm") == "Annealing":
        return {"annealing": annealing_threshold(model, loss)}
    if temperature := _fixed_temperature(runs):
        return {"spinodal": spinodal_alpha(model, temperature, loss)}
    return {}


def _draw_state_evolution(ax: Axes, curve: Curve, model: Model, alpha: float) -> None:
    time, began = curve.data["time"].values, start_of(curve.runs)
    if time.size == 0:
        return
    start: str | float = "uninformed" if began == "prior" else "informed"
    n = curve.runs.sizes.get("site") or setting(curve.runs, "n")
    if began == "prior" and model.symmetric and model.prior.moments[0] == 0 and n:
        # Only its chance overlap with the teacher lets GAMP leave the symmetric point.
        start = model.prior.second_moment / n
    evolution = theory.state_evolution(model, alpha, iterations=int(time[-1]), start=start)
    overlap = evolution["overlap"].sel(time=time).values
    # The line ends soon after it has settled, rather than hide GAMP's own for the rest of the axis.
    moving = abs(overlap - overlap[-1]) > 1e-3 * model.prior.second_moment
    shown = time <= 2 * time[moving].max(initial=5)
    ax.plot(time[shown], overlap[shown], "--", linewidth=1.2, label="state evolution", **_ON_TOP)


def _loss(runs: xr.Dataset) -> str | None:
    """The loss of a sampler, if all these runs share it."""
    loss = runs.attrs.get("loss", setting(runs, "loss"))
    return loss if isinstance(loss, str) else None


def _fixed_temperature(runs: xr.Dataset) -> float | None:
    """The temperature of plain chains that all share one, if the theory reaches it."""
    plain_chain = runs.attrs.get("algorithm") in ("Metropolis", "Gibbs")
    ends = temperatures(runs) if plain_chain else None
    return ends[0] if ends and 0 < ends[0] <= LARGEST else None


def _thermal_state(runs: xr.Dataset, model: Model | None) -> theory.thermal.ThermalState | None:
    """The state in which a plain chain at a fixed temperature settles, if the theory has one."""
    alpha, loss = settings(runs).get("alpha"), _loss(runs)
    temperature = _fixed_temperature(runs)
    if not (model and alpha and loss and temperature and covers(model, loss)):
        return None
    poor, good = (
        theory.thermal_state(model, alpha, temperature, loss, b) for b in ("poor", "good")
    )
    state = _reached(runs, poor if poor.exists else good, good if good.exists else poor)
    return state if state and state.physical else None


def _reached(runs: xr.Dataset, uninformed: State, informed: State) -> State | None:
    """Which of two states a chain settles in. From given weights, unknown unless they agree."""
    if np.isclose(uninformed.overlap, informed.overlap, rtol=1e-4):
        return uninformed
    return {"prior": uninformed, "teacher": informed}.get(start_of(runs))


def _plateau(runs: xr.Dataset, model: Model | None) -> float:
    """The overlap at which a plain chain at a fixed temperature stalls, or NaN if none is known."""
    alpha = settings(runs).get("alpha")
    if model and alpha and _loss(runs) == "likelihood" and _fixed_temperature(runs) == 1:
        point = _reached(
            runs, *(theory.fixed_point(model, alpha, s) for s in ("uninformed", "informed"))
        )
        return np.nan if point is None else point.overlap
    state = _thermal_state(runs, model)
    return np.nan if state is None else state.overlap


def _replica_overlap(runs: xr.Dataset, model: Model | None) -> float:
    state = _thermal_state(runs, model)
    return np.nan if state is None else state.replica_overlap
