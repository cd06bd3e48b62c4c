"""GAMP's speed and memory, beside a plain NumPy implementation in the same run.

    python tests/benchmarks/gamp.py [speed] [threads] [memory]

glmsim is timed through `run`, set-up and recording included. The plain version is timed on its
iterations alone, with F² already stored.
"""

import resource
import subprocess
import sys
import time

import numpy as np
from scipy.special import erfcx
from threadpoolctl import threadpool_limits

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


def fastest(function, repeats):
    """Return the shortest time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def time_run(instance, repeats):
    """Return the seconds and the iterations of a default run."""
    iterations = int(gs.GAMP().run(instance).stop_time[0])
    return fastest(lambda: gs.GAMP().run(instance), repeats), iterations


def speed():
    for n, repeats in ((50, 9), (700, 9), (2000, 9), (8000, 2)):
        instance = MODEL.sample(n, ALPHA, seed=0)
        F = np.ascontiguousarray(instance.F, np.float64)
        arguments = (F, F * F, instance.y, 4)
        with threadpool_limits(1), limit_threads(1):
            plain = fastest(lambda a=arguments: plain_gamp(*a), repeats) / 4
            read = fastest(lambda i=instance: i.F.T @ i.F[:, 0], repeats)
            for name in ("gaussian", "rademacher"):
                seconds, iterations = time_run(MODEL.sample(n, ALPHA, 0, name), repeats)
                each = seconds / iterations
                print(
                    f"N={n:<5} {name:<10} {plain / each:5.2f}× NumPy ({each * 1e3:.3f} against "
                    f"{plain * 1e3:.3f} ms); {read / each:.0%} of the speed of reading float32; "
                    f"{iterations} iterations in {seconds * 1e3:.1f} ms"
                )


def threads():
    for n, repeats in ((2000, 9), (8000, 2)):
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
