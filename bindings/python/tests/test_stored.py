"""Files that 1.0's rnnkit_torch and 1.1's rnnkit.torch saved still open, and give the outputs
that are stored with them. They are never written again.
"""

import json
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import rnnkit.torch

STORED = Path(__file__).with_name("stored")
CLASSES = {"lstm": "LSTM", "gru": "GRU", "rnn": "RNN", "cell": "Recurrent"}


@pytest.fixture(params=["rnnkit_torch", "torch_1_1"])
def release(request, monkeypatch):
    if request.param == "rnnkit_torch":  # As the changelog says.
        monkeypatch.setitem(sys.modules, "rnnkit_torch", rnnkit.torch)
    return request.param


@pytest.fixture
def saved(release):
    """The pickled model, with an input and its outputs."""
    return torch.load(STORED / f"{release}_modules.pt", weights_only=False)


def assert_gives_the_saved_outputs(model, saved):
    assert list(model) == list(saved["y"])
    for name, module in model.items():
        assert type(module) is getattr(rnnkit.torch, CLASSES[name])
        torch.testing.assert_close(module(saved["x"])[0], saved["y"][name])


def test_pickled_modules(saved, release):
    model = saved["model"]
    assert_gives_the_saved_outputs(model, saved)
    lstm = model["lstm"]
    assert (lstm.checkpoint_interval, lstm.dropout, lstm.precision) == (2, 0.25, "full")
    assert release != "torch_1_1" or model["gru"].precision == "int16"
    sum(module.train()(saved["x"])[0].sum() for module in model.values()).backward()
    assert all(weight.grad.any() for weight in model.parameters())


def test_saving_again_needs_no_migration(saved, tmp_path, monkeypatch):
    torch.save(saved["model"], tmp_path / "model.pt")
    monkeypatch.delitem(sys.modules, "rnnkit_torch", raising=False)
    assert_gives_the_saved_outputs(torch.load(tmp_path / "model.pt", weights_only=False), saved)


def test_state_dict(saved, release):
    model = nn.ModuleDict()
    model["lstm"] = rnnkit.torch.LSTM(3, 4, 2, batch_first=True, bidirectional=True, proj_size=2)
    model["gru"] = rnnkit.torch.GRU(3, 4, bias=False)
    model["rnn"] = rnnkit.torch.RNN(3, 4, nonlinearity="relu")
    if release == "torch_1_1":
        model["cell"] = rnnkit.torch.Recurrent(nn.GRUCell(3, 4))
    model.load_state_dict(torch.load(STORED / f"{release}_state_dict.pt"))
    assert_gives_the_saved_outputs(model, saved)


def test_exported_program():
    """PyTorch 2.10 exported the LSTM, with lengths, resets, and a dynamic T and N."""
    extra = {"y.json": ""}
    program = torch.export.load(STORED / "torch_1_1_program.pt2", extra_files=extra)
    assert torch.ops.rnnkit.layers.default in [node.target for node in program.graph.nodes]
    (x,), rows = program.example_inputs
    y = torch.tensor(json.loads(extra["y.json"]))
    torch.testing.assert_close(program.module()(x, **rows)[0], y)
    fewer = {name: values[:3] for name, values in rows.items()}
    torch.testing.assert_close(program.module()(x[:3], **fewer)[0], y[:3])
