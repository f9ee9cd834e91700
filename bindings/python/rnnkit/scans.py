"""The selective scan, the matrix state and the causal convolution, on NumPy arrays.

docs/scans.md has their equations and shapes. Each returns y and the final state, in the type of its
first input, and with training=True also a Reserve for backward. Each takes the `lengths`, `resets`,
`mask`, `batch_first` and `threads` of rnnkit.forward.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native, _scan_shapes, _threads
from ._arrays import Array

__all__ = ["Reserve", "backward", "causal_conv", "matrix_state", "selective_scan"]


@dataclass(frozen=True, eq=False)
class Reserve:
    """What backward needs. It refers to the inputs, so change none of them before backward."""

    _call: _scan_shapes.Call
    _rows: tuple[Any, ...]
    _inputs: dict[str, Array | None]
    _y_shape: tuple[int, ...]
    _dtype: np.dtype[Any]
    _buffer: Array


def _readable(name: str, given: Any, dtype: Any, shape: tuple[int, ...] | None = None) -> Any:
    if given is None:
        return None
    array = _arrays.converted(name, given, dtype, np.shape(given) if shape is None else shape)
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return array if _scan_shapes.is_readable(strides) else np.ascontiguousarray(array)


def _view(array: Array | None) -> "_native.ScanView":
    return None if array is None else (array, [n // array.itemsize for n in array.strides])


def _run(
    kernel: str,
    given: list[Any],
    options: tuple[Any, ...],
    /,
    *,
    lengths: ArrayLike | None = None,
    resets: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    batch_first: bool = False,
    training: bool = False,
    threads: int | None = None,
    **others: Any,
) -> tuple[Any, ...]:
    for name in others:
        raise TypeError(f"{kernel}() got an unexpected keyword argument {name!r}")
    names = list(_scan_shapes.INPUTS[kernel])
    dtype = _arrays.scalar_type(names[0], np.asarray(given[0]).dtype)
    inputs = [_readable(name, array, dtype) for name, array in zip(names, given)]
    shapes = tuple(None if array is None else array.shape for array in inputs)
    call = _scan_shapes.call_for(kernel, shapes, options, dtype == np.float64, bool(batch_first))
    y = np.empty(inputs[_scan_shapes.VALUES[kernel]].shape, dtype)
    state = np.empty(call.state_shape, dtype)
    rows = _arrays.row_arrays(lengths, resets, mask, y.shape[:2], state.shape[0])
    buffer = np.empty(call.native.reserve_bytes(), np.uint8) if training else None
    views = [_view(array) for array in inputs]
    call.native.forward(rows, views, _view(y), _view(state), buffer, _threads.at_most(threads))
    if buffer is None:
        return y, state
    return y, state, Reserve(call, rows, dict(zip(names, inputs)), y.shape, dtype, buffer)


def selective_scan(
    x: ArrayLike,
    dt: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike,
    d: ArrayLike | None = None,
    z: ArrayLike | None = None,
    dt_bias: ArrayLike | None = None,
    state: ArrayLike | None = None,
    *,
    softplus: bool = False,
    **batch: Any,
) -> tuple[Any, ...]:
    """Mamba's recurrence. x is [T, N, D], a is [D, S], and b and c are [T, N, G, S]."""
    return _run(
        "selective_scan", [x, dt, a, b, c, d, z, dt_bias, state], (bool(softplus),), **batch
    )


def matrix_state(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    log_decay: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    state: ArrayLike | None = None,
    *,
    delta_rule: bool = False,
    scale: float = 1.0,
    unit_norm: bool = False,
    eps: float = 1e-6,
    **batch: Any,
) -> tuple[Any, ...]:
    """q and k are [T, N, G, K], v is [T, N, H, V], and log_decay is [T, N, H] or [T, N, H, K]."""
    options = bool(delta_rule), float(scale), bool(unit_norm), float(eps)
    return _run("matrix_state", [q, k, v, log_decay, beta, a, b, state], options, **batch)


def causal_conv(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    state: ArrayLike | None = None,
    *,
    silu: bool = False,
    **batch: Any,
) -> tuple[Any, ...]:
    """x is [T, N, D], weight is [D, W], and the state is [N, D, W - 1]."""
    return _run("causal_conv", [x, weight, bias, state], (bool(silu),), **batch)


def backward(
    reserve: Reserve,
    dy: ArrayLike | None = None,
    dstate: ArrayLike | None = None,
    *,
    threads: int | None = None,
) -> dict[str, Array]:
    """The gradient of each input that was given, by its name."""
    call, inputs, dtype = reserve._call, reserve._inputs, reserve._dtype
    of_y = _readable("dy", dy, dtype, reserve._y_shape)
    of_state = _readable("dstate", dstate, dtype, call.state_shape)
    grads = {name: np.empty(x.shape, dtype) for name, x in inputs.items() if x is not None}
    call.native.backward(
        reserve._rows,
        [_view(array) for array in inputs.values()],
        _view(of_y),
        _view(of_state),
        [_view(grads.get(name)) for name in inputs],
        reserve._buffer,
        _threads.at_most(threads),
    )
    return grads
