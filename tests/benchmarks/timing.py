"""The stopwatch that all benchmarks use."""

import os
import subprocess
import sys
import time


def timed(function, *arguments, **keywords):
    """Return the seconds that a call takes, and its result."""
    begun = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - begun, result


def once(function, *arguments, **keywords):
    """Return the seconds that a call takes."""
    return timed(function, *arguments, **keywords)[0]


def fastest(function, *arguments, repeats=2, budget=0.03):
    """Return the shortest time of at least `repeats` calls, and of as many as fit the budget."""
    times = []
    while len(times) < repeats or sum(times[1:]) < budget:
        times.append(once(function, *arguments))
    return min(times)


def python(*arguments, **environment):
    """Return the time that a new interpreter takes."""
    command = [sys.executable, *map(str, arguments)]
    return once(
        subprocess.run, command, env=os.environ | environment, check=True, capture_output=True
    )
