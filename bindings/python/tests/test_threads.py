"""How many threads the NumPy calls use, and what becomes of them in a child of fork."""

import copy
import multiprocessing
import os
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rnnkit
from rnnkit import _threads

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

CONFIG = rnnkit.Config("lstm", 128, 128)
PARAMS = rnnkit.init_params(CONFIG)
X = np.random.default_rng(0).standard_normal((20, 64, 128), np.float32)
Y = rnnkit.forward(CONFIG, PARAMS, X, threads=1)[0]


@pytest.fixture(autouse=True)
def sixteen_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(_threads, "_PROC", tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    _threads._limits.cache_clear()
    yield
    _threads._limits.cache_clear()


def assert_child_starts(threads, job):
    """That `job` passes in a child of fork, and starts so many threads there."""

    def counted():
        job()
        assert len(os.listdir("/proc/self/task")) - 1 == threads

    child = multiprocessing.get_context("fork").Process(target=counted)
    child.start()
    child.join(30)
    code = child.exitcode
    child.kill()
    assert code == 0


def forward(threads=None):
    assert_array_equal(rnnkit.forward(CONFIG, PARAMS, X, threads=threads)[0], Y)


@pytest.mark.parametrize(
    ("setting", "started"),
    [("1", 0), ("3", 3), (" 4, 2", 4), ("99", 16), ("", 16), ("0", 16), ("-2", 16), ("all", 16)],
)
def test_the_default_follows_omp_num_threads(setting, started, monkeypatch):
    # After the fork, since LLVM's OpenMP reads it then, and aborts if it is no positive number.
    assert_child_starts(
        started, lambda: (monkeypatch.setenv("OMP_NUM_THREADS", setting), forward())
    )


def test_a_call_may_ask_for_more_than_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    forward(threads=2)
    assert_child_starts(2, lambda: forward(threads=2))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("root", "group", "quotas", "started"),
    [
        ("/", "/", {"": 200}, 2),
        ("/", "/a/b", {"a/b": 250, "a": 600}, 3),
        ("/", "/a/b", {"a/b": None, "a": 400, "c": 200}, 4),
        ("/", "/a", {"a": 10}, 0),
        ("/", "/a", {"a": None, "a/b": 200}, 16),
        ("/", "/a", {"a": "junk", "": 9000}, 16),
        ("/docker/id", "/docker/id", {"": 300}, 3),
        ("/docker/id", "/docker/id/a", {"": 500, "a": 200}, 2),
        ("/elsewhere", "/a", {"": 200}, 16),
    ],
)
def test_the_default_follows_the_cgroups_quota(version, root, group, quotas, started, tmp_path):
    for name, quota in quotas.items():
        (folder := tmp_path / "all groups" / name).mkdir(parents=True, exist_ok=True)
        if version == 1:
            (folder / "cpu.cfs_quota_us").write_text(f"{quota or -1}\n")
            (folder / "cpu.cfs_period_us").write_text("100\n")
        else:
            (folder / "cpu.max").write_text(f"{quota or 'max'} 100\n")
    own = "4:cpu,cpuacct" if version == 1 else "0:"
    system = "cgroup cgroup rw,cpu,cpuacct" if version == 1 else "cgroup2 cgroup2 rw"
    (tmp_path / "cgroup").write_text(f"5:cpuset:/c\n{own}:{group}\n")
    (tmp_path / "mountinfo").write_text(
        "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
        f"2 1 0:2 {root} {tmp_path}/all\\040groups rw shared:9 - {system}\n"
    )
    assert_child_starts(started, forward)


@pytest.mark.parametrize("inherit", [lambda stream: stream, copy.copy])
def test_a_stream_goes_on_with_new_threads_in_a_child(inherit, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    params = PARAMS.copy()
    stream = rnnkit.Stream(CONFIG, params, 64, threads=2)
    params[:] = 0
    stream.process(X[:7])
    assert_child_starts(2, lambda: assert_array_equal(inherit(stream).process(X[7:]), Y[7:]))
    assert_array_equal(stream.process(X[7:]), Y[7:])


@pytest.mark.parametrize("mend", [rnnkit.Stream.reset, lambda s: setattr(s, "state", None)])
def test_a_stream_in_use_at_a_fork_needs_a_new_state(mend):
    stream, done = rnnkit.Stream(CONFIG, PARAMS, 64), threading.Event()
    native = stream._stream

    class Stalled:
        def process(self, *arguments):
            native.process(*arguments)
            stream._stream = native
            done.wait()

    def in_child():
        stream.reset(0)
        for use in (lambda: stream.state, lambda: copy.copy(stream).process(X)):
            with pytest.raises(RuntimeError, match="forked"):
                use()
        mend(stream)
        assert_array_equal(stream.process(X), Y)

    stream._stream = Stalled()
    worker = threading.Thread(target=stream.process, args=(X,))
    worker.start()
    try:
        while stream._stream is not native and worker.is_alive():
            time.sleep(0.001)
        assert_child_starts(0, in_child)
    finally:
        done.set()
        worker.join()
