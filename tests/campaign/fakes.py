"""Algorithms as users write them, small enough to run thousands of times."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

import glmsim as gs

MODEL = gs.Model(gs.priors.Binary(), gs.channels.Sign())


def note(log, words):
    """Append a line to a file, which works from any process."""
    if log:
        with Path(log).open("a") as file:
            file.write(f"{words}\n")


def lines(log):
    return Path(log).read_text().splitlines() if Path(log).exists() else []


class Hebb:
    """A plain class that reports an estimate and one number, with no time or chain."""

    def __init__(self, noise=0.1, log=None, pause=0.0):
        self.noise, self.log, self.pause = noise, log and str(log), pause

    def run(self, instance, seed=None):
        note(self.log, f"{instance.checksum} {seed} {os.getpid()} {id(instance)}")
        time.sleep(self.pause)
        estimate = instance.y @ instance.F + np.random.default_rng(seed).normal(0, self.noise)
        error = np.mean(np.sign(instance.F @ estimate) != instance.y)
        return xr.Dataset({"estimate": ("site", estimate), "training_error": error})


@dataclass(frozen=True)
class Walk:
    """A resumable random walk that takes `pause` seconds a sweep."""

    sweeps: int = 4
    step: float = 1.0
    pause: float = 0.0
    log: str | None = None

    def begin(self, instance, seed=None):
        return {"seed": np.array(seed), "path": np.zeros((1, instance.n))}

    def advance(self, instance, state, seconds):
        path, end = state["path"], time.monotonic() + seconds
        while len(path) <= self.sweeps and time.monotonic() < end:
            note(self.log, f"{state['seed']} {len(path)} {os.getpid()}")
            time.sleep(self.pause)
            move = np.random.default_rng([int(state["seed"]), len(path)]).normal(size=instance.n)
            path = np.vstack([path, path[-1] + self.step * move])
        return {**state, "path": path}

    def finished(self, state):
        return len(state["path"]) > self.sweeps

    def progress(self, state):
        return len(state["path"]) / (self.sweeps + 1)

    def finish(self, instance, state):
        path = state["path"][None]
        variables = {
            "overlap": (("chain", "time"), (path * instance.teacher).mean(-1)),
            "cost": ("time", np.arange(self.sweeps + 1)),
            "snapshots": (("chain", "time", "site"), path),
            "status": ("chain", ["completed"]),
        }
        attrs = {"algorithm": "Walk", "time_unit": "sweeps", "symmetric": 0}
        return xr.Dataset(variables, {"time": np.arange(self.sweeps + 1)}, attrs)

    def continues(self, earlier):
        return earlier.sweeps <= self.sweeps

    def result_bytes(self, n):
        return 8 * n * (self.sweeps + 1)

    def run(self, instance, seed=None):
        return self.finish(instance, self.advance(instance, self.begin(instance, seed), np.inf))


def campaign(algorithms=None, model=MODEL, **settings):
    algorithms = algorithms or {"hebb": Hebb(), "walk": Walk()}
    return gs.Campaign(model, algorithms, **{"n": 8, "alpha": 1.5, "instances": 2, **settings})


def completed(path, algorithms=None, **settings):
    """Run a campaign in this process and load it."""
    assert campaign(algorithms, **settings).run(path, workers=1)
    return gs.load(path)
