"""The NumPy calls. PyTorch is not needed here."""

import copy
import dataclasses
import errno
import importlib.metadata
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rnnkit

FILES = Path(__file__).parents[3] / "tests" / "files"
LSTM = rnnkit.Config("lstm", 5, 7)
STACK = rnnkit.Config("lstm", 5, 7, 2, direction="bidirectional", projection_size=4, peephole=True)


def normal(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def test_version_is_the_distributions():
    assert rnnkit.__version__ == importlib.metadata.version("rnnkit")


def test_importing_it_leaves_pytorch_alone():
    code = "import rnnkit, sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-14)])
def test_forward_follows_the_equations(dtype, tolerance):
    params, x = rnnkit.init_params(LSTM, 1, dtype), normal(4, 3, 5)
    h, c = normal(2, 1, 3, 7, seed=1)
    y, (last_h, last_c) = rnnkit.forward(LSTM, params, x, (h, c))
    named = rnnkit.named_params(LSTM, params)
    for step, row in enumerate(x):
        sums = row @ named["w_ih_l0"].T + h @ named["w_hh_l0"].T
        i, f, g, o = np.split(sums + named["b_ih_l0"] + named["b_hh_l0"], 4, -1)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
        assert_allclose(y[step], h[0], atol=tolerance, rtol=0)
    assert y.dtype == dtype
    assert_allclose([last_h, last_c], [h, c], atol=tolerance, rtol=0)


def assert_gradients_match_differences(config, params, x, state, sides=None, **options):
    def loss(params, x, state, sides):
        y, last, reserve = rnnkit.forward_training(
            config, params, x, tuple(state), side_inputs=sides, **options
        )
        last = last if isinstance(last, tuple) else (last,)
        weights = [normal(*output.shape, seed=5) for output in (y, *last)]
        return sum((a * b).sum() for a, b in zip((y, *last), weights)), reserve, weights

    _, reserve, (dy, *d_state) = loss(params, x, state, sides)
    grads = rnnkit.backward(reserve, dy, tuple(d_state))
    d_first = grads.state if isinstance(grads.state, tuple) else (grads.state,)
    pairs = [(params, grads.params), (x, grads.x), *zip(state, d_first, strict=True)]
    for array, grad in pairs + [(sides[name], grads.side_inputs[name]) for name in sides or ()]:
        step = normal(*array.shape, seed=6) * 1e-6
        array += step
        above = loss(params, x, state, sides)[0]
        array -= 2 * step
        below = loss(params, x, state, sides)[0]
        array += step
        assert (above - below) / 2 == pytest.approx((grad * step).sum(), rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"lengths": [4, 0, 2], "checkpoint_interval": 2},
        {"dropout": 0.3, "seed": 4, "resets": np.eye(4, 3)},
        {"mask": np.eye(4, 3) == 0},
    ],
)
def test_backward_matches_differences(options):
    state = [normal(4, 3, 4), normal(4, 3, 7)]
    params = rnnkit.init_params(STACK, 0, np.float64)
    assert_gradients_match_differences(STACK, params, normal(4, 3, 5), state, **options)


def test_only_the_wanted_gradients_are_found():
    y, _, reserve = rnnkit.forward_training(LSTM, rnnkit.init_params(LSTM), normal(4, 3, 5))
    grads = rnnkit.backward(reserve, y, wanted=["x"])
    assert_array_equal(grads.x, rnnkit.backward(reserve, y).x)
    assert grads[1:] == (None, None, None)


def test_every_layout_gives_the_same_bits():
    params, x = rnnkit.init_params(STACK), normal(4, 3, 5, dtype=np.float32)
    rows = {"lengths": np.array([4, 1, 3], np.uint8), "resets": np.eye(4, 3)}
    expected, _ = rnnkit.forward(STACK, params, x, **rows)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    views = np.asfortranarray(x), x[::-1].copy()[::-1], np.tile(x, 2)[..., :5], x.astype(">f4")
    for view in (*views, unaligned, x.tolist()):
        assert_array_equal(rnnkit.forward(STACK, params, view, **rows)[0], expected)
    assert_array_equal(rnnkit.forward(STACK, rnnkit.prepack(STACK, params), x, **rows)[0], expected)
    rows["resets"] = rows["resets"].T
    y, _ = rnnkit.forward(STACK, params, x.swapaxes(0, 1), batch_first=True, **rows)
    assert_array_equal(y.swapaxes(0, 1), expected)


def test_a_suitable_view_is_not_copied():
    config = rnnkit.Config("gru", 500, 2)
    params, x = rnnkit.init_params(config), np.zeros((40, 60, 512), np.float32)
    tracemalloc.start()
    rnnkit.forward(config, params, x.swapaxes(0, 1)[::-1, :, :500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_the_gil_is_released():
    config = rnnkit.Config("lstm", 256, 256)
    arguments = config, rnnkit.init_params(config), np.zeros((1000, 16, 256), np.float32)
    worker = threading.Thread(target=rnnkit.forward, args=arguments, kwargs={"threads": 1})
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # So this thread runs again only if the worker lets it.
    try:
        worker.start()
        was_running = worker.is_alive()
    finally:
        worker.join()
        sys.setswitchinterval(interval)
    assert was_running


@pytest.mark.parametrize("precision", ["full", "int16", "int8"])
def test_a_stream_gives_the_bits_of_one_call(precision):
    config = rnnkit.Config("lstm", 40, 48, 2, precision=precision)
    params, x = rnnkit.init_params(config), normal(9, 2, 40)
    expected, state = rnnkit.forward(config, params, x)
    stream = rnnkit.Stream(config, params, 2)
    assert_array_equal(stream.process(x[:4]), expected[:4])
    twin, other = copy.copy(stream), rnnkit.Stream(config, params, 2)
    other.state = stream.state
    for each in (stream, twin, other):
        assert_array_equal(each.process(x[4:]), expected[4:])
    assert_array_equal(stream.state, state)
    stream.reset(1)
    assert_array_equal(stream.process(x)[:, 1], expected[:, 1])


def test_a_model_file_keeps_everything(tmp_path):
    activations = (("hard_sigmoid",), ("default", ("elu", 0.5, None)))
    config = dataclasses.replace(STACK, activations=activations, gate_clip=3, precision="int16")
    params, path = rnnkit.init_params(config), tmp_path / "modèle.safetensors"
    rnnkit.save_model(path, config, params, prefix="rnn", tensors={"scale": [[1, 2]]})
    loaded, flat = rnnkit.load_model(path)
    assert loaded == config == pickle.loads(pickle.dumps(config))
    assert_array_equal(flat, params)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ValueError, match="modèle"):
        rnnkit.load_model(path)


@pytest.mark.parametrize(
    ("name", "kind", "number"),
    [
        ("absent/model", FileNotFoundError, errno.ENOENT),
        ("file/model", NotADirectoryError, errno.ENOTDIR),
        ("", IsADirectoryError, errno.EISDIR),
    ],
)
def test_a_file_error_has_its_errno_and_path(name, kind, number, tmp_path):
    (tmp_path / "file").touch()
    path, params = tmp_path / name, rnnkit.init_params(LSTM)
    for call in (rnnkit.load_model, lambda path: rnnkit.save_model(path, LSTM, params)):
        with pytest.raises(kind) as caught:
            call(path)
        assert (caught.value.errno, caught.value.filename) == (number, str(path))


def test_a_file_error_without_an_errno_names_the_path(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with pytest.raises(OSError) as caught:
        rnnkit.save_model(path, LSTM, rnnkit.init_params(LSTM))
    assert str(caught.value) == f"{path}: it is not a plain file"


def test_a_custom_cell_from_a_file_trains():
    config, params = rnnkit.load_model(FILES / "custom_version1.safetensors", dtype=np.float64)
    x = normal(4, 3, config.input_size)
    count = config.num_layers * (1 + (config.direction == "bidirectional"))
    state = [normal(count, 3, width) for width in config.state_widths]
    sides = {
        name: normal(*((3,) if is_whole else (4, 3)), width)
        for name, width, is_whole in config._side_inputs
    }
    assert_gradients_match_differences(config, params, x, state, sides)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": np.zeros((4, 3, 6))}, r"x has the shape \(4, 3, 6\), but needs \(4, 3, 5\)"),
        ({"x": np.zeros((4, 5))}, "three axes"),
        ({"x": np.zeros((4, 3, 5), complex)}, "x is complex128"),
        ({"params": np.zeros(3, np.float32)}, "params has the shape"),
        ({"params": np.zeros(LSTM.param_count, int)}, "params is int64"),
        ({"params": rnnkit.prepack(STACK, rnnkit.init_params(STACK))}, "another config"),
        ({"state": np.zeros((1, 3, 7))}, "a tuple of 2"),
        ({"state": (None, np.zeros((1, 2, 7)))}, r"state\[1\] has the shape"),
        ({"lengths": [1, 5, 2]}, r"lengths\[1\] is 5, above seq_length 4"),
        ({"lengths": [1, -5, 2]}, r"lengths\[1\] is -5"),
        ({"lengths": [1, 2**32 + 1, 2]}, "lengths has 4294967297"),
        ({"lengths": [1.5, 2, 2]}, "lengths is float64"),
        ({"resets": np.zeros((3, 4))}, "resets has the shape"),
        ({"side_inputs": {"a": 0}}, r"the cell takes \[\]"),
        ({"threads": 0}, "threads is 0"),
    ],
)
def test_a_bad_call_names_the_cause(options, message):
    arguments = {"params": rnnkit.init_params(LSTM), "x": np.zeros((4, 3, 5)), **options}
    with pytest.raises((ValueError, TypeError), match=message):
        rnnkit.forward(LSTM, **arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden_size": 0}, "hidden_size is 0, below 1"),
        ({"hidden_size": 2.5}, "hidden_size is 2.5, not a 64-bit integer"),
        ({"cell": "LSTM"}, "cell is 'LSTM', not one of .*'lstm'"),
        ({"gru_reset_before": True}, "gru_reset_before"),
        ({"activations": ("relu",)}, "a tuple of up to three"),
    ],
)
def test_a_bad_config_names_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(LSTM, **options)
