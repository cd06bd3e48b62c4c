"""Reading runs: one algorithm at a time, without the missing ones, up to each run's own end."""

import functools
import json
from collections.abc import Callable, Mapping
from typing import Concatenate, ParamSpec, Protocol, overload

import numpy as np
import xarray as xr

from .. import checks
from .status import finished, is_own_algorithm, missing, on_any_run

Results = xr.Dataset | xr.DataTree | Mapping[str, xr.Dataset]
Options = ParamSpec("Options")

_SIGNED = ("overlap", "chain_overlap")
_REMEDIES = {
    "overlap": "it needs an instance with a teacher",
    "recovery_time": "it needs an instance with a teacher",
    "energy": "it needs a sampler",
    "current_temperature": "it needs a sampler",
    "test_error": "run GAMP with test_examples=",
    "correlation": "run a sampler with waiting_times=",
    "chain_overlap": "run a sampler with chains=2 or more",
}


class NotRecordedError(ValueError):
    """The runs lack what a diagnostic is computed from."""


def by_algorithm(results: Results) -> dict[str, xr.Dataset]:
    """The runs of each algorithm in `results`, by name."""
    if isinstance(results, xr.Dataset):
        return {str(results.attrs.get("algorithm", "run")): results}
    if isinstance(results, xr.DataTree):
        nodes = [results] if results.data_vars else results.children.values()
        # Only the root says how the instances were made, and a Dataset does not know its root.
        grid = json.loads(results.root.attrs.get("grid", "{}"))
        made = {"matrix": grid["matrix"] or "own"} if "matrix" in grid else {}
        return {node.name or "run": node.to_dataset().assign_attrs(made) for node in nodes}
    if isinstance(results, Mapping):
        named = {str(name): runs for name, runs in results.items() if isinstance(runs, xr.Dataset)}
        if len(named) == len(results):
            return named
    raise TypeError(
        "results must be a trajectory, a dict of trajectories or a campaign from gs.load(path), "
        f"not {type(results).__name__}"
    )


def in_kind(answers: dict[str, xr.Dataset], results: Results) -> xr.Dataset | xr.DataTree:
    """One answer if `results` is one algorithm, and otherwise a tree with a child for each."""
    if isinstance(results, xr.Dataset | xr.DataTree) and results.data_vars:
        return next(iter(answers.values()))
    return xr.DataTree(children={name: xr.DataTree(answer) for name, answer in answers.items()})


class Diagnostic(Protocol[Options]):
    """A function of one algorithm's runs that also takes a whole campaign."""

    @overload
    def __call__(
        self, results: xr.Dataset, /, *args: Options.args, **kwargs: Options.kwargs
    ) -> xr.Dataset: ...
    @overload
    def __call__(
        self, results: Results, /, *args: Options.args, **kwargs: Options.kwargs
    ) -> xr.Dataset | xr.DataTree: ...


def per_algorithm(
    diagnostic: Callable[Concatenate[xr.Dataset, Options], xr.Dataset],
) -> Diagnostic[Options]:
    """Let `diagnostic` take a campaign, and answer with a child for each algorithm it suits."""

    @functools.wraps(diagnostic)
    def apply(
        results: Results, /, *args: Options.args, **kwargs: Options.kwargs
    ) -> xr.Dataset | xr.DataTree:
        answers = where_recorded(lambda runs: diagnostic(runs, *args, **kwargs), results)
        return in_kind(answers, results)

    return apply  # type: ignore[return-value]


def where_recorded(
    diagnostic: Callable[[xr.Dataset], xr.Dataset], results: Results
) -> dict[str, xr.Dataset]:
    """Apply `diagnostic` to each algorithm that recorded what it needs. At least one must have."""
    answers, refusals = {}, []
    for name, runs in by_algorithm(results).items():
        try:
            answers[name] = diagnostic(runs)
        except NotRecordedError as error:
            refusals.append(error)
    if not answers:
        raise joined(refusals)
    return answers


def joined(refusals: list[NotRecordedError]) -> NotRecordedError:
    """One error that gives each distinct reason."""
    return NotRecordedError("\n".join(dict.fromkeys(map(str, refusals))) or "no run has finished")


def recorded(runs: xr.Dataset, variable: str) -> xr.DataArray:
    """A variable, NaN in missing runs. Under a ± symmetry, overlaps lose their sign."""
    if variable not in runs.data_vars:
        raise NotRecordedError(_why_not_recorded(runs, variable))
    values = runs[variable].where(fitted(finished(runs), runs[variable]))
    return abs(values) if variable in _SIGNED and runs.attrs.get("symmetric") else values


def _why_not_recorded(runs: xr.Dataset, variable: str) -> str:
    if not finished(runs).any():
        return f"no run has finished: {int(missing(runs).sum())} are pending or failed"
    remedy = f"there are {', '.join(map(str, runs.data_vars))}"
    if variable == "recovery_time" and ("overlap" in runs or is_own_algorithm(runs)):
        remedy = (
            "the algorithm's run must return recovery_time, the first time at which it had found "
            "the teacher, or infinity if it never did"
        )
    elif is_own_algorithm(runs):
        remedy = f"the algorithm's run must return it; {remedy}"
    else:
        remedy = _REMEDIES.get(variable, remedy)
    return f"{variable!r} was not recorded: {remedy}"


def fitted(flags: xr.DataArray, values: xr.DataArray) -> xr.DataArray:
    """Flags of runs, reduced to the dimensions of a variable. The cost, for one, has no chain."""
    return flags.any([dim for dim in flags.dims if dim not in values.dims])


def value_range(runs: xr.Dataset, variable: str) -> tuple[float, float]:
    """The least and the most that a missing run could have recorded."""
    model = json.loads(runs.attrs["model"]) if "layouts" in runs.attrs else {}
    binary = model.get("parameters", {}).get("prior", {}).get("class") == "glmsim.Binary"
    if is_own_algorithm(runs):
        return -np.inf, np.inf
    if binary and variable in (*_SIGNED, "correlation"):
        return (0 if variable in _SIGNED and runs.attrs.get("symmetric") else -1), 1
    return (0, 1) if variable == "acceptance" else (-np.inf, np.inf)


def record_times(runs: xr.Dataset, values: xr.DataArray) -> xr.DataArray:
    """The times at which the runs at each point of the grid are due to have a value; else NaN.

    A scan pads its shorter runs with NaN. Any other NaN is a result, as in a run that blew up,
    and must not be passed over.
    """
    if "time" not in values.dims:
        raise NotRecordedError(f"{values.name!r} was not recorded against time")
    time = values["time"]
    if {*values.dims, *values.coords} <= {"chain", "time"} and "layouts" not in runs.attrs:
        return time
    due = on_any_run(values.notnull())
    if "layouts" in runs.attrs and '"scan"' not in runs.attrs["settings"]:
        due = due | (time == time.max())
    return time.where(due)


def late_times(runs: xr.Dataset, values: xr.DataArray, burn_in: float) -> xr.DataArray:
    """Which of the `record_times` come after the first share `burn_in` of the runs."""
    burn_in = checks.number("burn_in", burn_in, at_least=0, below=1)
    times = record_times(runs, values)
    return times >= burn_in * times.max("time")


def time_mean(values: xr.DataArray, chosen: xr.DataArray) -> xr.DataArray:
    """Each run's mean over the `chosen` times. It is NaN if one of those records is."""
    return values.where(chosen, 0).sum("time", skipna=False) / chosen.sum("time")


def need_records(runs: xr.Dataset, late: xr.DataArray, fewest: int, purpose: str) -> None:
    """Raise if runs have finished, and none has the `fewest` records after burn-in."""
    if (most := int(late.sum("time").max())) < fewest and finished(runs).any():
        raise NotRecordedError(
            f"too few records for {purpose}: {most} after burn-in, and it needs {fewest} or more. "
            "Run for longer, record more often, or lower burn_in"
        )


def last(values: xr.DataArray) -> xr.DataArray:
    """The last record of each run. Runs of a scan over sweeps end at different times."""
    if "time" not in values.dims:
        return values
    position = xr.DataArray(np.arange(values.sizes["time"]), dims="time")
    return values.isel(time=(values.notnull() * position).max("time")).drop_vars("time")


def end_time(values: xr.DataArray) -> xr.DataArray:
    """The time of each run's last record."""
    return (values["time"] * values.notnull()).max("time").where(values.notnull().any("time"))


def after_burn_in(values: xr.DataArray, burn_in: float) -> xr.DataArray:
    """The records after the first share `burn_in` of each run, with NaN for the earlier ones."""
    burn_in = checks.number("burn_in", burn_in, at_least=0, below=1)
    if "time" not in values.dims:
        raise NotRecordedError(f"{values.name!r} was not recorded against time")
    return values.where(values["time"] >= burn_in * end_time(values))


def pair_overlaps(runs: xr.Dataset, burn_in: float) -> xr.DataArray:
    """The overlaps after burn-in of each pair of chains, with NaN on and below the diagonal."""
    overlaps = recorded(runs, "chain_overlap")
    if min(overlaps.sizes.get(dim, 1) for dim in ("chain", "other_chain")) < 2:
        raise NotRecordedError(f"there is only one chain: {_REMEDIES['chain_overlap']}")
    return after_burn_in(overlaps.where(overlaps["chain"] < overlaps["other_chain"]), burn_in)
