"""Whether a campaign that is killed again and again ends on the bytes of an undisturbed one.

python tests/benchmarks/campaign_survival.py kills     # 30 SIGKILLs, a third during a write
python tests/benchmarks/campaign_survival.py dask      # five workers die under one chain
python tests/benchmarks/campaign_survival.py signals   # seconds from a signal to the exit
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import glmsim as gs

sys.path.insert(0, str(Path(__file__).parents[1]))
from campaign.loopback import dask_client

MODEL = gs.Model(gs.priors.Binary(), gs.channels.Sign())


def race():
    algorithms = {
        "gamp": gs.GAMP(),
        "metropolis": gs.Metropolis(sweeps=20_000, temperature=gs.Scan([0.2, 0.3]), snapshots=True),
        "annealing": gs.Annealing(sweeps=20_000),
    }
    return gs.Campaign(MODEL, algorithms, n=[200, 400], alpha=1.4, instances=8)


def start(path):
    """Start the campaign in another process, and return once it has imported everything."""
    command = [sys.executable, __file__, "--run", path]
    script = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
    script.stdout.readline()
    return script


def kill_while_writing(script, path, pattern):
    while script.poll() is None and not any(path.parent.glob(f"{path.name}.work/{pattern}")):
        time.sleep(0.0002)
    script.kill()


def kills(folder):
    race().run(folder / "clean.h5")
    path, rng, killed, mid_write = folder / "killed.h5", random.Random(0), 0, 0
    for attempt in range(30):
        script = start(path)
        if attempt >= 27:
            kill_while_writing(script, path, f"{path.name}.{script.pid}.partial")
        else:
            time.sleep(rng.uniform(0.05, 0.9))
            kill_while_writing(script, path, f"*.{script.pid}.partial" if attempt % 4 == 0 else "*")
        killed += script.wait() == -signal.SIGKILL
        mid_write += any(folder.glob(f"*.work/*.{script.pid}.partial"))
        finished = sum(
            int((run.status != "pending").sum()) for run in gs.load(path).children.values()
        )
        print(finished, end=" ", flush=True)
    race().run(path)
    same = path.read_bytes() == (folder / "clean.h5").read_bytes()
    print(f"\n{killed} kills, {mid_write} with a file half written; same bytes: {same}")


def dask(folder):
    sampler = gs.Metropolis(sweeps=400_000, temperature=0.3)
    chain, deaths = gs.Campaign(MODEL, {"chain": sampler}, n=500, alpha=1.4), []
    chain.run(folder / "clean.h5")
    done = threading.Event()

    def kill_busy_workers(client):
        while len(deaths) < 5 and not done.wait(2.5):
            for address in [address for address, tasks in client.processing().items() if tasks]:
                deaths.append(client.run(os.getpid, workers=[address])[address])
                os.kill(deaths[-1], signal.SIGKILL)

    with dask_client() as client:
        killer = threading.Thread(target=kill_busy_workers, args=[client])
        killer.start()
        chain.run(folder / "dask.h5", executor=client)
        done.set()
        killer.join()
    same = (folder / "dask.h5").read_bytes() == (folder / "clean.h5").read_bytes()
    print(f"{len(deaths)} workers died under the chain; same bytes: {same}")


def signals(folder):
    for number in (signal.SIGINT, signal.SIGTERM):
        for delay in (0.1, 1.0, 2.0):
            script = start(folder / f"{number}-{delay}.h5")
            time.sleep(delay)
            began = time.perf_counter()
            os.killpg(script.pid, number)
            status, seconds = script.wait(), time.perf_counter() - began
            print(f"{number.name} at {delay} s: exit {status} after {seconds:.2f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        campaign = race()
        print(flush=True)
        campaign.run(sys.argv[2])
        sys.exit()
    for name in sys.argv[1:] or ["kills", "dask", "signals"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"kills": kills, "dask": dask, "signals": signals}[name](Path(scratch))
