"""rnnkit convert. Each result is loaded by the library, and run against its source."""

import argparse
import collections
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose
from onnx import helper
from onnx_graphs import in_branches, model_of, random_node
from torch import nn

import rnnkit
from rnnkit.__main__ import main

STATELESS = ["sequence_lens", "initial_h", "initial_c"]


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def convert(*arguments, fails=False):
        """Returns what it has printed."""
        monkeypatch.setattr(sys, "argv", ["rnnkit", "convert", *arguments])
        assert main() == fails
        assert not fails or not (tmp_path / "out").exists()
        return "".join(capsys.readouterr())

    return convert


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
def test_one_node(op, attributes, convert):
    node, values = random_node(op, STATELESS, **attributes)
    model, feed = model_of([node], values)
    onnx.save(model, "model.onnx", save_as_external_data=True, size_threshold=0, location="data")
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
def test_nodes_that_feed_each_other_become_a_stack(shapes, convert):
    model, feed = stack([0, 2, 1, 3], *shapes)
    assert "num_layers=2" in convert("model.onnx", "out")
    assert_out_computes(model, feed, feed["X.a"])


@pytest.mark.parametrize("order", [[2, 0, 1, 3], [0, 2, 3, 1]])
def test_nodes_with_other_axes_between_them_do_not(order, convert):
    stack(order)
    assert "layer 1 is not fed straight by layer 0" in convert("model.onnx", "out", fails=True)


@pytest.mark.parametrize("shape", [[3, 5, 12], [-1, 1, 12]])
@pytest.mark.parametrize("x_shape", [None, [5, 3, 4], ["T", "N", 4]])
def test_nor_do_nodes_with_a_reshape_that_may_change_t_or_n(shape, x_shape, convert):
    stack([0, 2, 1, 3], shape, x_shape)
    assert "layer 1 is not fed straight by layer 0" in convert("model.onnx", "out", fails=True)


def test_choosing_a_node_of_a_subgraph(convert):
    lstm, first = random_node("LSTM", suffix=".a")
    gru, second = random_node("GRU", STATELESS, suffix=".b")
    values = first | second | {"which": np.array(False)}
    model, feed = model_of([in_branches(lstm, gru)], values, ("W", "R", "B", "P", "initial_h"))
    onnx.save(model, "model.onnx")
    assert len(convert("model.onnx").splitlines()) == 2
    assert "--layer" in convert("model.onnx", "out", fails=True)
    assert "'7' names no layer" in convert("model.onnx", "out", "--layer", "7", fails=True)
    assert "stored state" in convert("model.onnx", "other", "--layer", "lstm.a")
    convert("model.onnx", "out", "--layer", "gru.b")
    assert_out_computes(model, feed, feed["X.b"])


def test_weights_that_are_inputs(convert):
    node, values = random_node("GRU")
    node.name = "a\x1b[2Jb"
    onnx.save(model_of([node], values, ("W",))[0], "model.onnx")
    printed = convert("model.onnx", "out", fails=True)
    assert "its R is not constant" in printed and "\x1b" not in printed


def test_a_checkpoint(convert):
    lstm = nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3).bfloat16()
    rnn = nn.RNN(4, 6, nonlinearity="relu")
    model = nn.ModuleDict({"encoder": lstm, "head": nn.Linear(3, 3), "rnn": rnn})
    saved = {"model": model.state_dict(), "epoch": 3, "args": argparse.Namespace(rate=0.1)}
    torch.save(saved, "model.ckpt")
    assert "choose it with --layer" in convert("model.ckpt", "out", "--cell=rnn_relu", fails=True)
    assert "say with --cell" in convert("model.ckpt", "out", "--layer=1", fails=True)
    x = torch.randn(5, 3, 4)
    for layer, module in (("model.encoder", lstm.float()), ("1", rnn)):
        convert("model.ckpt", "out", "--layer", layer, "--cell", "rnn_relu")
        found, _ = rnnkit.forward(*rnnkit.load_model("out"), x)
        assert_allclose(found, module(x)[0].detach(), atol=1e-6)


class Settings:
    def __reduce__(self):
        return print, ("This has run.",)


def test_a_checkpoint_among_objects_whose_code_does_not_run(convert, tmp_path):
    gru = nn.GRU(4, 6)
    others = [np.float64(0.3), np.random.get_state(), tmp_path, Settings()]
    history = collections.defaultdict(list, loss=[0.5])
    torch.save({"others": others, "history": history, "model": gru.state_dict()}, "model.pt")
    assert "This has run" not in convert("model.pt", "out")
    x = torch.randn(5, 3, 4)
    assert_allclose(rnnkit.forward(*rnnkit.load_model("out"), x)[0], gru(x)[0].detach(), atol=1e-6)


def test_a_safetensors_file(convert):
    config = rnnkit.Config("gru", 4, 6, gru_reset_before=True)
    rnnkit.save_model("model", config, rnnkit.init_params(config), prefix="rnn")
    assert "is the model itself" in convert("model", "./model", fails=True)
    convert("model", "out")
    assert rnnkit.load_model("out")[0] == config


def test_files_that_cannot_be_read_name_the_cause(convert, tmp_path):
    torch.save(nn.GRU(4, 6), "whole")
    torch.save(nn.Linear(4, 6).state_dict(), "linear")
    stack([0, 2, 1, 3])
    cases = {
        "state_dict()": (tmp_path / "whole").read_bytes(),
        "has no LSTM, GRU or RNN": (tmp_path / "linear").read_bytes(),
        "not a checkpoint": (tmp_path / "linear").read_bytes()[:-100],
        "not a whole ONNX file": (tmp_path / "model.onnx").read_bytes()[:-100],
        "not an ONNX file": b"",
        "cut off": b"\xff" * 8 + b"{",
        "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    }
    for message, contents in cases.items():
        (tmp_path / "model").write_bytes(contents)
        assert message in convert("model", "out", fails=True)
    assert "No such file" in convert("absent", "out", fails=True)


def test_it_is_a_command():
    command = [sys.executable, "-m", "rnnkit", "--version"]
    assert subprocess.check_output(command, text=True).strip() == rnnkit.__version__
