"""The kernels under eager autograd."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._config import Config
from . import _kernels
from ._batch import Batch

# The same function of the inputs, in PyTorch's own operations.
Fallback = Callable[[Config, Batch, Sequence[Any]], list[Tensor]]


def trains(precision: str) -> bool:
    """In the other precisions forward still runs, and only backward raises."""
    return precision in ("full", "int16")


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, job: tuple[Config, Batch, Fallback, Any], *inputs: Any) -> Any:
        config, batch, _, packed = ctx.job = job
        outputs, reserve = _kernels.forward(config, batch, inputs, trains(config.precision), packed)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(reserve, *inputs)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *output_grads: Tensor | None) -> Any:
        config, batch, fallback, _ = ctx.job
        reserve, *inputs = ctx.saved_tensors
        needed = ctx.needs_input_grad[1:]
        # The kernels give no graph for a second derivative, and take no batch of gradients.
        if torch.is_grad_enabled() or not _are_plain(output_grads, inputs[0].dtype):
            return None, *_differentiate(
                lambda views: fallback(config, batch, views), inputs, output_grads, needed
            )
        # Module.to changes a weight through .data, which autograd does not notice.
        if not _kernels.can_read(inputs, inputs[0].dtype):
            raise RuntimeError("a tensor changed its type or device between forward and backward")
        return None, *_kernels.backward(config, batch, inputs, reserve, output_grads, needed)


def _are_plain(grads: Sequence[Tensor | None], dtype: torch.dtype) -> bool:
    for grad in grads:
        if grad is not None and not torch._C._has_storage(grad):
            return False
    return not _kernels.is_transformed() and _kernels.can_read(grads, dtype)


def _differentiate(
    function: Callable[[list[Any]], list[Tensor]],
    inputs: Sequence[Any],
    output_grads: Sequence[Tensor | None],
    needed: Sequence[bool],
) -> list[Tensor | None]:
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad(), torch.autocast("cpu", enabled=False):
        # Views, so that an input which also feeds another gets only its own share.
        views = [tensor.view_as(tensor) if need else tensor for tensor, need in zip(inputs, needed)]
        pairs = [
            (output, grad)
            for output, grad in zip(function(views), output_grads)
            if grad is not None and output.requires_grad
        ]
    if not pairs:
        return [None] * len(inputs)
    outputs, grads = zip(*pairs)
    wanted = [view for view, need in zip(views, needed) if need]
    found = iter(
        torch.autograd.grad(outputs, wanted, grads, create_graph=create_graph, allow_unused=True)
    )
    return [next(found) if need else None for need in needed]


def run(
    config: Config,
    batch: Batch,
    inputs: Sequence[Any],
    fallback: Fallback,
    packed: _kernels.PackedWeights | None,
) -> Sequence[Tensor]:
    """Returns the outputs, as part of the graph if any input is."""
    if not torch.is_grad_enabled() or not any(t is not None and t.requires_grad for t in inputs):
        return _kernels.forward(config, batch, inputs, False, packed)[0]
    # The caller may reuse its own lengths before backward.
    if batch.lengths is not None and not batch.is_packed:
        batch = batch._replace(lengths=batch.lengths.clone())
    outputs: Sequence[Tensor] = _Recurrence.apply((config, batch, fallback, packed), *inputs)
    return outputs
