"""The execution provider, against ONNX Runtime's own and ONNX's test suite."""

import concurrent.futures
import os
import random
import warnings

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.backend.test.case import node as backend_cases
from onnx_graphs import GATES, INPUTS, OUTPUTS, in_branches, model_of, random_node

import rnnkit.onnxruntime

ARGUMENTS = {"Sigmoid": 0, "Tanh": 0, "Relu": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1}
ARGUMENTS |= {"ThresholdedRelu": 1, "Elu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2}
LARGE = {"sizes": (20, 16, 128, 128)}


@pytest.fixture
def open_session(capfd):
    def open_session(model, precision="full", taken=1, threads=0, prepacks=True):
        """Checks from the log that rnnkit has taken so many nodes, and keeps the log."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 1, threads
        options.add_session_config_entry("session.disable_prepacking", str(int(not prepacks)))
        rnnkit.onnxruntime.register(options, precision)
        capfd.readouterr()
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        open_session.log = capfd.readouterr().err
        assert open_session.log.count("rnnkit takes") == taken, open_session.log
        return session

    return open_session


def plain_run(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


def assert_all_close(found, expected, tolerance=1e-5):
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)


def random_attributes(op, dice):
    direction = dice.choice(["forward", "reverse", "bidirectional"])
    attributes = {"direction": direction, "clip": dice.choice([None, 0.7])}
    if op != "RNN":
        attributes["input_forget" if op == "LSTM" else "linear_before_reset"] = dice.randrange(2)
    if dice.random() < 0.5:
        count = {"LSTM": 3, "GRU": 2, "RNN": 1}[op] * (1 + (direction == "bidirectional"))
        names = attributes["activations"] = dice.choices(list(ARGUMENTS), k=count)
        for place, key in enumerate(("activation_alpha", "activation_beta")):
            takers = [name for name in names if ARGUMENTS[name] > place]
            attributes[key] = [dice.uniform(0.1, 0.6) for _ in takers] or None
    return attributes


@pytest.mark.parametrize("op", GATES)
def test_random_nodes_agree_with_onnx_runtime(op, open_session):
    dice = random.Random(op)
    for seed in range(60):
        leave_out = [name for name in INPUTS[3:] + OUTPUTS[::2] if dice.random() < 0.4]
        node, values = random_node(op, leave_out, seed=seed, **random_attributes(op, dice))
        constants = dice.choice([INPUTS[1:], ("W", "R", "B", "P"), ("R",), ()])
        model, feed = model_of([node], values, constants, opset=dice.choice([7, 14, 22]))
        session = open_session(model, prepacks=seed % 10 > 0)
        assert_all_close(session.run(None, feed), plain_run(model, feed))


@pytest.mark.parametrize("op", GATES)
def test_the_batch_major_layout(op, open_session):
    node, values = random_node(op, direction="bidirectional")
    y, *states = plain_run(*model_of([node], values))
    node, values = random_node(op, direction="bidirectional", layout=1, hidden_size=None)
    swapped = {n: v.swapaxes(0, 1).copy() for n, v in values.items() if n[0] in "Xi"}
    model, feed = model_of([node], values | swapped)
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    assert_all_close(open_session(model).run(None, feed), expected)


@pytest.mark.parametrize("op", GATES)
def test_onnxs_backend_suite(op, open_session):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = backend_cases.collect_testcases(None)
    cases = [case for case in cases if [n.op_type for n in case.model.graph.node] == [op]]
    assert len(cases) >= 4
    for case in cases:
        session = open_session(case.model)
        for inputs, expected in case.data_sets:
            feed = {given.name: value for given, value in zip(case.model.graph.input, inputs)}
            for found, wanted in zip(session.run(None, feed), expected, strict=True):
                assert_allclose(found, wanted, rtol=case.rtol, atol=case.atol, strict=True)


def test_weights_that_change_between_runs(open_session):
    node, values = random_node("GRU")
    model, feed = model_of([node], values, constants=("W",))
    session = open_session(model)
    for _ in range(2):
        feed["R"] *= -1
        assert_all_close(session.run(None, feed), plain_run(model, feed))


def test_nodes_in_subgraphs_with_weights_from_outside(open_session):
    (lstm, first), (gru, second) = random_node("LSTM", suffix=".a"), random_node("GRU", suffix=".b")
    model, feed = model_of([in_branches(lstm, gru)], first | second | {"which": np.array(True)})
    session = open_session(model, taken=2)
    for which in (True, False):
        feed["which"] = np.array(which)
        assert_all_close(session.run(None, feed), plain_run(model, feed))


@pytest.mark.parametrize(
    ("precision", "tolerance"),
    [("int16", 5e-4), ("float16", 2e-3), ("bfloat16", 2e-2), ("int8", 3e-2)],
)
def test_precisions(precision, tolerance, open_session):
    node, values = random_node("LSTM", **LARGE)
    model, feed = model_of([node], values)
    found, expected = open_session(model, precision).run(None, feed), plain_run(model, feed)
    assert_all_close(found, expected, tolerance)
    assert np.abs(found[0] - expected[0]).max() > 3e-6


def test_threads_and_concurrent_runs_change_no_bit(open_session):
    node, values = random_node("LSTM", direction="bidirectional", **LARGE)
    model, feed = model_of([node], values)
    feeds = [feed | {"X": feed["X"] * scale} for scale in np.linspace(-1, 1, 16, dtype=np.float32)]
    alone = open_session(model, threads=1)
    before = len(os.listdir("/proc/self/task"))
    expected = [alone.run(None, each)[0] for each in feeds]
    assert len(os.listdir("/proc/self/task")) == before
    shared = open_session(model, threads=3)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert_array_equal([*pool.map(lambda each: shared.run(None, each)[0], feeds)], expected)


@pytest.mark.parametrize(("steps", "sequences"), [(0, 3), (5, 0)])
def test_empty_input(steps, sequences, open_session):
    node, values = random_node("LSTM", ["sequence_lens"], sizes=(steps, sequences, 4, 6))
    model, feed = model_of([node], values)
    y, h, _ = open_session(model).run(None, feed)
    assert y.shape == (steps, 1, sequences, 6)
    assert_array_equal(h, np.zeros((1, sequences, 6), np.float32), strict=True)


def test_it_says_why_it_leaves_a_node(open_session):
    node, values = random_node("GRU", activations=["Sigmoid", "ThresholdedRelu"])
    model, feed = model_of([node], values)
    assert_all_close(open_session(model, taken=0).run(None, feed), plain_run(model, feed))
    assert "leaves the GRU node 'gru': ThresholdedRelu lacks an argument" in open_session.log

    node, values = random_node("LSTM", ["sequence_lens"])
    open_session(model_of([node], {n: v.astype("f2") for n, v in values.items()})[0], taken=0)
    assert "leaves the LSTM node 'lstm': its type is not float" in open_session.log


def test_unnamed_nodes_keep_their_own_activations(open_session):
    relu, first = random_node("RNN", suffix=".a", activations=["Relu"])
    tanh, second = random_node("RNN", suffix=".b")
    relu.name = tanh.name = ""
    model, feed = model_of([relu, tanh], first | second, outputs=["Y.a", "Y.b"])
    assert_all_close(open_session(model).run(None, feed), plain_run(model, feed))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("X", np.zeros((5, 3, 7), "f"), r"X has the shape \[5, 3, 7\], but needs \[5, 3, 4\]"),
        ("X", np.zeros((5, 3), "f"), "needs 3 axes"),
        ("R", np.zeros((), "f"), "needs 3 axes"),
        ("R", np.zeros((1, 6, 24), "f"), "R has the shape"),
        ("W", np.zeros((1, 24, 0), "f"), "input_size is 0"),
        ("B", np.zeros((1, 24), "f"), "B has the shape"),
        ("P", np.zeros((0,), "f"), "P has the shape"),
        ("initial_c", np.zeros((1, 2, 6), "f"), "initial_c has the shape"),
        ("sequence_lens", np.array([1, 2], "i"), "sequence_lens has the shape"),
        ("sequence_lens", np.array([1, 6, 2], "i"), r"lengths\[1\] is 6"),
        ("sequence_lens", np.array([1, -1, 2], "i"), r"lengths\[1\] is -1"),
    ],
)
def test_bad_input_is_an_error_status(name, value, message, open_session):
    node, values = random_node("LSTM")
    model, feed = model_of([node], values, constants=())
    session = open_session(model)
    with pytest.raises(Exception, match="INVALID_ARGUMENT.*" + message):
        session.run(None, feed | {name: value})
    assert_all_close(session.run(None, feed), plain_run(model, feed))


def test_bad_constant_weights_and_options_are_errors(open_session):
    node, values = random_node("GRU")
    with pytest.raises(Exception, match="B has the shape"):
        open_session(model_of([node], values | {"B": np.zeros((1, 5), "f")})[0])
    with pytest.raises(ValueError, match="precision is 'half'"):
        rnnkit.onnxruntime.register(onnxruntime.SessionOptions(), "half")
