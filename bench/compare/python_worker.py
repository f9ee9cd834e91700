"""The main loop of a contender that runs in Python. worker_process.py describes the protocol."""

import gc
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import numpy as np
from shape_table import Problem, read_shapes
from timing import seconds_per_run


def seconds_beyond_empty_call(
    run: Callable[[], object], run_empty: Callable[[], object], seconds: float
) -> float:
    """Credits a runtime what it costs to call it from Python on a model that does nothing."""
    return seconds_per_run(run, seconds) - seconds_per_run(run_empty, seconds / 10)


class Workload(ABC):
    @abstractmethod
    def results(self) -> dict[str, np.ndarray]:
        """Runs once. The tensors have rnnkit's names and layouts."""

    @abstractmethod
    def time(self, seconds: float) -> float:
        """The seconds that one run takes."""


def serve(version: str, make: Callable[[Problem, int, str], Workload]) -> None:
    """`make` takes the problem, the thread count and the variant."""
    variant, table, threads = sys.argv[1:]
    shapes = read_shapes(Path(table))
    print(version, flush=True)
    gc.disable()
    for line in sys.stdin:
        command, argument = line.rstrip("\n").split(" ", 1)
        reply = 0.0
        if command == "import":
            folder = Path(argument)
        elif command == "load":
            workload = make(Problem(shapes[int(argument)], folder), int(threads), variant)
        elif command == "save":
            for name, tensor in workload.results().items():
                tensor.astype(np.float32).tofile(Path(argument) / name)
        elif command == "time":
            reply = workload.time(float(argument))
        else:
            raise ValueError(f"unknown command {command}")
        print(reply, flush=True)
