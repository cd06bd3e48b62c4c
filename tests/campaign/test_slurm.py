"""runs/on_slurm.py, with stand-ins for Slurm's commands that start its job scripts here."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

import glmsim as gs

SCRIPT = Path(__file__).parents[2] / "runs" / "on_slurm.py"
SBATCH = f"""#!{sys.executable}
import pathlib, subprocess, sys
script, quiet = pathlib.Path(sys.argv[1]).read_text(), subprocess.DEVNULL
job = subprocess.Popen(["bash", "-c", script], stdout=quiet, stderr=quiet, start_new_session=True)
print("Submitted batch job", job.pid)
"""
SCANCEL = '#!/bin/bash\nkill -9 -- "-$1"\n'


def test_the_slurm_script_completes_its_campaign(tmp_path):
    for name, text in {"sbatch": SBATCH, "scancel": SCANCEL}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    loopback = next(
        name
        for name, addresses in psutil.net_if_addrs().items()
        if any(item.address == "127.0.0.1" for item in addresses)
    )
    sizes = ["--n", "21", "--instances", "2", "--sweeps", "10", "--jobs", "1", "--cores", "1"]
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, SCRIPT, *sizes, "--interface", loopback, "--hours", "0.03"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert (gs.load(tmp_path / "results/on_slurm.h5")["annealing"].status == "completed").all()
