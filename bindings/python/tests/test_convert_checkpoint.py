"""rnnkit convert on PyTorch checkpoints and safetensors files."""

import argparse
import collections
import enum
import functools
import json
import os
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from convert_command import assert_out_is, convert
from torch import nn

import rnnkit


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_safetensors(tensors, path):
    header, data = {}, b""
    for name, tensor in tensors.items():
        dtype = {torch.float32: "F32", torch.int64: "I64", torch.bool: "BOOL"}[tensor.dtype]
        span = [len(data), len(data := data + tensor.numpy().tobytes())]
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


save_old = functools.partial(torch.save, _use_new_zipfile_serialization=False)
in_both_pickles = pytest.mark.parametrize("save", [torch.save, save_old])
in_each_format = pytest.mark.parametrize("save", [torch.save, save_old, save_safetensors])


def test_a_checkpoint():
    lstm = nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3).bfloat16()
    rnn = nn.RNN(4, 6, nonlinearity="relu")
    model = nn.ModuleDict({"encoder": lstm, "head": nn.Linear(3, 3), "rnn": rnn})
    saved = {"model": model.state_dict(), "epoch": 3, "args": argparse.Namespace(rate=0.1)}
    torch.save(saved, "model.ckpt")
    assert "choose it with --layer" in convert("model.ckpt", "out", "--cell=rnn_relu", fails=True)
    assert "say with --cell" in convert("model.ckpt", "out", "--layer=1", fails=True)
    for layer, module in (("model.encoder", lstm.float()), ("1", rnn)):
        convert("model.ckpt", "out", "--layer", layer, "--cell", "rnn_relu", "--force")
        assert_out_is(module)


class Code:
    def __reduce__(self):
        return os.mkdir, ("has run",)


class History(list):
    class Entry:
        pass


class Settings(dict):
    pass


class Role(enum.Enum):
    ACTOR = 0
    CRITIC = 1


@in_both_pickles
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_among_objects_whose_code_does_not_run(save, protocol):
    gru, cycle = nn.GRU(4, 6), []
    cycle.append(cycle)
    others = [
        *(Code(), cycle, History([History.Entry()]), collections.deque([1, 2], maxlen=5)),
        *({1, Role.ACTOR}, frozenset("a"), range(3), b"a", bytearray(2), 1j, Path("a"), Role),
        *(collections.defaultdict(list, a=[1]), collections.Counter("ab"), argparse.Namespace(a=1)),
        *(np.float64(0.3), np.random.get_state(), np.random.default_rng(), np.dtype("f4")),
        *(torch.float32, torch.device("cpu"), torch.Size([2]), torch.eye(2).to_sparse()),
        *(torch.ones(3, dtype=t) for t in (torch.int16, torch.cdouble, torch.uint16, torch.bool)),
        *(nn.LSTM(2, 2), torch.optim.Adam(gru.parameters()), torch.ones(2, device="meta")),
    ]
    saved = Settings(others=others, model=Settings(gru.state_dict()))
    save(saved, "model.pt", pickle_protocol=protocol)
    convert("model.pt", "out")
    assert_out_is(gru)
    assert not Path("has run").exists()


def test_keys_that_are_objects():
    modules = {role: nn.GRU(4, 6) for role in Role}
    torch.save({role: gru.state_dict() for role, gru in modules.items()}, "model.pt")
    convert("model.pt", "out", "--layer", "0")
    assert_out_is(modules[Role.ACTOR])


@in_both_pickles
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_weights_that_are_parameters_and_views(save, dtype):
    gru = nn.GRU(4, 6).to(dtype)
    tensors = dict(gru.named_parameters())
    tensors["weight_ih_l0"] = gru.weight_ih_l0.detach().T.contiguous().T
    tensors["weight_ih_l0"].note = tensors["weight_hh_l0"].note = "An attribute changes the pickle."
    tensors["bias_ih_l0"], tensors["bias_hh_l0"] = torch.stack(
        [gru.bias_ih_l0, gru.bias_hh_l0], 1
    ).T
    save(tensors, "model.pt")
    convert("model.pt", "out")
    assert_out_is(gru.float())


def test_a_checkpoint_without_checksums():
    gru = nn.GRU(4, 6)
    with torch.utils.serialization.config.patch({"save.compute_crc32": False}):
        torch.save(gru.state_dict(), "model.pt")
    convert("model.pt", "out")
    assert_out_is(gru)


@in_each_format
@pytest.mark.parametrize("prefix", ["", "rnn."])
@pytest.mark.parametrize("extra", ["norm.weight", "h0", "weight_peephole", "bias_hh_l0_2", "mask"])
def test_a_foreign_cells_tensors(save, prefix, extra):
    lstm = nn.LSTM(4, 6)
    tensor = torch.ones(6, dtype=torch.bool if extra == "mask" else torch.float32)
    save(lstm.state_dict(prefix=prefix) | {prefix + extra: tensor}, "model")
    error = convert("model", "out", fails=True).splitlines()[-1]
    assert f"({extra})" in error and "--only-weights" in error
    assert f"({extra})" in convert("model", "out", "--only-weights").splitlines()[-1]
    assert_out_is(lstm)


@in_each_format
def test_other_modules_and_counters_are_not_the_cells(save):
    model = nn.ModuleDict({"rnn": nn.GRU(4, 6), "rnn_norm": nn.LayerNorm(6)})
    save(model.state_dict() | {"rnn.steps": torch.tensor(3)}, "model")
    convert("model", "out")
    assert_out_is(model.rnn)


@in_each_format
def test_weight_norm_is_not_taken_for_an_extra_tensor(save):
    save(nn.utils.parametrizations.weight_norm(nn.GRU(4, 6), "weight_hh_l0").state_dict(), "model")
    assert "remove weight norm" in convert("model", "out", "--only-weights", fails=True)


@in_each_format
def test_cut_files(save):
    save(nn.GRU(1, 1).state_dict(), "model")
    whole = Path("model").read_bytes()
    for size in [*range(0, len(whole), 29), *range(len(whole) - 24, len(whole))]:
        Path("model").write_bytes(whole[:size])
        assert "model is cut off" in convert("model", fails=True)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (torch.ones(1).expand(18, 6), "more values than the file stores"),
        (torch.ones(18, 6, device="meta"), "meta device"),
        (torch.ones(18, 6, dtype=torch.int8), "no plain float values"),
    ],
)
def test_weights_whose_values_are_not_stored(weight, message):
    torch.save(nn.GRU(4, 6).state_dict() | {"weight_hh_l0": weight}, "model")
    assert message in convert("model", "out", fails=True)


def test_whole_modules_are_refused():
    torch.save(nn.GRU(4, 6), "new")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        save_old(nn.GRU(4, 6), "old")
    for name in "new", "old":
        assert "state_dict()" in convert(name, "out", fails=True)


def test_a_model_file():
    config = rnnkit.Config("lstm", 4, 6, peephole=True)
    params = rnnkit.init_params(config)
    rnnkit.save_model("model", config, params, tensors={"head": np.ones(3)})
    convert("model", "out")
    found = rnnkit.load_model("out")
    assert found[0] == config and np.array_equal(found[1], params)
