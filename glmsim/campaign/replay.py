"""From loaded results back to the model, an instance, or one run."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..checks import choice
from ..model import Instance, Model
from .groups import coordinate, group_layouts, layout_readers
from .plan import Plan, Run, model_axes
from .record import Record
from .scans import Axis, chosen_setting
from .settings import Label, build, canonical, describe, label
from .tasks import check_same_instance


def _pick(axis: Axis, given: Mapping[str, Any]) -> Label:
    """The label that the caller means, which may be left out if there is only one."""
    if axis.name not in given and len(axis.labels) == 1:
        return axis.labels[0]
    options = coordinate(axis).tolist()
    shown = ", ".join(map(str, options if len(options) < 9 else [*options[:4], "…", options[-1]]))
    if axis.name not in given:
        raise ValueError(f"Give {axis.name}=, one of {shown}")
    wanted = label(canonical(describe(given[axis.name])))
    for item, option in zip(axis.labels, options, strict=True):
        if wanted in (item, option):
            return item
    raise ValueError(f"{axis.name} must be one of {shown}, not {wanted}")


def _labels(axes: list[Axis], given: Mapping[str, Any]) -> list[Label]:
    for name in given:
        choice("a coordinate", name, [axis.name for axis in axes])
    return [_pick(axis, given) for axis in axes]


def stored_model(results: xr.DataTree | xr.Dataset, **scanned: Any) -> Model:
    """Rebuild the model of a campaign, if it uses glmsim's own prior and channel.

    Parameters
    ----------
    results
        What `load` returned, or one algorithm's group.
    **scanned
        A value for each scanned parameter of the model, unless `results` was already cut down to
        one. Other names are ignored.
    """
    setting = json.loads(results.attrs["model"])
    axes = model_axes(setting)
    selected = {
        str(name): value.item() for name, value in results.coords.items() if value.size == 1
    }
    labels = [_pick(axis, selected | scanned) for axis in axes]
    model: Model = build(chosen_setting(setting, axes, labels))
    return model


def stored_instance(results: xr.DataTree, *, model: Model | None = None, **where: Any) -> Instance:
    """Draw an instance of a campaign again, and check that it is the one that the runs saw.

    Parameters
    ----------
    results
        What `load` returned.
    model
        Needed only if the prior or the channel is your own.
    **where
        ``n``, ``alpha``, ``instance`` and the model's scanned parameters.
    """
    plan = Plan.from_attrs(results.root.attrs)
    if plan.grid["matrix"] is None:
        raise ValueError("This campaign ran on your own instances, which its file does not hold.")
    name = next(iter(plan.algorithms))
    axes = [axis for axis in plan.axes(name) if axis not in plan.algorithm_axes[name]]
    labels = _labels(axes, where)
    place = {axis.name: axis.labels.index(x) for axis, x in zip(axes, labels, strict=True)}
    cell = plan.run_at(name, labels).cell
    if not plan.holds(cell):
        raise ValueError(f"There is no instance {cell.number} at n = {cell.n}.")
    model = model or build(chosen_setting(plan.model, plan.model_axes, cell.scanned))
    instance = model.sample(**plan.recipe(cell))
    for group in results.root.children.values():
        if "instance_checksum" in group:
            for checksum in group["instance_checksum"].isel(place).to_numpy().flat:
                check_same_instance(instance, checksum)
    return instance


def _run(results: xr.DataTree, name: str, where: Mapping[str, Any]) -> tuple[Plan, Run]:
    plan = Plan.from_attrs(results.root.attrs)
    axes = plan.axes(choice("algorithm", name, plan.algorithms))
    return plan, plan.run_at(name, _labels(axes, where))


def stored_trajectory(results: xr.DataTree, algorithm: str, /, **where: Any) -> xr.Dataset:
    """One run as its algorithm returned it, per-site arrays included.

    `where` gives ``n``, ``alpha``, ``instance`` and each scanned parameter. Any that has a single
    value may be left out.
    """
    plan, run = _run(results, algorithm, where)
    axes, node = plan.axes(algorithm), results.root.children[algorithm]
    index = tuple(axis.labels.index(x) for axis, x in zip(axes, run.labels, strict=True))
    group, sites = node.to_dataset(), node.children[f"n={run.cell.n}"].to_dataset()
    if not (number := int(group["layout"][index])):
        raise ValueError(f"{plan.title(run)} has no result.")
    layout = group_layouts(group)[number]
    return Record(layout, layout_readers(layout, group, sites), index).trajectory().copy(deep=True)


def rerun(results: xr.DataTree, algorithm: str, /, **where: Any) -> xr.Dataset:
    """Compute one run of a built-in algorithm again, from what the file says about it.

    `where` is as for `stored_trajectory`.
    """
    plan, run = _run(results, algorithm, where)
    own_axes = plan.algorithm_axes[algorithm]
    built = build(chosen_setting(plan.algorithms[algorithm], own_axes, run.scanned))
    shared = {key: value for key, value in where.items() if key not in [a.name for a in own_axes]}
    trajectory: xr.Dataset = built.run(stored_instance(results, **shared), plan.run_seed(run))
    return trajectory


def draws(trajectory: xr.Dataset, after: float = 0) -> xr.Dataset:
    """A trajectory's records after the time `after`, as the (chain, draw) that ArviZ expects.

    ArviZ assumes even spacing, so the run needs ``record=k``. It also takes a frozen chain for a
    perfectly mixed one: ask `glmsim.diagnostics` whether the chains equilibrated.
    """
    kept = trajectory.isel(time=trajectory["time"].to_numpy() > after)
    steps = np.diff(kept["time"])
    if len(steps) > 1 and steps[-1] < steps[0]:
        # The last sweep is recorded even if it is off the beat.
        kept, steps = kept.isel(time=slice(-1)), steps[:-1]
    if len(set(steps)) != 1:
        raise ValueError(f"The records after {after} are not evenly spaced. Run with record=k.")
    names = [name for name in ("overlap", "energy", "snapshots") if name in kept]
    return kept[names].rename(time="draw").transpose("chain", "draw", ...)
