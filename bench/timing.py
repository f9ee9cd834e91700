"""The one timer of the Python benchmarks, and the twin of timing.hpp.

Clock speeds drift within seconds, so contenders take short turns.
"""

import time
from collections.abc import Callable, Iterable
from statistics import median

Run = Callable[[], object]


def seconds_per_run(run: Run, seconds: float) -> float:
    """Runs for at least `seconds` to warm up, then times as many runs again."""
    start = time.perf_counter()
    runs = 0
    while runs == 0 or time.perf_counter() - start < seconds:
        run()
        runs += 1
    start = time.perf_counter()
    for _ in range(runs):
        run()
    return (time.perf_counter() - start) / runs


def take_turns(runs: Iterable[Run], rounds: int, seconds: float = 0.01) -> list[list[float]]:
    """Each contender's seconds for a run, in each round."""
    contenders = list(runs)
    turns = [[seconds_per_run(run, seconds) for run in contenders] for _ in range(rounds)]
    return [list(times) for times in zip(*turns)]


def median_ratio(numerators: Iterable[float], denominators: Iterable[float]) -> float:
    """The median of the rounds' ratios."""
    return median(a / b for a, b in zip(numerators, denominators))
