"""Damaged files and wrong arguments are named as such."""

import h5py
import numpy as np
import pytest
import xarray as xr
from campaign.fakes import MODEL, Hebb, Walk, campaign, completed

import glmsim as gs
from glmsim.campaign import draws, rerun, stored_instance, stored_model, stored_trajectory


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "a.h5"
    return path, completed(path, {"walk": Walk()}, alpha=[1, 2]).load()


def test_zeros_anywhere_are_noticed_or_harmless(tmp_path, whole):
    data, path, messages = whole[0].read_bytes(), tmp_path / "a.h5", []
    for start in range(0, len(data), 512):
        path.write_bytes((data[:start] + bytes(512) + data[start + 512 :])[: len(data)])
        try:
            results = gs.load(path).load()
        except ValueError as error:
            messages.append(str(error))
        else:
            xr.testing.assert_identical(results, whole[1])
    assert len(messages) > 20
    assert all(str(path) in message and "damaged" in message for message in messages)


def test_damage_to_an_array_is_named_when_it_is_read(tmp_path, whole):
    with h5py.File(whole[0]) as file:
        chunk = file["walk/n=8/snapshots"].id.get_chunk_info(0)
    data = bytearray(whole[0].read_bytes())
    data[chunk.byte_offset + 300 : chunk.byte_offset + 308] = bytes(8)
    (tmp_path / "a.h5").write_bytes(data)
    results = gs.load(tmp_path / "a.h5")
    with pytest.raises(ValueError, match=r"a\.h5 is damaged"):
        results["walk/n=8"].snapshots.load()


@pytest.mark.parametrize(
    "part", ["walk", "walk/n=8", "walk/overlap", "walk/n=8/snapshots", "/@grid", "walk@layouts"]
)
def test_a_missing_part_is_named(tmp_path, whole, part):
    path, (place, _, attribute) = tmp_path / "a.h5", part.partition("@")
    path.write_bytes(whole[0].read_bytes())
    with h5py.File(path, "r+") as file:
        del (file[place].attrs if attribute else file)[attribute or place]
    for action in (gs.load, campaign({"walk": Walk()}, alpha=[1, 2]).run):
        with pytest.raises(ValueError, match=f"damaged.*{attribute or place.split('/')[-1]}"):
            action(path)


def test_wrong_results_are_named(whole):
    path, results = whole
    for wrong in (str(path), None, results["walk"].overlap, xr.DataTree(), xr.Dataset()):
        for function in (stored_model, stored_instance):
            with pytest.raises(TypeError, match=r"results must be what gs\.load"):
                function(wrong)
        for function in (stored_trajectory, rerun):
            with pytest.raises(TypeError, match=r"results must be what gs\.load"):
                function(wrong, "walk")
    with pytest.raises(TypeError, match="model must be a Model"):
        stored_instance(results, model="binary")
    assert stored_model(results["walk/n=8"]) == MODEL


def test_a_selection_gives_the_run_that_was_asked_for_or_says_that_it_is_gone(whole):
    results, where = whole[1], {"alpha": 2, "instance": 0}
    expected = stored_trajectory(results, "walk", **where)
    for cut in (results.isel(alpha=[1, 0]), results.sel(alpha=[2])):
        xr.testing.assert_identical(stored_trajectory(cut, "walk", **where), expected)
        assert stored_instance(cut, **where).m == 16
    for name, kept in {"alpha": [0], "time": [0, 1], "instance": 0}.items():
        with pytest.raises(ValueError, match=f"cut down along {name}"):
            stored_trajectory(results.isel({name: kept}), "walk", **where)


def test_a_run_without_a_result_says_why(tmp_path):
    with pytest.raises(gs.campaign.CampaignError):
        completed(tmp_path / "a.h5", {"hebb": Hebb(noise=-1)})
    with pytest.raises(ValueError, match="no result: it failed with ValueError"):
        stored_trajectory(gs.load(tmp_path / "a.h5"), "hebb", instance=0)


def test_draws_names_what_is_lacking():
    run = Walk().run(MODEL.sample(8, 1, 0), 1)
    for arguments, words in [
        ((None,), "trajectory must be"),
        ((run, "half"), "after must be a number"),
        ((run, 3), "Too few records: trajectory has 1 after time 3"),
        ((run, 9), "Too few records: trajectory has 0"),
        ((run.isel(time=0),), "over chain and time"),
        ((run[["cost"]],), "no overlap, energy or snapshots"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            draws(*arguments)
    assert draws(run.assign_coords(time=np.arange(5) * 0.1)).sizes["draw"] == 4
