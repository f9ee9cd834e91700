"""Runs rnnkit convert in this process, in the current folder."""

import contextlib
import io
import os
import sys
from unittest import mock

import torch
from numpy.testing import assert_allclose

import rnnkit
from rnnkit.__main__ import main


def convert(*arguments, fails=False):
    """Returns what it has printed. A failure must make no file."""
    before, printed = set(os.listdir()), io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        with mock.patch.object(sys, "argv", ["rnnkit", "convert", *arguments]):
            assert main() == fails, printed.getvalue()
    assert not fails or set(os.listdir()) == before
    return printed.getvalue()


def assert_out_is(*modules):
    """The file "out" must compute what those modules do in turn."""
    x = expected = torch.randn(5, 3, modules[0].input_size)
    for module in modules:
        expected = module(expected)[0].detach()
    assert_allclose(rnnkit.forward(*rnnkit.load_model("out"), x)[0], expected, atol=1e-5)
