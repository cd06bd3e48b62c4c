"""What a campaign costs beside its runs.

    python tests/benchmarks/campaign_scale.py bookkeeping   # 1 000 and 10 000 tiny runs
    python tests/benchmarks/campaign_scale.py cores         # two workers against one
    python tests/benchmarks/campaign_scale.py large         # 2 GB: interrupt, grow and load

Each measurement has a process of its own, so that its peak memory is its own.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import once

import glmsim as gs

MODEL = gs.Model(gs.priors.Binary(), gs.channels.Sign())


def with_peak(function, *arguments):
    words = function(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return f"{words}; peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:.0f} MB"


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(pool.submit(with_peak, function, *arguments).result(), flush=True)


def tiny_runs(folder, runs):
    sampler = gs.Metropolis(sweeps=10, temperature=0.2)

    def bare(count):
        for seed in range(count):
            sampler.run(MODEL.sample(20, 1.5, seed), seed)

    bare(1)
    plain, path = once(bare, 300) / 300, folder / f"{runs}.h5"
    campaign = gs.Campaign(MODEL, {"metropolis": sampler}, n=20, alpha=1.5, instances=runs)
    whole = once(campaign.run, path, workers=1) / runs
    return (
        f"{runs} runs: {1e3 * whole:.2f} ms each, {1e3 * (whole - plain):.2f} above a bare loop; "
        f"load {once(gs.load, path):.2f} s"
    )


def bookkeeping(folder):
    for runs in (1000, 10_000):
        apart(tiny_runs, folder, runs)


def cores(folder):
    algorithms = {"gamp": gs.GAMP(), "metropolis": gs.Metropolis(sweeps=4000, temperature=0.2)}
    gs.Campaign(MODEL, algorithms, n=50, alpha=1.5).run(folder / "warm.h5")
    campaign = gs.Campaign(MODEL, algorithms, n=1000, alpha=1.5, instances=24)
    one, two = (once(campaign.run, folder / f"{k}.h5", workers=k) for k in (1, 2))
    print(f"one worker {one:.2f} s, two {two:.2f} s: {one / two:.2f}×")


def large_step(path, instances, max_time):
    scan = gs.Scan([0.05, 0.1])
    sampler = gs.Metropolis(sweeps=2000, temperature=scan, record=1, snapshots=True)
    campaign = gs.Campaign(MODEL, {"chain": sampler}, n=[500, 1000], alpha=0.5, instances=instances)
    seconds = once(campaign.run, path, max_time=max_time)
    size = sum(file.stat().st_size for file in path.parent.rglob("*.h5"))
    return (
        f"{instances} instances, max_time {max_time}: {seconds:.1f} s, {size / 1e9:.2f} GB on disk"
    )


def read_some(path):
    began = time.perf_counter()
    chain = gs.load(path)["chain"]
    finished = int((chain.status == "completed").sum())
    chain["n=1000"].snapshots.isel(instance=0).load()
    return (
        f"loaded {finished} runs and one instance's snapshots: {time.perf_counter() - began:.1f} s"
    )


def large(folder):
    for instances, max_time in [(48, 5), (48, None), (66, 2), (66, None)]:
        apart(large_step, folder / "large.h5", instances, max_time)
        apart(read_some, folder / "large.h5")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["bookkeeping", "cores", "large"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"bookkeeping": bookkeeping, "cores": cores, "large": large}[name](Path(scratch))
