"""The pool of the NumPy calls. rnnkit.torch runs on PyTorch's instead."""

import os
from functools import cache

from . import _native

_MAX_TASKS = 64  # The library asks for no more.


@cache
def _pool(_process: int) -> _native.Threads:
    """A child of fork has none of its parent's threads, so each process has its own."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _native.new_pool(min(cores or 1, _MAX_TASKS))


def at_most(threads: int | None) -> _native.Threads:
    """None stands for one on each core."""
    if threads is not None and threads < 1:
        raise ValueError(f"threads is {threads}, below 1")
    if threads == 1:
        return _native.Threads()
    return _pool(os.getpid()).at_most(min(threads or _MAX_TASKS, _MAX_TASKS))
