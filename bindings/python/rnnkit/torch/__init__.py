"""PyTorch modules on rnnkit's kernels, for PyTorch 2.10 and later.

LSTM, GRU and RNN are drop-in subclasses of torch.nn's. convert swaps them into a model, and
revert out of it. Recurrent runs a cell of your own over whole sequences. scans has the functions
of Mamba, the delta rule and their kin.
"""

import torch

if torch.torch_version.TorchVersion(torch.__version__) < "2.10.0a0":
    raise ImportError(f"rnnkit.torch needs PyTorch 2.10 or later, not {torch.__version__}")

from . import scans
from ._conversion import convert, revert
from ._modules import GRU, LSTM, RNN
from ._recurrent import Recurrent

__all__ = ["GRU", "LSTM", "RNN", "Recurrent", "convert", "revert", "scans"]

# Pickles name a class by its module, so that must be the public one.
for _class in (GRU, LSTM, RNN, Recurrent):
    _class.__module__ = __name__
