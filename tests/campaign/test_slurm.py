"""Slurm jobs on 127.0.0.1, with stand-ins for Slurm's commands that start the job scripts here."""

import contextlib
import os
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import dask
import psutil
import pytest
from campaign.fakes import lines
from campaign.loopback import wait_until
from distributed import Client, Security

import glmsim as gs
from glmsim.campaign import CampaignError
from glmsim.campaign.slurm import slurm_client

SCRIPT = Path(__file__).parents[2] / "runs" / "on_slurm.py"
LOOPBACK = next(
    name
    for name, addresses in psutil.net_if_addrs().items()
    if any(item.address == "127.0.0.1" for item in addresses)
)
SBATCH = f"""#!{sys.executable}
import pathlib, subprocess, sys
if pathlib.Path("refuse").exists():
    pathlib.Path("refuse").unlink()
    sys.exit("Invalid account")
script, log = pathlib.Path(sys.argv[1]).read_text(), open("slurm.out", "a")
job = subprocess.Popen(["bash", "-c", script], stdout=log, stderr=log, start_new_session=True)
print(job.pid, file=open("submitted", "a"))
print("Submitted batch job", job.pid)
"""
SCANCEL = '#!/bin/bash\necho "$1" >> cancelled\nkill -9 -- "-$1"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working directory, which must be left with no key and no job."""
    for name, text in {"sbatch": SBATCH, "scancel": SCANCEL}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (folder := tmp_path / "my runs").mkdir()
    monkeypatch.chdir(folder)
    yield folder
    assert not list(folder.glob(".*"))
    assert set(lines("cancelled")) == set(lines("submitted"))


def listening(processes):
    sockets = [item for process in processes for item in process.net_connections()]
    return {tuple(item.laddr) for item in sockets if item.status == psutil.CONN_LISTEN}


def host_and_port(address):
    host, port = address.removeprefix("tls://").split(":")
    return host, int(port)


def greeting(server, key=None):
    """What a Dask server first says to a TLS client with this key: nothing, if it refuses it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if key:
        context.load_cert_chain(key)
    with (
        contextlib.suppress(ssl.SSLError, ConnectionError),
        context.wrap_socket(socket.create_connection(server, timeout=60)) as connection,
    ):
        return connection.recv(1)
    return b""


def test_the_slurm_script_completes_its_campaign():
    sizes = ["--n", "21", "--instances", "2", "--sweeps", "10", "--jobs", "1", "--cores", "1"]
    command = [sys.executable, SCRIPT, *sizes, "--interface", LOOPBACK, "--hours", "0.03"]
    said = subprocess.run(command, check=True, capture_output=True, text=True).stderr.splitlines()
    assert (gs.load("results/on_slurm.h5")["annealing"].status == "completed").all()
    assert [line for line in said if not line.startswith("The Dask cluster has")] == []


def test_jobs_of_two_cores_admit_only_their_owner_and_are_replaced(folder, tmp_path, capsys):
    stranger = Security.temporary()
    (tmp_path / "other.pem").write_text(stranger.tls_client_key + stranger.tls_client_cert)
    before = listening([psutil.Process()])
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "0.2s"}),
        slurm_client(jobs=1, cores=2, interface=LOOPBACK) as client,
    ):
        client.wait_for_workers(2, timeout=60)
        (key,) = folder.glob(".*/*")
        assert (key.parent.stat().st_mode & 0o777, key.stat().st_mode & 0o777) == (0o700, 0o600)

        first, scheduler = client.scheduler_info()["workers"], client.scheduler.address
        addresses = [scheduler, *first, *(worker["nanny"] for worker in first.values())]
        servers = set(map(host_and_port, addresses))
        job = psutil.Process(int(lines("submitted")[0]))
        assert listening([psutil.Process(), job, *job.children(recursive=True)]) - before == servers
        for server in servers:
            assert server[0] == "127.0.0.1"
            assert greeting(server, key)
            assert not greeting(server)
            assert not greeting(server, tmp_path / "other.pem")
        with pytest.raises(OSError, match=r"reset|closed|Timed out"):
            Client(scheduler.replace("tls:", "tcp:"), timeout=0.5)

        # The workers end as they do at the end of their lifetime, while Slurm is out of order.
        Path("refuse").touch()
        client.retire_workers(list(first), close_workers=True)
        wait_until(lambda: len(client.nthreads().keys() - first.keys()) == 2)
        assert client.submit(abs, -1).result() == 1
        assert len(lines("submitted")) == 2
        assert "Invalid account" in capsys.readouterr().err


def test_a_job_that_slurm_refuses_is_an_error_at_once():
    Path("refuse").touch()
    refusal = pytest.raises(CampaignError, match=r"(?s)sbatch.*Invalid account")
    with refusal, slurm_client(jobs=1, cores=2, interface=LOOPBACK):
        pass
