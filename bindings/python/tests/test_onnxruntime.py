"""The execution provider, against ONNX Runtime's own and ONNX's test suite."""

import concurrent.futures
import os
import random

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from onnx_graphs import (
    GATES,
    INPUTS,
    OUTPUTS,
    backend_cases,
    in_branches,
    model_of,
    random_node,
    value_info,
)

import rnnkit.onnxruntime

ARGUMENTS = {"Sigmoid": 0, "Tanh": 0, "Relu": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1}
ARGUMENTS |= {"ThresholdedRelu": 1, "Elu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2}
WEIGHTS = ("W", "R", "B", "P")
LARGE = {"sizes": (20, 16, 128, 128)}


@pytest.fixture
def open_session(capfd):
    def open_session(model, precision="full", taken=1, threads=0, prepacks=True, folds=True):
        """Checks from the log that rnnkit has taken so many nodes, and keeps the log."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 1, threads
        options.add_session_config_entry("session.disable_prepacking", str(int(not prepacks)))
        if not folds:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        rnnkit.onnxruntime.register(options, precision)
        capfd.readouterr()
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        open_session.log = capfd.readouterr().err
        assert open_session.log.count("rnnkit takes") == taken, open_session.log
        return session

    return open_session


def plain_run(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


def nested(node, depth):
    """The node in every branch of Ifs that are so many deep."""
    for level in range(depth):
        node = in_branches(node, node)
        node.name = node.output[0] = f"chosen{level}"
    return node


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
        constants = dice.choice([INPUTS[1:], WEIGHTS])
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
    cases = backend_cases(op)
    assert len(cases) >= 4
    for case in cases:
        (node,), names = case.model.graph.node, [given.name for given in case.model.graph.input]
        for inputs, expected in case.data_sets:
            model, feed = model_of([node], dict(zip(names, inputs)))
            for found, wanted in zip(open_session(model).run(None, feed), expected, strict=True):
                assert_allclose(found, wanted, rtol=case.rtol, atol=case.atol, strict=True)


@pytest.mark.parametrize("name", WEIGHTS)
@pytest.mark.parametrize("has_default", [False, True])
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_it_leaves_weights_that_a_run_can_change(name, has_default, depth, open_session):
    node, values = random_node("LSTM")
    constants = [each for each in WEIGHTS if has_default or each != name]
    model, feed = model_of([nested(node, depth)], values | {"which": np.array(True)}, constants)
    if has_default:
        model.graph.input.append(value_info(name))
    session = open_session(model, taken=0)
    assert f"{name} ('{name}') is not a constant" in open_session.log
    for each in (feed, feed | {name: -values[name]}):
        assert_all_close(session.run(None, each), plain_run(model, each))


def test_ir_version_3_lists_its_constants_as_inputs(open_session):
    node, values = random_node("LSTM")
    model, feed = model_of([node], values, opset=7)
    model.ir_version = 3
    model.graph.input.extend(map(value_info, WEIGHTS))
    assert_all_close(open_session(model).run(None, feed), plain_run(model, feed))


@pytest.mark.parametrize(
    ("op", "folds", "taken"), [("DequantizeLinear", True, 0), ("Cast", True, 1), ("Cast", False, 0)]
)
def test_it_takes_computed_weights_only_once_folded(op, folds, taken, open_session):
    node, values = random_node("GRU")
    values |= {"R.int8": (values.pop("R") * 4).astype(np.int8), "R.scale": np.float32(0.25)}
    if op == "Cast":
        source = helper.make_node(op, ["R.int8"], ["R"], to=TensorProto.FLOAT)
    else:
        source = helper.make_node(op, ["R.int8", "R.scale"], ["R"])
    model, feed = model_of([source, node], values)
    session = open_session(model, taken=taken, folds=folds)
    assert_all_close(session.run(None, feed), plain_run(model, feed))


@pytest.mark.parametrize(("carried", "taken"), [("initial_h", 1), ("R", 0)])
@pytest.mark.parametrize("depth", [0, 1])
def test_a_loop_whose_variable_hides_a_constant(carried, taken, depth, open_session):
    node, values = random_node("GRU", ["Y_h"])
    node = nested(node, depth)
    body = helper.make_graph(
        [node, helper.make_node("Neg", [carried], ["next"])],
        "body",
        [value_info("turn", np.int64), value_info("goes", bool), value_info(carried)],
        [value_info("goes", bool), value_info("next"), value_info(node.output[0])],
    )
    for scalar in body.input[:2]:
        scalar.type.tensor_type.shape.SetInParent()
    loop = helper.make_node("Loop", ["turns", "", carried], ["last", "all"], body=body)
    values |= {"turns": np.array(3), "which": np.array(True)}
    model, feed = model_of([loop], values, (*WEIGHTS, carried))
    session = open_session(model, taken=taken * 2**depth)
    assert_all_close(session.run(None, feed), plain_run(model, feed))


@pytest.mark.parametrize("folds", [False, True])
def test_weights_from_graphs_at_several_depths(folds, open_session):
    node, values = random_node("LSTM", **LARGE)
    outer = nested(node, 2)
    recurrent = numpy_helper.from_array(values.pop("R"), "R")
    for branch in outer.attribute:
        branch.g.initializer.append(recurrent)
    model, feed = model_of([outer], values | {"which": np.array(True)})
    session = open_session(model, taken=4, folds=folds)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: session.run(None, feed), range(4)):
            assert_all_close(found, plain_run(model, feed))


@pytest.mark.parametrize(
    ("op", "x_shape", "units", "taken"),
    [
        ("GRU", (1, 1, 128), 1, 1),
        ("GRU", (1, 1, 512), 8, 0),
        ("GRU", (1, 1, 512), 32, 1),
        ("GRU", (1, 1, 2048), 64, 1),
        ("RNN", (1, 1, 4), 6, 0),
        ("RNN", (1, 1, 4), 128, 1),
        ("RNN", (4, 2, 4), 6, 1),
        ("RNN", ("T", "N", 4), 6, 1),
    ],
)
def test_it_leaves_sizes_at_which_it_gains_nothing(op, x_shape, units, taken, open_session):
    node, values = random_node(op, sizes=(1, 1, x_shape[2], units))
    model, _ = model_of([node], values)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("X", TensorProto.FLOAT, x_shape))
    open_session(model, taken=taken)


@pytest.mark.filterwarnings("ignore:Specified 'providers'")
def test_it_warns_if_the_cpu_provider_comes_first(capfd):
    node, values = random_node("LSTM", **LARGE)
    model, feed = model_of([node], values)
    options = onnxruntime.SessionOptions()
    rnnkit.onnxruntime.register(options, "int8")
    listed = onnxruntime.get_available_providers()
    if "RnnkitExecutionProvider" not in listed:
        pytest.skip("this ONNX Runtime lists no plug-ins")
    for providers, is_first in ((listed, False), (listed[::-1], True)):
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
        assert ("'lstm': CPUExecutionProvider comes first" in capfd.readouterr().err) != is_first
        error = np.abs(session.run(None, feed)[0] - plain_run(model, feed)[0]).max()
        assert 1e-4 < error < 3e-2 if is_first else error == 0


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
    before = set(os.listdir("/proc/self/task"))
    expected = [alone.run(None, each)[0] for each in feeds]
    assert set(os.listdir("/proc/self/task")) <= before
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
        ("initial_c", np.zeros((1, 2, 6), "f"), "initial_c has the shape"),
        ("sequence_lens", np.array([1, 2], "i"), "sequence_lens has the shape"),
        ("sequence_lens", np.array([1, 6, 2], "i"), r"lengths\[1\] is 6"),
        ("sequence_lens", np.array([1, -1, 2], "i"), r"lengths\[1\] is -1"),
    ],
)
def test_bad_input_is_an_error_status(name, value, message, open_session):
    node, values = random_node("LSTM")
    model, feed = model_of([node], values)
    session = open_session(model)
    with pytest.raises(Exception, match="INVALID_ARGUMENT.*" + message):
        session.run(None, feed | {name: value})
    assert_all_close(session.run(None, feed), plain_run(model, feed))


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("R", (), "needs 3 axes"),
        ("R", (1, 6, 24), "R has the shape"),
        ("W", (1, 24, 0), "input_size is 0"),
        ("B", (1, 24), "B has the shape"),
        ("P", (0,), "P has the shape"),
    ],
)
def test_bad_weights_are_errors(name, shape, message, open_session):
    node, values = random_node("LSTM")
    model, feed = model_of([node], values | {name: np.zeros(shape, "f")})
    with pytest.raises(Exception, match=message):
        open_session(model)
    session = open_session(model, prepacks=False)
    for _ in range(2):
        with pytest.raises(Exception, match="INVALID_ARGUMENT.*" + message):
            session.run(None, feed)


def test_an_unknown_precision_is_an_error():
    with pytest.raises(ValueError, match="precision is 'half'"):
        rnnkit.onnxruntime.register(onnxruntime.SessionOptions(), "half")
