"""The options of rnnkit convert, and what it does to the files that it is given."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from convert_command import assert_out_is, convert
from torch import nn

import rnnkit


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_file_is_replaced_only_with_force():
    gru = nn.GRU(4, 6)
    torch.save(gru.state_dict(), "model")
    Path("out").write_text("precious")
    os.symlink("out", "link")
    os.symlink("absent", "dangling")
    for name in "out", "link", "dangling":
        assert f"{name} exists: give --force" in convert("model", name, fails=True)
    convert("model", "out", "--force", "--layer=1", fails=True)
    assert Path("out").read_text() == "precious"
    convert("model", "out", "--force")
    assert_out_is(gru)


def test_the_model_is_never_replaced():
    torch.save(nn.GRU(4, 6).state_dict(), "model")
    os.symlink("model", "soft")
    os.link("model", "hard")
    for paths in ("model", "./model"), ("model", "soft"), ("soft", "model"), ("model", "hard"):
        assert "is the model itself" in convert(*paths, "--force", fails=True)


def test_names_that_are_numbers():
    model = nn.Sequential(nn.Linear(4, 4), nn.GRU(4, 6), nn.GRU(6, 6))
    torch.save(model.state_dict(), "model")
    assert convert("model").startswith("@0  1  gru")
    assert "'0' names no layer" in convert("model", "out", "--layer=0", fails=True)
    for word, index in ("1", 1), ("2", 2), ("@0", 1), ("@1", 2):
        convert("model", "out", "--force", "--layer", word)
        assert_out_is(model[index])


def test_files_that_cannot_be_read_name_the_cause():
    torch.save(nn.Linear(4, 6).state_dict(), "linear")
    assert "linear has no LSTM, GRU or RNN" in convert("linear", "out", fails=True)
    Path("pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "pointer is a Git LFS pointer" in convert("pointer", "out", fails=True)
    assert "No such file" in convert("absent", "out", fails=True)


def test_it_is_a_command():
    command = [sys.executable, "-m", "rnnkit", "--version"]
    assert subprocess.check_output(command, text=True).strip() == rnnkit.__version__
