"""Files that 1.0's rnnkit_torch saved still open. They are never written again."""

import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import rnnkit.torch

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def saved(monkeypatch):
    """The pickled model, opened as the changelog says, with an input and torch.nn's outputs."""
    monkeypatch.setitem(sys.modules, "rnnkit_torch", rnnkit.torch)
    return torch.load(STORED / "rnnkit_torch_modules.pt", weights_only=False)


def assert_gives_the_saved_outputs(model, saved):
    assert list(model) == ["lstm", "gru", "rnn"]
    for name, module in model.items():
        assert type(module) is getattr(rnnkit.torch, name.upper())
        torch.testing.assert_close(module(saved["x"])[0], saved["y"][name])


def test_pickled_modules(saved):
    assert_gives_the_saved_outputs(saved["model"], saved)
    lstm = saved["model"]["lstm"]
    assert (lstm.checkpoint_interval, lstm.dropout, lstm.precision) == (2, 0.25, "full")
    lstm.train()(saved["x"])[0].sum().backward()
    assert all(weight.grad.any() for weight in lstm.parameters())


def test_saving_again_needs_no_migration(saved, tmp_path, monkeypatch):
    torch.save(saved["model"], tmp_path / "model.pt")
    monkeypatch.delitem(sys.modules, "rnnkit_torch")
    assert_gives_the_saved_outputs(torch.load(tmp_path / "model.pt", weights_only=False), saved)


def test_state_dict(saved):
    model = nn.ModuleDict()
    model["lstm"] = rnnkit.torch.LSTM(3, 4, 2, batch_first=True, bidirectional=True, proj_size=2)
    model["gru"] = rnnkit.torch.GRU(3, 4, bias=False)
    model["rnn"] = rnnkit.torch.RNN(3, 4, nonlinearity="relu")
    model.load_state_dict(torch.load(STORED / "rnnkit_torch_state_dict.pt"))
    assert_gives_the_saved_outputs(model, saved)
