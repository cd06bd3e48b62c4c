"""GAMP's speed and memory, beside a plain NumPy implementation in the same run.

    python tests/benchmarks/gamp.py [speed] [threads] [memory]

glmsim is timed through `run`, with recording: over a whole run, and without its set-up and first
iteration. The plain version is timed on its iterations alone, with F² already stored.
"""

import resource
import subprocess
import sys
from functools import partial

import numpy as np
from scipy.special import erfcx
from threadpoolctl import threadpool_limits
from timing import fastest

import glmsim as gs
from glmsim.compiled.threads import available_threads, limit_threads

MODEL = gs.Model(gs.priors.Binary(), gs.channels.Sign())
ALPHA = 1.6


def plain_gamp(F, squares, y, iterations):
    """Four float64 matrix products an iteration."""
    a, g = np.zeros(F.shape[1]), 0.0
    for _ in range(iterations):
        V = squares @ (1 - a * a) + 1e-12
        std = np.sqrt(V)
        u = y * (F @ a - V * g) / std
        hazard = np.sqrt(2 / np.pi) / erfcx(-np.sqrt(0.5) * u)
        g = y * hazard / std
        a = np.tanh(a * ((hazard * (u + hazard) / V) @ squares) + g @ F)
    return a


def time_run(instance, repeats):
    """Return the seconds and the iterations of a default run."""
    iterations = int(gs.GAMP().run(instance).stop_time[0])
    return fastest(lambda: gs.GAMP().run(instance), repeats=repeats), iterations


def speed():
    for n, repeats in ((50, 20), (700, 20), (2000, 20), (8000, 2)):
        instance = MODEL.sample(n, ALPHA, seed=0)
        F = np.ascontiguousarray(instance.F, np.float64)
        arguments = (F, F * F, instance.y, 4)
        with threadpool_limits(1), limit_threads(1):
            plain = fastest(partial(plain_gamp, *arguments), repeats=repeats) / 4
            read = fastest(partial(np.dot, instance.F.T, instance.F[:, 0]), repeats=repeats)
            print(f"N={n}: NumPy {plain * 1e3:.3f} ms, one read of float32 {read * 1e3:.3f} ms")
            for name in ("gaussian", "rademacher"):
                drawn = MODEL.sample(n, ALPHA, 0, name)
                seconds, iterations = time_run(drawn, repeats)
                first = fastest(partial(gs.GAMP(iterations=1).run, drawn), repeats=repeats)
                further = (seconds - first) / (iterations - 1)
                print(
                    f"  {name:<10} {plain * iterations / seconds:5.2f}× NumPy over a run of "
                    f"{iterations} iterations ({seconds * 1e3:.1f} ms), {plain / further:5.2f}× "
                    f"after the first, at {read / further:.0%} of the speed of reading"
                )


def threads():
    for n, repeats in ((2000, 20), (8000, 3)):
        instance = MODEL.sample(n, ALPHA, seed=0)
        with limit_threads(1):
            one, _ = time_run(instance, repeats)
        every, _ = time_run(instance, repeats)
        print(f"N={n:<5} {available_threads()} threads are {one / every:.2f}× one")


def memory():
    # The peak is that of a whole process, so it needs a fresh one.
    subprocess.run([sys.executable, __file__, "peak"], check=True)


def peak(n=20_000):
    def highest():
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

    algorithm = gs.GAMP(iterations=5)
    idle = highest()
    instance = MODEL.sample(n, ALPHA, seed=0)
    algorithm.run(instance)
    ratio = (highest() - idle) / (4 * instance.n * instance.m)
    print(f"N={n} peak memory above an idle import is {ratio:.3f}× the float32 matrix")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, threads, memory, peak)}
    for name in sys.argv[1:] or ("memory", "speed", "threads"):
        parts[name]()
