"""The operations that have no rule of their own, in PyTorch's simpler ones."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._rules import aten, times


def _variance(a: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    squares = (a - a.mean(dim, True)).square().sum(dim, keepdim)
    return squares / (a.numel() // squares.numel() - (1 if correction is None else correction))


def _log_softmax(a: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    shifted = a - a.detach().amax(dim, True)
    return shifted - shifted.exp().sum(dim, True).log()


def _add_product(c: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    return times(a @ b, alpha) + times(c, beta)


def _affine(a: Tensor, gain: Tensor | None, shift: Tensor | None) -> Tensor:
    a = a if gain is None else a * gain
    return a if shift is None else a + shift


def _group_norm(a: Tensor, gain: Any, shift: Any, *sizes: Any) -> Any:
    sequences, channels, _, groups, epsilon = sizes
    rows = a.view(sequences, groups, -1)
    normal, mean, factor = aten.native_layer_norm(rows, rows.shape[2:], None, None, epsilon)
    gain, shift = (None if t is None else t[:, None] for t in (gain, shift))
    result = _affine(normal.view(sequences, channels, -1), gain, shift).view(a.shape)
    return result, mean.squeeze(2), factor.squeeze(2)


def _layer_norm(a: Tensor, shape: Any, gain: Any, shift: Any, epsilon: float) -> Any:
    if gain is None and shift is None:
        return NotImplemented
    normal, *statistics = aten.native_layer_norm(a, shape, None, None, epsilon)
    return _affine(normal, gain, shift), *statistics


def _root(squares: Tensor) -> Tensor:
    is_zero = squares <= 0  # There PyTorch's gradient is 0, and that of a square root infinite.
    return squares.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0)


def _norm(a: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False, **_: Any) -> Any:
    if order == 1:
        return a.abs().sum(dim, keepdim)
    if order != 2:
        return NotImplemented
    return _root(a.square().sum(dim, keepdim))


def _with_mean(spread: Callable[..., Tensor]) -> Callable[..., Any]:
    def both(a: Tensor, dim: Any = None, **options: Any) -> Any:
        return spread(a, dim, **options), a.mean(dim, options.get("keepdim", False))

    return both


def _deviation(*arguments: Any, **options: Any) -> Any:
    return _root(_variance(*arguments, **options))


def _finite(a: Tensor) -> Tensor:
    return a.masked_fill(a.abs() == math.inf, 0)


def _log_sum_exp(a: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    shift = _finite(a.detach().amax(dim, True))
    result = (a - shift).exp().sum(dim, True).log() + shift
    return result if keepdim else result.squeeze(dim)


def _log_add_exp(a: Tensor, b: Tensor) -> Tensor:
    shift = _finite(a.maximum(b).detach())
    return ((a - shift).exp() + (b - shift).exp()).log() + shift


def _running_sum(a: Tensor, dim: int, *, dtype: Any = None) -> Any:
    if dtype or not a.is_floating_point() or a.dim() == 0:
        return NotImplemented
    size, shift = a.shape[dim], 1
    while shift < size:
        sums = a.narrow(dim, shift, size - shift) + a.narrow(dim, 0, size - shift)
        a, shift = torch.cat([a.narrow(dim, 0, shift), sums], dim), 2 * shift
    return a


def _extreme(reduce: Any, locate: Any) -> Callable[..., Any]:
    """The first of equal values has the whole gradient."""

    def extreme(a: Tensor, dim: int, keepdim: bool = False) -> Any:
        if not a.is_floating_point() or a.dim() == 0:
            return NotImplemented
        hits = (a == reduce(a.detach(), dim, True)) | a.isnan()
        is_first = hits & (_running_sum(hits.to(a.dtype), dim) <= 1)
        return a.masked_fill(~is_first, 0).sum(dim, keepdim), locate(a, dim, keepdim)

    return extreme


def _pad(a: Tensor, widths: list[int], value: float = 0) -> Tensor:
    for index, width in enumerate(widths):
        dim, is_after = -1 - index // 2, index % 2
        if width < 0:
            a = a.narrow(dim, 0 if is_after else -width, a.shape[dim] + width)
        elif width > 0:
            shape = list(a.shape)
            shape[dim] = width
            filler = a.new_full(shape, value)
            a = torch.cat([a, filler] if is_after else [filler, a], dim)
    return a


def _batch_norm(a: Tensor, *arguments: Any) -> Any:
    *vectors, is_training, _, epsilon = arguments
    if is_training:
        return NotImplemented
    shape = -1, *[1] * (a.dim() - 2)
    gain, shift, mean, variance = (None if v is None else v.view(shape) for v in vectors)
    assert mean is not None and variance is not None
    normal = (a - mean) * (variance + epsilon).rsqrt()
    return _affine(normal, gain, shift), a.new_empty(0), a.new_empty(0)


def _bernoulli(like: Tensor, chance: Tensor | None = None, **_: Any) -> Any:
    chance = like if chance is None else chance
    return (torch.rand_like(like, dtype=chance.dtype) < chance).to(like.dtype)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.addmm.default: _add_product,
    aten.baddbmm.default: _add_product,
    aten.mv.default: lambda a, v: (a @ v[:, None])[:, 0],
    aten.glu.default: lambda a, dim=-1: a.chunk(2, dim)[0] * a.chunk(2, dim)[1].sigmoid(),
    aten.log_sigmoid_forward.default: lambda a: (-aten.softplus(-a, 1, 50), a),
    aten.var.correction: _variance,
    aten.std.correction: _deviation,
    aten.var_mean.correction: _with_mean(_variance),
    aten.std_mean.correction: _with_mean(_deviation),
    aten.logsumexp.default: _log_sum_exp,
    aten.logaddexp.default: _log_add_exp,
    aten.cumsum.default: _running_sum,
    aten.max.dim: _extreme(torch.amax, torch.argmax),
    aten.min.dim: _extreme(torch.amin, torch.argmin),
    aten.constant_pad_nd.default: _pad,
    aten.bernoulli.default: _bernoulli,
    aten.bernoulli.Tensor: _bernoulli,
    aten.native_batch_norm.default: _batch_norm,
    aten.linalg_vector_norm.default: _norm,
    aten._log_softmax.default: _log_softmax,
    aten._softmax.default: lambda *arguments: _log_softmax(*arguments).exp(),
    aten.native_group_norm.default: _group_norm,
    aten.native_layer_norm.default: _layer_norm,
}
