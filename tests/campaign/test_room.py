"""Refusals for want of disk, against the files that campaigns write, and the cost of many N."""

import shutil

import h5py
import numpy as np
import pytest
import xarray as xr
from campaign.fakes import MODEL, Hebb, campaign, completed

import glmsim as gs
from glmsim.campaign import CampaignError


class Bulky:
    """Says nothing of its size beforehand."""

    def run(self, instance, seed):
        return xr.Dataset({"bulk": ("k", np.ones(20_000))})


def chain(sweeps=5, **settings):
    return {"chain": gs.Metropolis(sweeps, temperature=0.2, **settings)}


@pytest.mark.parametrize(
    "job",
    [
        campaign(chain(), instances=20),
        campaign(chain(), n=[8, 500], instances=[20, 1]),
        campaign(chain(gs.Scan([5, 1000]), record=1)),
        campaign(chain(200, record=1, snapshots=True), n=200),
        campaign(
            chain(), n=None, alpha=None, instances=[MODEL.sample(9 + k, 1.3, k) for k in range(8)]
        ),
        campaign({"rungs": gs.ParallelTempering(3, [1, 2, 3, 4, 5, 6])}, n=500, instances=4),
        campaign({"bulky": Bulky()}),
    ],
    ids=["states", "counts", "padding", "binary snapshots", "own instances", "rungs", "unforeseen"],
)
def test_a_job_is_refused_if_its_file_would_not_fit_and_run_if_it_fits_thrice(
    tmp_path, monkeypatch, job
):
    job.run(tmp_path / "true.h5", workers=1)
    size, usage = (tmp_path / "true.h5").stat().st_size, shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=int(0.9 * size)))
    with pytest.raises(CampaignError, match="of disk"):
        job.run(tmp_path / "a.h5", workers=1)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=3 * size))
    assert job.run(tmp_path / "a.h5", workers=1)


def test_no_step_searches_the_file_once_for_each_n(tmp_path, monkeypatch):
    # HDF5 finds the name of a scale, and attaches one, by going through all that uses it.
    monkeypatch.setattr(h5py.Dataset, "name", property(lambda self: pytest.fail("searched")))
    monkeypatch.setattr(h5py.h5ds, "attach_scale", lambda *arguments: pytest.fail("rewrote"))
    assert completed(tmp_path / "a.h5", {"hebb": Hebb()}, n=[6, 8])["hebb"].sizes["n"] == 2
