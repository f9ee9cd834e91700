"""The pools of the NumPy calls. rnnkit.torch runs on PyTorch's instead."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from . import _native

_MAX_TASKS = 64  # The library asks for no more.
_PROC = Path("/proc/self")


def _cpu_groups() -> Iterator[Path]:
    """The folder of the process's cgroup, and of each above it, in version 1 and in version 2."""
    try:
        groups, mounts = (os.fsdecode((_PROC / n).read_bytes()) for n in ("cgroup", "mountinfo"))
    except OSError:
        return
    for group in groups.splitlines():
        controllers, _, path = group.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        for mount in mounts.splitlines():
            place, _, system = (part.split(" ") for part in mount.partition(" - "))
            is_v1 = system[0] == "cgroup" and "cpu" in system[-1].split(",")
            if is_v1 if controllers else system[0] == "cgroup2":
                # A container's mount may show only the groups below `root`.
                root, top = (field.replace(r"\040", " ") for field in place[3:5])
                with suppress(ValueError):
                    own = Path(path).relative_to(root)
                    yield from (top / folder for folder in (own, *own.parents))


def _cpu_quotas() -> Iterator[int]:
    """In cores, rounded up. A group without a quota has "max" or -1, or no such file."""
    for folder in _cpu_groups():
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                if quota > 0 and period > 0:
                    yield math.ceil(quota / period)


@cache
def _limits(_process: int) -> tuple[int, int]:
    """The number of threads that a call has by default, and the most that it can ask for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    most = min(cores or 1, _MAX_TASKS)
    limits = [most, *_cpu_quotas()]
    with suppress(ValueError):  # The rest of a list is for nested regions.
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]))
    return min(limit for limit in limits if limit > 0), most


@cache
def _pool(_process: int, size: int) -> _native.Threads:
    """A child of fork has none of its parent's threads, so each process has its own."""
    return _native.new_pool(size)


def at_most(threads: int | None) -> _native.Threads:
    """None stands for one on each core, within OMP_NUM_THREADS and the cgroup's CPU quota."""
    if threads is not None and threads < 1:
        raise ValueError(f"threads is {threads}, below 1")
    process = os.getpid()
    size, most = _limits(process)
    count = min(threads or size, most)
    if count == 1:
        return _native.Threads()
    while size < count:  # A pool never ends, so there are only a few sizes.
        size = min(2 * size, most)
    return _pool(process, size).at_most(count)
