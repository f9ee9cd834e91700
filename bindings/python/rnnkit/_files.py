"""Model files, which the C++ library reads and writes too."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike, fspath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _native
from ._arrays import Array
from ._config import Config


@contextmanager
def _naming(path: str | PathLike[str]) -> Iterator[None]:
    """The library's messages leave out the path."""
    try:
        yield
    except OSError as error:
        if error.errno:
            raise OSError(error.errno, error.strerror, fspath(path)) from None
        raise OSError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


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
    with _naming(path):
        save(path, config._model, flat, prefix, others)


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
    with _naming(path):
        fields, flat = load(path, prefix, cell or "", bool(ignore_extra_tensors))
    return Config(**fields), flat
