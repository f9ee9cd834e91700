"""The three kernels as PyTorch operators, with autograd.

Exported programs hold torch.ops.rnnkit.selective_scan, matrix_state and causal_conv, so their
signatures are for good. Like torch.ops.rnnkit.layers, they pass the reserve as a view of its first
byte.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _scan_shapes
from .. import _kernels
from ._calls import Job, empty_like, empty_y

_OPTIONS = {
    "selective_scan": "bool softplus",
    "matrix_state": "bool delta_rule, float scale, bool unit_norm, float eps",
    "causal_conv": "bool silu",
}


def _define(kernel: str) -> None:
    count = len(_scan_shapes.INPUTS[kernel])

    def job_of(arguments: Sequence[Any]) -> Job:
        """Checks everything, since a graph can be run on other tensors than it was traced with."""
        inputs, (resets, cu_seqlens, *options) = arguments[:count], arguments[count:]
        if not _kernels.can_read(inputs, inputs[0].dtype):
            raise RuntimeError("rnnkit's scans need CPU tensors, all float32 or all float64")
        if cu_seqlens is not None and kernel != "matrix_state":
            raise ValueError(f"{kernel} takes resets, not cu_seqlens")
        return Job(kernel, inputs, resets, cu_seqlens, tuple(options))

    def forward(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
        y, state, reserve = job_of(arguments[:-1]).forward(saves_reserve=arguments[-1])
        return y, state, y.new_zeros(1, dtype=torch.uint8) if reserve is None else reserve[:1]

    def fake_forward(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
        y, cu_seqlens = empty_y(kernel, arguments), arguments[count + 1]
        sequences = y.shape[0] if cu_seqlens is None else cu_seqlens.shape[0] - 1
        shape = _scan_shapes.state_shape(
            kernel, [None if t is None else t.shape for t in arguments[:3]], sequences
        )
        return y, y.new_empty(shape), y.new_empty(1, dtype=torch.uint8)

    def backward(*arguments: Any) -> list[Tensor]:
        *shared, first_byte, dy, dstate, needed = arguments
        job = job_of(shared)
        if not _kernels.can_read([dy, dstate], job.dtype):
            raise RuntimeError("a tensor changed its type or device between forward and backward")
        y = arguments[_scan_shapes.VALUES[kernel]]
        for name, grad, shape in (("dy", dy, y.shape), ("dstate", dstate, job.state_shape())):
            if grad is not None and grad.shape != shape:
                raise ValueError(
                    f"{name} has the shape {tuple(grad.shape)}, but needs {tuple(shape)}"
                )
        whole = first_byte.as_strided((first_byte.untyped_storage().nbytes(),), (1,), 0)
        return [grad for grad in job.backward(whole, dy, dstate, needed) if grad is not None]

    def fake_backward(*arguments: Any) -> list[Tensor]:
        return [empty_like(tensor) for tensor, need in zip(arguments, arguments[-1]) if need]

    def save(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.set_materialize_grads(False)
        ctx.options = inputs[count + 2 : -1]
        ctx.save_for_backward(output[2], *inputs[: count + 2])

    def differentiate(ctx: Any, dy: Tensor | None, dstate: Tensor | None, _: Any) -> Any:
        first_byte, *tensors = ctx.saved_tensors
        needed = list(ctx.needs_input_grad[:count])
        found = iter(backward_operator(*tensors, *ctx.options, first_byte, dy, dstate, needed))
        return *(next(found) if need else None for need in needed), *[None] * (len(ctx.options) + 3)

    tensors = "".join(f"Tensor? {name}, " for name in _scan_shapes.INPUTS[kernel])
    shared = f"{tensors}Tensor? resets, Tensor? cu_seqlens, {_OPTIONS[kernel]}"
    schema = f"({shared}, bool saves_reserve) -> (Tensor, Tensor, Tensor)"
    operator = torch.library.custom_op(f"rnnkit::{kernel}", forward, mutates_args=(), schema=schema)
    operator.register_fake(fake_forward)
    operator.register_autograd(differentiate, setup_context=save)
    # It has no derivative of its own, so a second derivative raises.
    schema = f"({shared}, Tensor reserve, Tensor? dy, Tensor? dstate, bool[] needed) -> Tensor[]"
    backward_operator = torch.library.custom_op(
        f"rnnkit::{kernel}_backward", backward, mutates_args=(), schema=schema
    )
    backward_operator.register_fake(fake_backward)


for _kernel in _OPTIONS:
    _define(_kernel)


def wide(tensor: Any) -> Any:
    """In float32 or float64."""
    if tensor is None or tensor.dtype is torch.float32 or tensor.dtype is torch.float64:
        return tensor
    if not tensor.is_floating_point():
        raise TypeError(f"rnnkit's scans take real floating-point tensors, not {tensor.dtype}")
    return tensor.float()


def as_type(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Quicker than Tensor.to where there is nothing to do."""
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def run(
    kernel: str,
    inputs: Sequence[Any],
    options: tuple[Any, ...],
    resets: Tensor | None = None,
    cu_seqlens: Tensor | None = None,
    updates_state: bool = False,
) -> tuple[Tensor, Tensor]:
    """y and the final state, in float64 if any input is and otherwise in float32."""
    state = inputs[-1]
    is_eager = _kernels.is_eager()
    if (
        updates_state
        and is_eager
        and state.is_inference()
        and not torch.is_inference_mode_enabled()
    ):
        raise RuntimeError("the state is an inference tensor, which only inference mode may update")
    if not (is_eager and _kernels.can_read(inputs, inputs[0].dtype)):
        if not torch.compiler.is_compiling() and _kernels.is_transformed():
            raise NotImplementedError("rnnkit's scans have no forward mode and no torch.func rules")
        inputs = [wide(tensor) for tensor in inputs]
        if any(tensor is not None and tensor.dtype is torch.float64 for tensor in inputs):
            inputs = [None if tensor is None else tensor.double() for tensor in inputs]
        is_eager = is_eager and _kernels.can_read(inputs, inputs[0].dtype)
    needs_grad = torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in inputs)
    if is_eager and not needs_grad:
        job = Job(kernel, inputs, resets, cu_seqlens, options)
        y, last, _ = job.forward(False, in_place=updates_state and job.inputs[-1] is state)
    else:
        if updates_state:  # Backward may need the old state, to run forward again.
            inputs = [*inputs[:-1], inputs[-1].clone()]
        saves = needs_grad and not _kernels.is_exporting() and not torch.jit.is_tracing()
        y, last, _ = getattr(torch.ops.rnnkit, kernel)(*inputs, resets, cu_seqlens, *options, saves)
    if updates_state:
        torch.autograd.graph.increment_version(state) if last is state else state.copy_(last)
    return y, last


def resets_of(seq_idx: Tensor | None) -> Tensor | None:
    """Where a step belongs to another sequence than the step before."""
    return None if seq_idx is None else seq_idx.diff(dim=1, prepend=seq_idx[:, :1]) != 0


def check_shapes(**tensors: tuple[Tensor | None, str]) -> None:
    """By the caller's names and axes, which the operators do not know."""
    _scan_shapes.sizes_of(
        {name: (x.shape, axes) for name, (x, axes) in tensors.items() if x is not None}
    )


def update_rows(pool: Tensor, indices: Tensor, update: Callable[[Tensor], Tensor]) -> Tensor:
    """Runs update(states) on some rows of a pool. An index below 0 is padding, whose y is zero."""
    rows, is_real = pool.index_select(0, indices.clamp(min=0)), indices >= 0
    y = update(rows)
    pool.index_copy_(0, indices[is_real].long(), rows[is_real])
    return y.masked_fill(~is_real.view(-1, *[1] * (y.dim() - 1)), 0)
