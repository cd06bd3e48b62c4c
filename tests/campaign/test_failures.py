"""Runs that raise, disks that fill, and files that are damaged, foreign or in use."""

import resource
import shutil
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from campaign.fakes import Hebb, Walk, campaign, completed, lines

import glmsim as gs
from glmsim.campaign import CampaignError
from glmsim.campaign.storage import workfolder
from glmsim.campaign.storage.lock import sole_writer
from glmsim.campaign.storage.snapshot import batch_paths


class Flaky(Hebb):
    broken = False

    def run(self, instance, seed=None):
        if self.broken and instance.n == 6:
            raise ZeroDivisionError("no luck")
        return super().run(instance, seed)


def test_a_failure_is_recorded_while_the_others_finish_and_is_then_retried(tmp_path, monkeypatch):
    path, algorithms = tmp_path / "a.h5", {"flaky": Flaky(log=tmp_path / "log")}
    monkeypatch.setattr(Flaky, "broken", True)
    with pytest.raises(CampaignError, match=r"2 of 4 runs failed.*n=6.*ZeroDivisionError: no luck"):
        completed(path, algorithms, n=[6, 8])
    runs = gs.load(path)["flaky"]
    assert runs.status.values.ravel().tolist() == ["failed"] * 2 + ["completed"] * 2
    assert "Traceback" in runs.error.values.flat[0]
    assert runs.training_error.sel(n=6).isnull().all()
    monkeypatch.undo()
    completed(path, algorithms, n=[6, 8])
    assert len(lines(tmp_path / "log")) == 4
    completed(tmp_path / "clean.h5", algorithms, n=[6, 8])
    assert path.read_bytes() == (tmp_path / "clean.h5").read_bytes()


def test_a_run_that_fails_late_is_retried_from_its_checkpoint(tmp_path, monkeypatch):
    log = str(tmp_path / "log")
    algorithms = {"walk": Walk(50, pause=0.01, log=log)}
    monkeypatch.setattr(Walk, "finish", lambda *arguments: 1 / 0)
    with pytest.raises(CampaignError):
        completed(tmp_path / "a.h5", algorithms, instances=1)
    monkeypatch.undo()
    completed(tmp_path / "a.h5", algorithms, instances=1)
    assert 50 < len(lines(log)) < 100


def damage_by_truncation(path):
    path.write_bytes(path.read_bytes()[:-500])


def damage_by_version(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (damage_by_truncation, "truncated"),
        (damage_by_version, "format version 2.*Upgrade"),
        (lambda path: path.write_text("my thesis"), "not an HDF5 file"),
        (lambda path: h5py.File(path, "w").close(), "not a glmsim campaign"),
    ],
)
def test_a_damaged_or_foreign_file_is_named_and_left_alone(tmp_path, damage, words):
    path = tmp_path / "a.h5"
    completed(path)
    damage(path)
    before = path.read_bytes()
    for action in (gs.load, completed):
        with pytest.raises(ValueError, match=words):
            action(path)
    assert path.read_bytes() == before


def test_the_work_of_another_campaign_is_not_mixed_in(tmp_path):
    completed(tmp_path / "other.h5", seed=1)
    campaign().run(tmp_path / "a.h5", max_time=0)
    shutil.copy(tmp_path / "other.h5", tmp_path / "a.h5")
    with pytest.raises(ValueError, match="different campaigns: seed"):
        gs.load(tmp_path / "a.h5")


def test_a_second_writer_is_refused(tmp_path):
    with sole_writer(tmp_path / "a.h5"):
        (tmp_path / "link.h5").symlink_to(tmp_path / "a.h5")
        for name in ("a.h5", "link.h5"):
            with pytest.raises(CampaignError, match="already running"):
                completed(tmp_path / name)
    completed(tmp_path / "a.h5")


@pytest.mark.parametrize("room", [1000, 15_000, None], ids=["start", "batch", "end"])
def test_a_full_disk_loses_nothing(tmp_path, room):
    path, grid = tmp_path / "a.h5", {"n": 500, "alpha": 0.1}
    completed(path, instances=5, **grid)
    room = room or path.stat().st_size * 3 // 2
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(CampaignError, match=r"Could not write.*make room"):
            completed(path, instances=10, **grid)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert not list(tmp_path.rglob("*.partial"))
    completed(path, instances=10, **grid)
    completed(tmp_path / "clean.h5", instances=10, **grid)
    assert path.read_bytes() == (tmp_path / "clean.h5").read_bytes()


def test_a_job_too_large_is_refused_at_once_with_its_size(tmp_path):
    with pytest.raises(MemoryError, match=r"'walk' at n = 8.* needs 192,000\.0 GB"):
        completed(tmp_path / "a.h5", {"walk": Walk(10**12)})
    with pytest.raises(CampaignError, match=r"needs 1\.3 PB of disk"):
        completed(tmp_path / "a.h5", {"walk": Walk(10**5)}, instances=10**8)
    assert not list(tmp_path.iterdir())


def test_a_loaded_snapshot_outlives_growth_and_refuses_an_overwritten_file(tmp_path):
    path, other = tmp_path / "a.h5", tmp_path / "other.h5"
    expected = completed(other, alpha=2)["hebb/n=8"].estimate.values
    early = completed(path, alpha=2)
    late = completed(path, alpha=[1, 2])
    np.testing.assert_array_equal(early["hebb/n=8"].estimate, expected)
    shutil.copyfile(other, path)
    with pytest.raises(ValueError, match="changed since it was loaded"):
        late["hebb/n=8"].estimate.load()


@dataclass
class Watcher:
    """Loads the campaign that it is part of, as a reader does while the campaign runs."""

    path: str
    seen = None

    def run(self, instance, seed):
        Watcher.seen.append((gs.load(self.path), len(batch_paths(Path(self.path)))))
        return Walk().run(instance, seed)


def test_readers_see_whole_runs_while_batches_are_merged_and_deleted(tmp_path, monkeypatch):
    path = tmp_path / "a.h5"
    monkeypatch.setattr(workfolder, "_BUFFER_RUNS", 1)
    monkeypatch.setattr(workfolder, "_MOST_BATCHES", 4)
    monkeypatch.setattr(Watcher, "seen", [])
    final = completed(path, {"walk": Watcher(str(path))}, instances=10)["walk"]
    assert max(batches for _, batches in Watcher.seen) <= 4
    for done, (results, _) in enumerate(Watcher.seen):
        status = results["walk"].status.values.ravel().tolist()
        assert status == ["completed"] * done + ["pending"] * (10 - done)
        if done:
            part = {"alpha": 0, "instance": [*range(done)][::-1], "site": 3}
            xr.testing.assert_equal(
                results["walk/n=8"].snapshots.isel(part), final["n=8"].snapshots.isel(part)
            )


class Interrupting(Hebb):
    def run(self, instance, seed=None):
        signal.raise_signal(signal.SIGINT)
        return super().run(instance, seed)


def test_ctrl_c_at_a_prompt_does_not_end_the_interpreter(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    with pytest.raises(KeyboardInterrupt) as caught:
        completed(tmp_path / "a.h5", {"hebb": Interrupting()})
    assert not isinstance(caught.value, SystemExit)
