"""What users put in a Dataset or a file comes back, after saving and after growing."""

import os
from dataclasses import dataclass

import h5py
import numpy as np
import pytest
import xarray as xr
from campaign.fakes import Hebb, Walk, campaign, completed

import glmsim as gs
from glmsim.campaign import stored_instance, stored_trajectory

ATTRS = {
    "none": None,
    "flag": True,
    "list": [1, "two", [None, 2.5]],
    "columns": ["age"],
    "empty": [],
    "pair": (1, 2),
    "dict": {"a": {3: False}, "tuple": [1]},
    "vector": np.arange(9_000, dtype=np.uint64),
    "matrix": np.eye(2, dtype=bool),
    "words": np.array(["é", "b"]),
    "dates": np.array(["2020-02-29"], "datetime64[D]"),
    "huge": 2**127 + 1,
    "count": 3,
    "nan": float("nan"),
    "looks like JSON": "[1]",
    "odd": ["a\0b", 1j, b"\xff", {1}],
    "nul": "a\0b",
    "": 1,
    **dict.fromkeys(["format", "format_version", "coordinates", "dtype", "NAME", "CLASS"], "bool"),
    "glmsim_attrs": "mine",
}


def assert_same_attrs(found, expected=ATTRS):
    for name, value in expected.items():
        assert type(found[name]) is type(value), name
        assert getattr(found[name], "dtype", None) == getattr(value, "dtype", None)
        np.testing.assert_equal(found[name], value)


def annotated():
    variables = {"x": ("site", np.int8([1, 0]), ATTRS), "seed128": 2**127 + 1}
    return xr.Dataset(variables, {"site": ("site", ["weight", "âge"], ATTRS)}, ATTRS)


@dataclass(frozen=True)
class Annotates:
    def run(self, instance, seed):
        return annotated().assign_attrs(model="mine")


def test_a_saved_trajectory_keeps_its_attributes_labels_and_permissions(tmp_path):
    path, run = tmp_path / "run.h5", annotated().assign_coords({"two words": 1.5})
    gs.save(run, path)
    path.chmod(0o640)
    gs.save(run, path, overwrite=True)
    loaded = gs.load(path)
    xr.testing.assert_equal(loaded, run)
    assert loaded.x.dtype == np.int8
    for part in (loaded, loaded.x, loaded.site):
        assert part.attrs.keys() == ATTRS.keys()
        assert_same_attrs(part.attrs)
    assert path.stat().st_mode & 0o777 == 0o640
    with xr.open_dataset(path) as plain:
        assert plain.attrs["count"] == 3


def test_a_campaign_keeps_the_attributes_and_labels_of_its_runs(tmp_path):
    for instances in (1, 2):
        results = completed(tmp_path / "a.h5", {"own": Annotates()}, instances=instances)
    run = stored_trajectory(results, "own", instance=0)
    for part in (run, run.x, results["own"], results["own/n=8"].x, results["own/n=8"].site):
        assert_same_attrs(part.attrs)
    assert run.attrs["model"] == results["own"].attrs["result_model"] == "mine"
    assert results["own/n=8"].site.values.tolist() == ["weight", "âge"]
    assert run.seed128.item() == 2**127 + 1


class NamesSomeSites:
    def run(self, instance, seed):
        names = [None, list("ba"), list("ac")][seed % 3]
        return xr.Dataset({"x": ("site", [1.0, 2.0])}, names and {"site": names})


def test_sites_may_have_names_in_some_runs_only(tmp_path):
    results = completed(tmp_path / "a.h5", {"own": NamesSomeSites()}, instances=14)
    seeds = results["own"].seed.values.ravel()
    assert set(seeds % 3) == {0, 1, 2}
    assert (results["own/n=8"].x == [1, 2]).all()
    for number, seed in enumerate(seeds):
        run = stored_trajectory(results, "own", instance=number).x.isel(chain=0)
        xr.testing.assert_identical(run, NamesSomeSites().run(None, seed).x)


class Hashes:
    def run(self, instance, seed):
        unsigned = 2**64 - 1 if instance.n == 8 else -(2**62) - 1
        return xr.Dataset({"bits": 2**60 + 1, "either": unsigned, "small": 7})


def test_large_integers_stay_exact_beside_gaps(tmp_path):
    path, grid = tmp_path / "a.h5", {"n": [6, 8]}
    completed(path, {"own": Hashes()}, instances=1, **grid)
    results = completed(path, {"own": Hashes()}, instances=[2, 1], **grid)
    runs = results["own"].dataset.isel(alpha=0, chain=0)
    np.testing.assert_equal(runs.bits.values.tolist(), [[2**60 + 1] * 2, [2**60 + 1, np.nan]])
    assert runs.bits.values[0, 0] - 2**60 == 1
    assert runs.either.values[:, 0].tolist() == [-(2**62) - 1, 2**64 - 1]
    assert runs.small.dtype == float
    assert stored_trajectory(results, "own", n=8, instance=0).either.item() == 2**64 - 1
    full = completed(path, {"own": Hashes()}, instances=2, **grid)["own"].bits
    assert full.values.ravel().tolist() == [2**60 + 1] * 4
    assert full.dtype == np.int64


def test_growth_keeps_what_was_added_anywhere_in_the_file(tmp_path):
    path, places = tmp_path / "a.h5", ["/", "walk", "walk/n=8"]
    completed(path)
    with h5py.File(path, "r+") as file:
        for place in [*places, "walk/overlap", "walk/alpha", "walk/n=8/snapshots"]:
            file[place].attrs.update(note=f"on {place}", fit=np.eye(2), nothing=h5py.Empty("f"))
        for place in places:
            file[place]["time_taken"] = np.arange(3)
            file[place]["notes/deep/text"] = "kept"
            file[place]["notes"].attrs["by"] = np.bytes_("me")
        file["time"], file["walk/snapshots"] = [5.0], [6.0]
        file["link"], file["far"] = h5py.SoftLink("/walk/overlap"), h5py.ExternalLink("b.h5", "/")
        file["walk/far"] = h5py.SoftLink("/nowhere")
    path.chmod(0o640)
    group = next((g for g in os.getgroups() if g != os.getgid()), os.getgid() or 1)
    os.chown(path, -1, group)
    assert list(gs.load(path).children) == ["hebb", "walk"]
    campaign(instances=3).run(path, max_time=0)
    assert {item.stat().st_mode & 0o777 for item in tmp_path.glob("*.work/*.h5")} == {0o640}
    for alpha in ([1, 1.5], [1, 1.5, 2]):
        results = completed(path, alpha=alpha)
    assert results["walk"].overlap.attrs["note"] == "on walk/overlap"
    assert (path.stat().st_mode & 0o777, path.stat().st_gid) == (0o640, group)
    with h5py.File(path) as file:
        for place in [*places, "walk/overlap", "walk/alpha", "walk/n=8/snapshots"]:
            assert file[place].attrs["note"] == f"on {place}"
            assert file[place].attrs["fit"].tolist() == [[1, 0], [0, 1]]
        for place in places:
            assert file[place]["time_taken"][:].tolist() == [0, 1, 2]
            assert file[place]["notes/deep/text"][()] == b"kept"
            assert file[place]["notes"].attrs["by"] == b"me"
        assert (file["time"][0], file["walk/snapshots"][0]) == (5, 6)
        assert file["link"].shape[1] == 3
        assert file.get("far", getlink=True).filename == "b.h5"


def test_an_analysis_written_by_xarray_keeps_its_labels_when_the_axes_grow(tmp_path):
    path = tmp_path / "a.h5"
    completed(path)
    fit = xr.Dataset({"slope": ("window", [0.5, 0.7])}, {"window": [10, 20]})
    fit.to_netcdf(path, mode="a", group="gamp", engine="h5netcdf")
    with h5py.File(path, "r+") as file:
        for name, dim in {"by_alpha": "alpha", "by_n": "n"}.items():
            file["walk"][name] = [0.25]
            file["walk"][name].dims[0].attach_scale(file["walk"][dim])
    with pytest.warns(UserWarning, match="yours is kept as 'user_gamp'"):
        results = completed(path, {"hebb": Hebb(), "walk": Walk(), "gamp": Hebb()}, alpha=[1, 1.5])
    assert results["walk"].by_n.sel(n=8) == 0.25
    assert stored_instance(results, alpha=1, instance=0).m == 8
    with xr.open_datatree(path) as tree:
        xr.testing.assert_equal(tree["user_gamp"].to_dataset(), fit)
        assert tree["walk"].by_alpha.sel(earlier_alpha=1.5) == 0.25
    with h5py.File(path) as file:
        assert h5py.h5ds.is_attached(file["walk/overlap"].id, file["walk/alpha"].id, 1)


def test_a_file_opens_after_a_program_that_was_annotating_it_was_killed(tmp_path):
    completed(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file.attrs["note"] = "kept"
        file.flush()
        (tmp_path / "left.h5").write_bytes((tmp_path / "a.h5").read_bytes())
    assert gs.load(tmp_path / "left.h5").attrs["note"] == "kept"
