"""Families other than the GLM in campaigns, whatever their control parameter is."""

import dataclasses
import gc
import json
import pickle
from dataclasses import dataclass

import h5py
import loky
import numpy as np
import pytest
import xarray as xr
from campaign.fakes import MODEL, Hebb, campaign, completed
from test_own_family import NoisyRing, Ring

import glmsim as gs
from glmsim.campaign import overview, rerun, stored_instance, stored_trajectory
from glmsim.campaign.execution import pickling
from glmsim.compiled.jit import formula
from glmsim.description import Description
from glmsim.protocols import Family, Moves, checksum_of


@dataclass(frozen=True)
class RandomField(Family):
    """No teacher and no control."""

    bond: float = 0.3

    values, has_teacher = (-1.0, 1.0), False

    def sample(self, n, seed=None, mean=0.0):
        return Fields(self, None, mean + np.random.default_rng(seed).normal(size=n))


class Fields(Ring):
    checksum = property(lambda self: checksum_of(self.h))
    attrs = property(lambda self: {"geometry": "ring"})


@dataclass(frozen=True)
class Looks(RandomField):
    """Its control is a whole number, and an argument of `sample`."""

    control = "looks"

    def sample(self, n, looks, seed=None):
        return Fields(self, None, np.random.default_rng(seed).normal(size=(looks, n)).sum(0))


class Report:
    def run(self, instance, seed):
        return xr.Dataset({"first": instance.h[0], "used": instance.model.bond})


def run(path, model, algorithms=None, **grid):
    assert gs.Campaign(model, algorithms or {"own": Report()}, **grid).run(path, workers=1)
    return gs.load(path)


@pytest.mark.parametrize(
    ("model", "arguments", "axes", "where"),
    [
        (NoisyRing(gs.Scan([2, 1])), {}, ["snr"], {"snr": 2}),
        (NoisyRing(1.5), {}, [], {}),
        (RandomField(), {"mean": 2.0}, [], {}),
        (
            Looks(gs.Scan([0.1, 0.2])),
            {"looks": [3, 1]},
            ["looks", "bond"],
            {"looks": 3, "bond": 0.2},
        ),
    ],
)
def test_a_family_runs_grows_and_is_replayed(tmp_path, model, arguments, axes, where):
    def results(name, sweeps, **grid):
        algorithms = {"chain": gs.Metropolis(sweeps, temperature=1), "own": Report()}
        return run(tmp_path / name, model, algorithms, **grid, **arguments)

    results("grown.h5", 3, n=6)
    grown = results("grown.h5", 5, n=[6, 8], instances=2)
    xr.testing.assert_identical(grown, results("fresh.h5", 5, n=[6, 8], instances=2))
    runs = grown["chain"].to_dataset()
    assert runs.energy.dims == ("n", *axes, "instance", "chain", "time")
    assert (runs.attrs.get("control"), runs.drawn) == (model.control, 1)
    where = {"n": 8, "instance": 1, **where}
    instance = stored_instance(grown, model=model, **where)
    again = gs.Metropolis(5, temperature=1).run(instance, int(runs.seed.sel(where)))
    xr.testing.assert_identical(stored_trajectory(grown, "chain", **where), again)
    assert instance.attrs.items() <= grown["own"].attrs.items()
    words = str(list(overview(tmp_path / "grown.h5", grown)))
    with h5py.File(tmp_path / "grown.h5") as file:
        words += str([*file["chain"], *file.attrs.values()])
    assert "alpha" not in words
    assert "matri" not in words


def test_each_value_of_the_control_has_its_own_instances_and_other_scans_share_them(tmp_path):
    run(tmp_path / "a.h5", NoisyRing(gs.Scan([1]), gs.Scan([0.1, 0.2])), n=6)
    model = NoisyRing(gs.Scan([1.0, 2.0]), gs.Scan([0.1, 0.2]))
    seeds = run(tmp_path / "a.h5", model, n=6)["own"].instance_seed.values.reshape(2, 2)
    assert seeds[0, 0] == seeds[0, 1] != seeds[1, 0] == seeds[1, 1]
    with pytest.raises(ValueError, match=r"snr = 1\.0 was removed"):
        run(tmp_path / "a.h5", dataclasses.replace(model, snr=gs.Scan([2])), n=6)
    with pytest.raises(ValueError, match=r"model\.snr was Scan"):
        run(tmp_path / "a.h5", dataclasses.replace(model, snr=1), n=6)


def test_own_problems_are_sorted_by_their_control_and_run_under_each_other_scan(tmp_path):
    own = [NoisyRing(snr).sample(6, seed) for seed, snr in enumerate([2, 1, 2])]
    model = NoisyRing(gs.Scan([1, 2]), gs.Scan([0.1, 0.2]))
    runs = run(tmp_path / "a.h5", model, instances=own)["own"].to_dataset().sel(n=6, chain=0)
    assert (runs.control, runs.drawn) == ("snr", 0)
    expected = [[own[1].h[0], np.nan], [own[0].h[0], own[2].h[0]]]
    np.testing.assert_array_equal(runs["first"].sel(bond=0.2), expected)
    assert runs.used.sel(snr=2, instance=1).values.tolist() == [0.1, 0.2]
    plain = run(tmp_path / "b.h5", Looks(), instances=[Looks().sample(6, 2, seed=0)])
    assert plain["own"].used.dims == ("n", "instance", "chain")
    for other in (NoisyRing(2), NoisyRing(gs.Scan([2])), NoisyRing(2, gs.Scan([0.1]))):
        with pytest.raises(ValueError, match="but an instance has"):
            gs.Campaign(other, {"own": Report()}, instances=own)


@pytest.mark.parametrize(
    ("model", "arguments", "words"),
    [
        (NoisyRing(1), {"alpha": 1}, "NoisyRing takes no argument 'alpha'"),
        (NoisyRing(1), {"snr": [1, 2]}, r"NoisyRing\(snr=Scan"),
        (Looks(), {}, "looks is needed"),
        (RandomField(), {"mean": gs.Scan([1, 2])}, "mean takes one value"),
        (MODEL, {"alpha": 1, "instance": 3}, "no argument 'instance'"),
    ],
)
def test_wrong_arguments_are_named(model, arguments, words):
    with pytest.raises(TypeError, match=words):
        gs.Campaign(model, {"own": Report()}, n=6, **arguments)


def test_a_changed_option_is_refused(tmp_path):
    run(tmp_path / "a.h5", RandomField(), n=6, mean=1.0)
    with pytest.raises(ValueError, match=r"mean was 1\.0 and is now 2\.0"):
        run(tmp_path / "a.h5", RandomField(), n=6, mean=2.0)


def test_the_glm_keeps_its_arguments_and_its_grid(tmp_path):
    job = gs.Campaign(MODEL, {"hebb": Hebb()}, 8, [2, 1], 1, 3, "rademacher")
    assert (job.n, job.alpha, job.instances, job.matrix) == ((8,), (1.0, 2.0), (1,), "rademacher")
    assert dataclasses.replace(job, alpha=2) == campaign(
        job.algorithms, alpha=2, instances=1, seed=3, matrix="rademacher"
    )
    results = completed(tmp_path / "a.h5", job.algorithms, alpha=2)
    points = [{"n": 8, "alpha": 2.0, "instances": 2}]
    assert results.grid == json.dumps({"seed": 0, "matrix": "gaussian", "points": points})
    assert (results["hebb"].control, results["hebb"].drawn) == ("alpha", 1)


def test_a_family_from_a_script_is_compiled_once_in_a_worker(tmp_path):
    def defined_in_a_script(bond):
        @formula
        def flip(x, i):
            x[i] = -x[i]

        @formula
        def sweep(data, walker, temperature):
            flip(walker.weights, 0)
            return 1, 1, 1

        class Flipping(Fields):
            def moves(self, dynamics):
                return Moves(sweep, lambda private: 0)

            def observe(self, x):
                return {"first": x[..., 0], "code": np.full(x.shape[:-1], id(sweep))}

        @dataclass(frozen=True)
        class Mine(RandomField):
            def sample(self, n, seed=None):
                return Flipping(self, None, np.random.default_rng(seed).normal(size=n))

        return Mine(bond)

    model = defined_in_a_script(gs.Scan([0.1, 0.2]))
    observe = {"twice": lambda x, instance: 2 * x[0]}
    algorithms = {"chain": gs.Metropolis(2, temperature=1, observe=observe)}
    with loky.ProcessPoolExecutor(1) as pool:
        gs.Campaign(model, algorithms, n=4, instances=2).run(tmp_path / "a.h5", executor=pool)
    runs = gs.load(tmp_path / "a.h5")["chain"].to_dataset()
    assert (runs["first"].sel(time=1) == -runs["first"].sel(time=0)).all()
    assert (runs.twice == 2 * runs["first"]).all()
    assert len(np.unique(runs.code)) == 1


def test_a_worker_never_keeps_the_methods_of_an_earlier_campaign():
    level = 0

    @dataclass(frozen=True)
    class Mine(RandomField):
        def sample(self, n, seed=None):
            return level

    sent = {}
    for name, level in {"first": 0, "second": 1, "third": 0}.items():  # noqa: B007
        sent[name] = pickling._dumps(Mine(), name)
    assert [pickle.loads(each).sample(1) for each in sent.values()] == [0, 1, 0]


def test_a_variable_of_any_printable_name_is_stored(tmp_path):
    same = ["é ⟨x⟩", "a\\b.npy", "CLASS", "result_seed", "_nc4_non_coord_x", "%s {}"]
    moved = ["n=6", ".", " ", "state", "state_byte", "snr", "n"]
    names = [*same, *moved, "seed"]
    observe = {name: lambda x, instance, k=k: k for k, name in enumerate(names)}
    for sweeps in (2, 3):
        algorithms = {"chain": gs.Metropolis(sweeps, temperature=1, observe=observe)}
        runs = run(tmp_path / "a.h5", NoisyRing(gs.Scan([1])), algorithms, n=6)["chain"].dataset
    stored = [*same, *(f"result_{name}" for name in moved), "result_result_seed"]
    assert [np.unique(runs[name]).item() for name in stored] == list(range(len(names)))


def test_a_loss_is_scanned_and_rebuilt(tmp_path):
    chain = gs.Metropolis(5, temperature=0.2, loss=gs.losses.Hinge(margin=gs.Scan([0, 0.5])))
    results = completed(tmp_path / "a.h5", {"chain": chain}, n=30, instances=1)
    energies = []
    for margin in (0, 0.5):
        again = rerun(results, "chain", margin=margin)
        xr.testing.assert_identical(again, stored_trajectory(results, "chain", margin=margin))
        instance = stored_instance(results)
        shortfall = margin - instance.y * (instance.F @ again.estimate.values[0])
        energies.append((again.energy[0, -1], np.maximum(shortfall, 0).sum() / 30))
    np.testing.assert_allclose(*zip(*energies, strict=True), atol=1e-6)


def test_built_in_classes_have_distinct_names():
    for name in dir(gs):
        getattr(gs, name)
    with pytest.raises(TypeError, match="has a Gaussian too"):
        type("Gaussian", (Description,), {"__module__": "glmsim.spins"})
    gc.collect()  # the refused class
