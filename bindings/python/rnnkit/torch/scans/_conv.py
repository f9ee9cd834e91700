"""The functions of causal_conv1d."""

from typing import Any

import torch
from torch import Tensor

from ._operators import as_type, check_shapes, resets_of, run, update_rows


def _options(activation: str | None) -> tuple[bool]:
    if activation not in (None, "silu", "swish"):
        raise NotImplementedError(f"activation is {activation!r}, not None, 'silu' or 'swish'")
    return (activation is not None,)


def causal_conv1d_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    seq_idx: Tensor | None = None,
    initial_states: Tensor | None = None,
    return_final_states: bool = False,
    final_states_out: Tensor | None = None,
    activation: str | None = None,
) -> Any:
    """x is [N, D, T], weight [D, W] and the states [N, D, W - 1]. A seq_idx below 0 is padding."""
    if final_states_out is not None and not return_final_states:
        raise ValueError("final_states_out needs return_final_states=True")
    states = {
        "initial_states": (initial_states, "NDP"),
        "final_states_out": (final_states_out, "NDP"),
    }
    check_shapes(x=(x, "NDT"), weight=(weight, "DW"), seq_idx=(seq_idx, "NT"), **states)
    steps = x.transpose(1, 2)
    if seq_idx is not None:  # NaN in the padding would reach the gradient of the weight.
        steps = steps.masked_fill(seq_idx[..., None] < 0, 0)
    y, state = run(
        "causal_conv",
        (steps, weight, bias, initial_states),
        _options(activation),
        resets_of(seq_idx),
    )
    if seq_idx is not None:
        y = y.masked_fill(seq_idx[..., None] < 0, 0)
    y = as_type(y.transpose(1, 2), x.dtype)
    if not return_final_states:
        return y
    return y, as_type(state, x.dtype) if final_states_out is None else final_states_out.copy_(state)


def causal_conv1d_update(
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    cache_seqlens: Tensor | None = None,
    conv_state_indices: Tensor | None = None,
) -> Tensor:
    """x is [N, D] or [N, D, T]. conv_state is [N, D, L], with L >= W - 1, and is updated in place.

    With cache_seqlens it is a ring, and with conv_state_indices a pool from which those rows come.
    """
    if conv_state_indices is not None:
        rest = weight, bias, activation, cache_seqlens
        return update_rows(
            conv_state, conv_state_indices, lambda rows: causal_conv1d_update(x, rows, *rest)
        )
    steps = x.unsqueeze(1) if x.dim() == 2 else x.transpose(1, 2)
    count, length = steps.shape[1], conv_state.shape[-1]
    if cache_seqlens is not None:
        places = (cache_seqlens[:, None, None] + torch.arange(length)).expand(conv_state.shape)
        in_order = conv_state.clone().gather(2, places % length)
        y = causal_conv1d_update(x, in_order, weight, bias, activation)
        conv_state.scatter_(2, (places + count) % length, in_order)
        return y

    older = length - weight.shape[-1] + 1  # The steps that are kept, but no longer read.
    if older < 0:
        raise ValueError(f"conv_state has {length} steps, but needs {weight.shape[-1] - 1}")
    if older > 0:
        past = conv_state if count + older <= length else torch.cat([conv_state, steps.mT], 2)
        moved = past.narrow(2, count, older).clone()
    inputs = steps, weight, bias, conv_state.narrow(2, older, length - older)
    y, _ = run("causal_conv", inputs, _options(activation), updates_state=True)
    if older > 0:
        conv_state.narrow(2, 0, older).copy_(moved)
    return as_type(y.squeeze(1) if x.dim() == 2 else y.transpose(1, 2), x.dtype)
