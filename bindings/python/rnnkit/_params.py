"""The flat array of parameters, whose layout is that of the C++ library."""

import numpy as np
from numpy.typing import DTypeLike

from ._arrays import Array, scalar_type
from ._config import Config


def init_params(config: Config, seed: int = 0, dtype: DTypeLike = np.float32) -> Array:
    """Parameters to start training from, in PyTorch's distribution."""
    flat = np.empty(config.param_count, scalar_type("dtype", dtype))
    config._model.init_params(flat, flat.dtype == np.float64, int(seed) % 2**64)
    return flat


def named_params(config: Config, params: Array) -> dict[str, Array]:
    """Views of a flat array, or of its gradient, under names such as "w_ih_l0_reverse"."""
    if params.shape != (config.param_count,):
        raise ValueError(f"params has the shape {params.shape}, but needs {(config.param_count,)}")
    views = {}
    for name, layer, direction, offset, rows, columns in config._model.tensors():
        values = params[offset : offset + rows * columns]
        # A matrix of one column is told from a vector by the usual prefix.
        is_matrix = columns > 1 or name.startswith("w_")
        suffix = f"_l{layer}" + ("_reverse" if direction else "")
        views[name + suffix] = values.reshape(rows, columns) if is_matrix else values
    return views
