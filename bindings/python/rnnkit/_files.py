"""Model files, which the C++ library reads and writes too."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _native
from ._arrays import Array
from ._config import Config


def save_model(
    path: str | PathLike[str],
    config: Config,
    params: ArrayLike,
    *,
    prefix: str = "",
    tensors: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Writes a safetensors file, which replaces any at `path` only once it is complete.

    `prefix` starts the names of the parameters. `tensors` are others to store beside them.
    """
    flat = _arrays.flat_params(config, params)
    others: dict[str, Any] = {}
    for name, tensor in (tensors or {}).items():
        values = _arrays.dense(name, tensor, flat.dtype, np.shape(tensor))
        others[name] = values, values.size, np.shape(tensor)
    save = _native.save_double if flat.dtype == np.float64 else _native.save_float
    try:
        save(path, config._model, flat, prefix, others)
    except (OSError, ValueError) as error:
        raise type(error)(f"{path}: {error}") from None


def load_model(
    path: str | PathLike[str],
    *,
    prefix: str = "",
    cell: str | None = None,
    ignore_extra_tensors: bool = False,
    dtype: DTypeLike = np.float32,
) -> tuple[Config, Array]:
    """Reads a file from save_model, or a PyTorch state dict in safetensors.

    `prefix` chooses among several recurrent modules. A vanilla RNN from PyTorch needs `cell`, since
    its state dict does not say whether it is "rnn_tanh" or "rnn_relu". A module with float tensors
    that its cell has no place for is refused, unless `ignore_extra_tensors` is set.
    """
    is_double = _arrays.scalar_type("dtype", dtype) == np.float64
    load = _native.load_double if is_double else _native.load_float
    try:
        fields, flat = load(path, prefix, cell or "", bool(ignore_extra_tensors))
    except (OSError, ValueError) as error:
        raise type(error)(f"{path}: {error}") from None
    return Config(**fields), flat
