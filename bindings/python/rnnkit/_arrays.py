"""Checks of the caller's arrays. One that is laid out suitably is never copied."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._config import Config

Array: TypeAlias = NDArray[Any]
# One array for a cell with one state, and otherwise a tuple of them.
State: TypeAlias = Array | tuple[Array, ...]
StateLike: TypeAlias = ArrayLike | Sequence[ArrayLike | None] | None
SideInputs: TypeAlias = Mapping[str, ArrayLike] | None


def scalar_type(name: str, dtype: DTypeLike) -> np.dtype[Any]:
    native = np.dtype(dtype).newbyteorder("=")
    if native not in (np.float32, np.float64):
        raise TypeError(f"{name} is {native}, not float32 or float64")
    return native


def converted(name: str, given: ArrayLike, dtype: DTypeLike, shape: tuple[int, ...]) -> Array:
    array = np.asarray(given)
    if array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, but needs {shape}")
    if array.dtype != dtype and array.size and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"{name} is {array.dtype}, which cannot be {np.dtype(dtype)}")
    return array.astype(dtype, copy=not array.flags.aligned)


def dense(name: str, given: ArrayLike, dtype: DTypeLike, shape: tuple[int, ...]) -> Array:
    return np.ascontiguousarray(converted(name, given, dtype, shape))


def strided(
    name: str, given: ArrayLike, dtype: DTypeLike, shape: tuple[int, ...]
) -> tuple[Array, int, int]:
    """An array of three axes, with contiguous features, and its other two strides."""
    array = converted(name, given, dtype, shape)
    if array.strides[2] != array.itemsize:
        array = np.ascontiguousarray(array)
    return array, array.strides[0] // array.itemsize, array.strides[1] // array.itemsize


def flat_params(config: Config, params: ArrayLike) -> Array:
    """Their type is that of the whole call."""
    array = np.asarray(params)
    return dense("params", array, scalar_type("params", array.dtype), (config.param_count,))


def each_state(name: str, config: Config, state: StateLike) -> list[tuple[str, Any]]:
    """The name and the array, or None, of each of the cell's states."""
    count = len(config.state_widths)
    if state is None:
        return [(name, None)] * count
    if count == 1 and not isinstance(state, tuple):
        return [(name, state)]
    if not isinstance(state, tuple | list) or len(state) != count:
        raise ValueError(f"{name} must be a tuple of {count} arrays, one for each state")
    return [(f"{name}[{index}]", part) for index, part in enumerate(state)]


def state_shapes(config: Config, sequences: int) -> list[tuple[int, int, int]]:
    return [(config._layer_directions, sequences, width) for width in config.state_widths]


def as_state(arrays: list[Array]) -> State:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def side_inputs(
    config: Config, given: SideInputs, dtype: DTypeLike, rows: tuple[int, ...], sequences: int
) -> list[Array]:
    """In the cell's order. `rows` is the shape of x without its features."""
    names = [name for name, _, _ in config._side_inputs]
    if sorted(given or ()) != sorted(names):
        raise ValueError(f"side_inputs has {list(given or ())}, but the cell takes {names}")
    return [
        dense(name, (given or {})[name], dtype, (sequences, width) if is_whole else (*rows, width))
        for name, width, is_whole in config._side_inputs
    ]


def row_arrays(
    lengths: Any, resets: Any, mask: Any, rows: tuple[int, ...], sequences: int
) -> tuple[Any, Any, Any]:
    """As the library takes them. `rows` is the shape of x without its features."""
    if lengths is not None:
        wide = dense("lengths", lengths, np.int64, (sequences,))
        lengths = wide.astype(np.int32)
        if (lengths != wide).any():
            raise ValueError(f"lengths has {wide[lengths != wide][0]}, outside [0, T]")
    resets, mask = (
        None if flags is None else dense(name, np.asarray(flags) != 0, bool, rows)
        for name, flags in (("resets", resets), ("mask", mask))
    )
    return lengths, resets, mask
