"""rnnkit convert on ONNX files. Each result is loaded by the library, and run against its source."""

import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from convert_command import assert_out_is, convert
from numpy.testing import assert_allclose
from onnx import helper
from onnx_graphs import in_branches, model_of, random_node, value_info
from torch import nn

import rnnkit

STATELESS = ["sequence_lens", "initial_h", "initial_c"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_out_computes(model, feed, x):
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]
    found, _ = rnnkit.forward(*rnnkit.load_model("out"), x)
    assert_allclose(found, expected.transpose(0, 2, 1, 3).reshape(found.shape), atol=1e-5)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("LSTM", {"direction": "bidirectional", "clip": 0.5, "input_forget": 1}),
        ("LSTM", {"activations": ["HardSigmoid", "Elu", "Softsign"], "activation_alpha": [0.3]}),
        ("GRU", {"direction": "reverse"}),
        ("GRU", {"linear_before_reset": 1}),
        ("RNN", {"activations": ["Relu"]}),
    ],
)
def test_one_node(op, attributes):
    node, values = random_node(op, STATELESS, **attributes)
    model, feed = model_of([node], values)
    onnx.save(model, "model.onnx", save_as_external_data=True, size_threshold=0, location="data")
    assert "holds its weights" in convert("model.onnx", "data", "--force", fails=True)
    assert "input_size=4 hidden_size=6" in convert("model.onnx", "out")
    assert_out_computes(onnx.load("model.onnx"), feed, feed["X"])


def stack(order, shape=(0, 0, -1), x_shape=None):
    options = {"leave_out": STATELESS, "direction": "bidirectional"}
    lower, first = random_node("GRU", suffix=".a", **options)
    upper, second = random_node("GRU", suffix=".b", sizes=(5, 3, 12, 6), seed=1, **options)
    del second["X.b"]
    nodes = [
        lower,
        helper.make_node("Transpose", ["Y.a"], ["turned"], perm=order),
        helper.make_node("Constant", [], ["shape"], value_ints=shape),
        helper.make_node("Reshape", ["turned", "shape"], ["X.b"]),
        helper.make_node("Neg", ["W.negative"], ["W.b"]),
        upper,
    ]
    second["W.negative"] = -second.pop("W.b")
    model, feed = model_of(nodes, first | second)
    model.graph.input[0].CopyFrom(
        helper.make_tensor_value_info("X.a", onnx.TensorProto.FLOAT, x_shape)
    )
    onnx.save(model, "model.onnx")
    return model, feed


@pytest.mark.parametrize("shapes", [(), ([5, 3, 12], [5, 3, 4]), ([-1, 3, 12], ["T", 3, 4])])
def test_nodes_that_feed_each_other_become_a_stack(shapes):
    model, feed = stack([0, 2, 1, 3], *shapes)
    assert "num_layers=2" in convert("model.onnx", "out")
    assert_out_computes(model, feed, feed["X.a"])


@pytest.mark.parametrize("order", [[2, 0, 1, 3], [0, 2, 3, 1]])
def test_nodes_with_other_axes_between_them_do_not(order):
    stack(order)
    assert "layer 1 is not fed straight by layer 0" in convert("model.onnx", "out", fails=True)


@pytest.mark.parametrize("shape", [[3, 5, 12], [-1, 1, 12]])
@pytest.mark.parametrize("x_shape", [None, [5, 3, 4], ["T", "N", 4]])
def test_nor_do_nodes_with_a_reshape_that_may_change_t_or_n(shape, x_shape):
    stack([0, 2, 1, 3], shape, x_shape)
    assert "layer 1 is not fed straight by layer 0" in convert("model.onnx", "out", fails=True)


def test_choosing_a_node_of_a_subgraph():
    lstm, first = random_node("LSTM", suffix=".a")
    gru, second = random_node("GRU", STATELESS, suffix=".b")
    values = first | second | {"which": np.array(False)}
    model, feed = model_of([in_branches(lstm, gru)], values, ("W", "R", "B", "P", "initial_h"))
    onnx.save(model, "model.onnx")
    assert len(convert("model.onnx").splitlines()) == 2
    assert "--layer" in convert("model.onnx", "out", fails=True)
    assert "'7' names no layer" in convert("model.onnx", "out", "--layer", "7", fails=True)
    assert "stored state" in convert("model.onnx", "out", "--layer", "lstm.a", fails=True)
    convert("model.onnx", "out", "--layer", "gru.b")
    assert_out_computes(model, feed, feed["X.b"])


def test_weights_that_are_inputs():
    node, values = random_node("GRU")
    node.name = "a\x1b[2Jb"
    onnx.save(model_of([node], values, ("W",))[0], "model.onnx")
    printed = convert("model.onnx", "out", fails=True)
    assert "its R is not constant" in printed and "\x1b" not in printed


class Net(nn.Module):
    def __init__(self, run):
        super().__init__()
        self.run, self.a, self.b = run, nn.GRU(4, 6), nn.GRU(6, 6)
        self.first = nn.Parameter(torch.randn(2, 1, 6))

    def forward(self, x, h):
        return self.run(self, x, h)[0]


def export(run):
    net, axes = Net(run), {"x": {0: "T", 1: "N"}, "h": {1: "N"}}
    inputs = torch.randn(5, 3, 4), torch.randn(2, 3, 6)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net, inputs, "model.onnx", dynamo=False, input_names=[*axes], dynamic_axes=axes
        )
    return net


SOUND = {
    "no state": lambda m, x, h: m.b(m.a(x)[0]),
    "zeros": lambda m, x, h: m.b(m.a(x, x.new_zeros(2, x.shape[1], 6)[1:])[0]),
    "a product with zero": lambda m, x, h: m.b(m.a(x, h[:1].tanh() * 0)[0]),
    "an input": lambda m, x, h: m.b(m.a(x, h[:1])[0], h[1].unsqueeze(0)),
}
STATES = {
    "expand": lambda m, x, h: m.first[:1].expand(1, x.shape[1], 6),
    "repeat": lambda m, x, h: m.first.repeat(1, x.shape[1], 1)[1:],
    "ones": lambda m, x, h: x.new_ones(1, x.shape[1], 6),
    "join": lambda m, x, h: torch.cat([h[:1, :, :3], x.new_ones(1, x.shape[1], 3)], 2),
    "sum": lambda m, x, h: h[:1] + m.first[:1],
    "random": lambda m, x, h: torch.randn_like(h[:1]),
    "part of x": lambda m, x, h: x[:1, :, :3].repeat(1, 1, 2),
}
UNSOUND = {
    **{
        name: lambda m, x, h, state=state: m.b(m.a(x, state(m, x, h))[0])
        for name, state in STATES.items()
    },
    "the state of the layer below": lambda m, x, h: m.b(*m.a(x)),
    "an activation": lambda m, x, h: m.b(m.a(x)[0].relu()),
    "a flip": lambda m, x, h: m.b(m.a(x)[0].flip(0)),
}


@pytest.mark.parametrize("how", SOUND)
def test_exported_models_that_need_no_option(how):
    net = export(SOUND[how])
    convert("model.onnx", "out")
    assert_out_is(net.a, net.b)


@pytest.mark.parametrize("how", UNSOUND)
def test_exported_models_that_a_file_would_compute_differently(how):
    net = export(UNSOUND[how])
    assert "--only-weights" in convert("model.onnx", "out", fails=True)
    assert "It has only the weights" in convert("model.onnx", "out", "--only-weights")
    assert_out_is(net.a, net.b)


@pytest.mark.parametrize("fill", [0, 1])
def test_a_state_from_the_branches_of_an_if(fill):
    node, values = random_node("LSTM")
    node.input[6], values["which"] = "chosen", np.array(True)
    stored = onnx.numpy_helper.from_array(np.full_like(values["initial_c"], fill))
    branches = in_branches(
        helper.make_node("Identity", ["initial_c"], ["given"]),
        helper.make_node("Constant", [], ["stored"], value=stored),
    )
    onnx.save(model_of([branches, node], values)[0], "model.onnx")
    assert ("stored state" in convert("model.onnx", "out", fails=fill)) == fill


def test_a_state_that_a_scan_carries():
    node, values = random_node("GRU", ["sequence_lens"])
    body = helper.make_graph(
        [node], "body", [value_info("initial_h"), value_info("X")], [value_info("Y_h")]
    )
    values |= {"first": values.pop("initial_h"), "chunks": values.pop("X")[None]}
    scan = helper.make_node("Scan", ["first", "chunks"], ["last"], body=body, num_scan_inputs=1)
    onnx.save(model_of([scan], values, ("W", "R", "B", "first"))[0], "model.onnx")
    assert "starts from a state" in convert("model.onnx", "out", fails=True)


@pytest.mark.parametrize("lengths", [[5, 5, 5], [5, 2, 5]])
def test_stored_lengths_must_be_whole(lengths):
    node, values = random_node("GRU", ["initial_h"])
    values["sequence_lens"] = np.int32(lengths)
    model, _ = model_of([node], values, ("W", "R", "B", "sequence_lens"))
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("X", 1, [5, 3, 4]))
    onnx.save(model, "model.onnx")
    assert ("lengths" in convert("model.onnx", "out", fails=2 in lengths)) == (2 in lengths)


@pytest.mark.parametrize("upper", ["lengths", "others", ""])
def test_a_stack_has_one_set_of_lengths(upper):
    model, _ = stack([0, 2, 1, 3])
    model.graph.input.extend(value_info(name, np.int32) for name in ("lengths", "others"))
    model.graph.node[0].input[4], model.graph.node[-1].input[4] = "lengths", upper
    onnx.save(model, "model.onnx")
    convert("model.onnx", "out", fails=upper != "lengths")


@pytest.mark.parametrize("training", [False, True])
def test_dropout_in_a_stack_must_be_off(training):
    model, _ = stack([0, 2, 1, 3])
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(training), "training"))
    model.graph.node.insert(4, helper.make_node("Dropout", ["X.b", "", "training"], ["dropped"]))
    model.graph.node[-1].input[0] = "dropped"
    onnx.save(model, "model.onnx")
    convert("model.onnx", "out", fails=training)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_reshape_to_sizes_that_are_not_fixed(order):
    model, _ = stack([0, 2, 1, 3], x_shape=["T", "N", 4])
    nodes = [
        helper.make_node("Shape", ["X.a"], ["sizes"]),
        helper.make_node("Constant", [], ["order"], value_ints=order),
        helper.make_node("Gather", ["sizes", "order"], ["both"]),
        helper.make_node("Constant", [], ["width"], value_ints=[12]),
        helper.make_node("Concat", ["both", "width"], ["shape"], axis=0),
    ]
    del model.graph.node[2]
    for node in reversed(nodes):
        model.graph.node.insert(0, node)
    onnx.save(model, "model.onnx")
    convert("model.onnx", "out", fails=order != [0, 1])


@pytest.mark.parametrize("op", ["ConstantOfShape", "Expand", "Tile"])
def test_a_small_file_takes_little_memory(op):
    node, values = random_node("RNN", [*STATELESS, "B"])
    del values["R"]
    values |= {"one": np.ones((1, 1, 1), np.float32), "shape": np.array([1, 6000, 6000])}
    maker = helper.make_node(op, ["shape"] if op == "ConstantOfShape" else ["one", "shape"], ["R"])
    onnx.save(model_of([maker, node], values, ("W", "one", "shape"))[0], "model.onnx")
    tracemalloc.start()
    printed, peak = convert("model.onnx"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "far more values than the file stores" in printed and peak < 50e6


def test_a_ninth_byte_that_is_a_brace():
    node, values = random_node("GRU", STATELESS)
    model, feed = model_of([node], values)
    model.producer_name = "name{"
    onnx.save(model, "model.onnx")
    assert Path("model.onnx").read_bytes()[8:9] == b"{"
    convert("model.onnx", "out")
    assert_out_computes(model, feed, feed["X"])


def test_cut_files():
    model, _ = stack([0, 2, 1, 3])
    whole = model.SerializeToString()
    for size in [*range(12), len(whole) // 2, *range(len(whole) - 12, len(whole))]:
        Path("cut").write_bytes(whole[:size])
        assert "cut is cut off" in convert("cut", fails=True)
    onnx.save(model, "model.onnx", save_as_external_data=True, size_threshold=0, location="data")
    Path("data").write_bytes(Path("data").read_bytes()[:-4])
    assert "data of model.onnx is missing or cut off" in convert("model.onnx", fails=True)
