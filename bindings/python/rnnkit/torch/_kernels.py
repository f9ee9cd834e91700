"""The kernels on plain CPU tensors and on PyTorch's own threads, without autograd.

A call's `inputs` are x, each first state or None, the weights, and any side inputs. Its outputs are y
and each last state.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._config import Config
from ._batch import Batch, check_range

_TIME_MAJOR, _PACKED = 0, 2  # rnnkit::Layout
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def _torch_threads() -> _native.Threads:
    # Elsewhere a lookup in the extension module also searches the libraries that it links to.
    windows = Path(torch.__file__).with_name("lib") / "torch_cpu.dll"
    library = ctypes.CDLL(str(windows if os.name == "nt" else torch._C.__file__))
    functions = library.torch_parallel_for, library.torch_get_num_threads
    return _native.torch_threads(*(ctypes.cast(f, ctypes.c_void_p).value or 0 for f in functions))


THREADS = _torch_threads()


def is_plain(tensor: Tensor) -> bool:
    """Whether it is an ordinary CPU tensor."""
    return type(tensor) in _PLAIN_TYPES and tensor.is_cpu and tensor.layout is torch.strided


def can_read(tensors: Sequence[Tensor | None], dtype: torch.dtype) -> bool:
    """Whether all are ordinary CPU tensors of a type that the kernels have."""
    for tensor in tensors:
        if tensor is not None and not (
            type(tensor) in _PLAIN_TYPES and tensor.dtype is dtype and tensor.is_cpu
        ):
            return False
    return dtype is torch.float32 or dtype is torch.float64


def is_transformed() -> bool:
    """Whether torch.func or forward-mode differentiation must see each operation."""
    return (
        torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0
    )


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def is_exporting() -> bool:
    """Whether torch.export is tracing. It is evaluated outside the trace, because PyTorch 2.10's
    tracer takes torch.compiler.is_exporting() for True under torch.compile too."""
    return torch.compiler.is_exporting()


def is_eager() -> bool:
    """Whether nothing records or rewrites the operations."""
    return not (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or is_transformed()
        or torch._C._len_torch_dispatch_stack()
    )


def is_autocast(weights: torch.dtype) -> bool:
    """Then the kernels still run in float32, on inputs that are widened."""
    return weights is torch.float32 and torch.is_autocast_enabled("cpu")


def widened(tensor: Any) -> Any:
    is_half = tensor is not None and tensor.dtype in (torch.bfloat16, torch.float16)
    return tensor.float() if is_half else tensor


class PackedWeights:
    """Keeps weights packed for as long as their values stay the same.

    It hashes them on each call. That is cheaper than packing, and a tensor's version counter would
    miss a write through .data or NumPy.
    """

    def __init__(self) -> None:
        self._last: tuple[Any, _native.Prepacked] | None = None

    def get(self, config: Config, addresses: list[Any], is_double: bool) -> _native.Prepacked:
        key = config, is_double, config._model.hash(addresses, is_double, THREADS)
        last = self._last
        if last is None or last[0] != key:
            last = self._last = key, _native.prepack(config._model, addresses, is_double)
        return last[1]


def _dense(tensor: Tensor, copies: list[Tensor]) -> int:
    """Its address, or that of a copy which `copies` keeps alive."""
    if not tensor.is_contiguous() or tensor.is_neg():
        copies.append(tensor := tensor.resolve_neg().contiguous())
    return tensor.data_ptr()


def _strided(tensor: Tensor | None, copies: list[Tensor]) -> _native.Array:
    if tensor is None:
        return None
    strides = tensor.stride()
    if len(strides) == 3 and strides[2] == 1 and not tensor.is_neg():
        return tensor.data_ptr(), strides[0], strides[1]
    return _dense(tensor, copies)


def _new_call(config: Config, batch: Batch, dtype: torch.dtype, is_training: bool) -> _native.Call:
    layout = _PACKED if batch.is_packed else _TIME_MAJOR
    call = _native.Call(config._model, dtype is torch.float64, batch.steps, batch.sequences, layout)
    lengths, resets = batch.lengths, batch.resets
    if lengths is not None or resets is not None:
        copies: list[Tensor] = []
        if lengths is not None and not batch.is_packed:
            check_range(lengths, batch.steps)
            lengths = lengths.to("cpu", torch.int32)
        call.set_rows(
            None if lengths is None else _dense(lengths, copies),
            None if resets is None else _dense(resets := resets.to("cpu", torch.bool), copies),
            None,
            batch.steps * batch.sequences,
        )
    if is_training:
        call.set_training(batch.dropout, batch.seed, batch.checkpoint_interval)
    return call


def _take_weights(
    call: _native.Call, config: Config, tensors: Sequence[Tensor], copies: list[Tensor]
) -> list[Any]:
    """From the weights and the side inputs. It gives the call the latter."""
    addresses = [_dense(tensor, copies) for tensor in tensors]
    count = len(tensors) - len(config._side_inputs)
    for index in range(count, len(tensors)):
        call.add_side_input(addresses[index], tensors[index].numel())
    return addresses[:count]


def forward(
    config: Config,
    batch: Batch,
    inputs: Sequence[Any],
    saves_reserve: bool,
    packed: PackedWeights | None = None,
) -> tuple[list[Tensor], Tensor | None]:
    """Returns the outputs, and the reserve if it is asked for or dropout needs one."""
    x, first_weight = inputs[0], 1 + len(config.state_widths)
    is_training = saves_reserve or batch.dropout > 0
    call = _new_call(config, batch, x.dtype, is_training)
    copies: list[Tensor] = []
    weights: Any = _take_weights(call, config, inputs[first_weight:], copies)
    # In full precision the library multiplies a few rows by the weights where they lie.
    is_short = batch.steps <= 4 and batch.steps * batch.sequences <= 16
    if packed and not is_training and not (is_short and config.precision == "full"):
        weights = packed.get(config, weights, x.dtype is torch.float64)
    reserve_bytes = call.reserve_bytes() if is_training else 0
    reserve = x.new_empty(reserve_bytes, dtype=torch.uint8) if is_training else None
    rows = (x.shape[0],) if batch.is_packed else (batch.steps, batch.sequences)
    outputs = [x.new_empty(*rows, config.output_width)]
    for width in config.state_widths:
        outputs.append(x.new_empty(config._layer_directions, batch.sequences, width))
    call.forward(
        weights,
        _strided(x, copies),
        [_strided(state, copies) for state in inputs[1:first_weight]],
        outputs[0].data_ptr(),
        [state.data_ptr() for state in outputs[1:]],
        None if reserve is None else reserve.data_ptr(),
        reserve_bytes,
        THREADS,
    )
    return outputs, reserve


def backward(
    config: Config,
    batch: Batch,
    inputs: Sequence[Any],
    reserve: Tensor | None,
    output_grads: Sequence[Tensor | None],
    needed: Sequence[bool],
) -> list[Tensor | None]:
    """The gradient of each input that is needed. Without a reserve, it runs forward again."""
    if reserve is None:
        reserve = forward(config, batch, inputs, saves_reserve=True)[1]
    assert reserve is not None
    x, first_weight = inputs[0], 1 + len(config.state_widths)
    grads = [x.new_empty(*tensor.shape) if need else None for tensor, need in zip(inputs, needed)]
    addresses: list[Any] = [None if grad is None else grad.data_ptr() for grad in grads]
    copies: list[Tensor] = []
    call = _new_call(config, batch, x.dtype, is_training=True)
    weights = _take_weights(call, config, inputs[first_weight:], copies)
    first_side = first_weight + len(weights)
    call.backward(
        weights,
        _strided(x, copies),
        _strided(output_grads[0], copies),
        [_strided(grad, copies) for grad in output_grads[1:]],
        addresses[0],
        addresses[1:first_weight],
        addresses[first_weight:first_side],
        [(addresses[i], inputs[i].numel()) for i in range(first_side, len(inputs))],
        reserve.data_ptr(),
        reserve.numel(),
        THREADS,
    )
    return grads


def dropout_masks(config: Config, batch: Batch, like: Tensor) -> list[Tensor]:
    """What forward multiplies the output of each lower layer by, as [T, N, width]."""
    call = _new_call(config, batch._replace(is_packed=False), like.dtype, is_training=True)
    shape = (batch.steps, batch.sequences, config.output_width)
    masks = [like.new_empty(shape) for _ in range(config.num_layers - 1)]
    for layer, mask in enumerate(masks):
        call.dropout_mask(layer, mask.data_ptr(), mask.numel())
    return masks
