"""The functions of mamba_ssm."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._operators import as_type, check_shapes, resets_of, run, update_rows, wide


def _by_step(tensor: Tensor, u: Tensor) -> Tensor:
    """B or C as [N, T, G, S]. One that is constant has a group for each channel."""
    if tensor.dim() == 2:
        return tensor.expand(u.shape[0], u.shape[2], *tensor.shape)
    return (tensor.unsqueeze(1) if tensor.dim() == 3 else tensor).permute(0, 3, 1, 2)


def selective_scan_fn(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    z: Tensor | None = None,
    delta_bias: Tensor | None = None,
    delta_softplus: bool = False,
    return_last_state: bool = False,
) -> Any:
    """u, delta and z are [N, D, T] and A is [D, S]. B and C are [N, S, T], [N, G, S, T] or [D, S]."""
    axes = {2: "DS", 3: "NST"}
    check_shapes(u=(u, "NDT"), delta=(delta, "NDT"), z=(z, "NDT"), A=(A, "DS"), D=(D, "D"), delta_bias=(delta_bias, "D"),
        B=(B, axes.get(B.dim(), "NGST")), C=(C, axes.get(C.dim(), "NGST")))  # fmt: skip
    b, c = _by_step(B, u), _by_step(C, u)
    if b.shape[2] != c.shape[2]:
        b, c = (t.repeat_interleave(u.shape[1] // t.shape[2], 2) for t in (b, c))
    gate = None if z is None else z.transpose(1, 2)
    inputs = u.transpose(1, 2), delta.transpose(1, 2), A, b, c, D, gate, delta_bias, None
    y, state = run("selective_scan", inputs, (bool(delta_softplus),))
    y = as_type(y.transpose(1, 2), u.dtype)
    return (y, state) if return_last_state else y


def selective_state_update(
    state: Tensor,
    x: Tensor,
    dt: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    z: Tensor | None = None,
    dt_bias: Tensor | None = None,
    dt_softplus: bool = False,
    state_batch_indices: Tensor | None = None,
) -> Tensor:
    """One step, which updates a state of [N, D, S] or [N, H, P, S] in place.

    With state_batch_indices, the state is a pool from which those rows come.
    """
    if state_batch_indices is not None:
        rest = x, dt, A, B, C, D, z, dt_bias, dt_softplus
        return update_rows(
            state, state_batch_indices, lambda rows: selective_state_update(rows, *rest)
        )
    if state.dim() == 4:  # Every channel of every head is one channel.
        check_shapes(state=(state, "NHPS"), x=(x, "NHP"), dt=(dt, "NHP"), z=(z, "NHP"),
                     A=(A, "HPS"), D=(D, "HP"), dt_bias=(dt_bias, "HP"))  # fmt: skip
        if B.dim() == 3 and state.shape[1] % B.shape[1]:
            raise ValueError(
                f"B has {B.shape[1]} groups, which do not divide {state.shape[1]} heads"
            )
        dense = state.contiguous()
        y = selective_state_update(
            dense.flatten(1, 2), x.flatten(1), dt.flatten(1), A.flatten(0, 1), B, C,
            None if D is None else D.flatten(), None if z is None else z.flatten(1),
            None if dt_bias is None else dt_bias.flatten(), dt_softplus,
        )  # fmt: skip
        if not state.is_contiguous():
            state.copy_(dense)
        return y.view(x.shape)
    b, c = (t[:, None, None] if t.dim() == 2 else t.unsqueeze(1) for t in (B, C))
    gate = None if z is None else z.unsqueeze(1)
    inputs = x.unsqueeze(1), dt.unsqueeze(1), A, b, c, D, gate, dt_bias, state
    y, _ = run("selective_scan", inputs, (bool(dt_softplus),), updates_state=True)
    return as_type(y.squeeze(1), x.dtype)


def mamba_chunk_scan_combined(
    x: Tensor,
    dt: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    chunk_size: int,
    D: Tensor | None = None,
    z: Tensor | None = None,
    dt_bias: Tensor | None = None,
    initial_states: Tensor | None = None,
    seq_idx: Tensor | None = None,
    cu_seqlens: Tensor | None = None,
    dt_softplus: bool = False,
    dt_limit: tuple[float, float] = (0.0, float("inf")),
    return_final_states: bool = False,
    return_varlen_states: bool = False,
    state_dtype: torch.dtype | None = None,
) -> Any:
    """Mamba-2. x and z are [N, T, H, P], dt is [N, T, H], A is [H], B and C are [N, T, G, S], and
    the states are [N, H, P, S]. cu_seqlens keeps sequences apart even without seq_idx."""
    if return_varlen_states and cu_seqlens is None:
        raise ValueError("return_varlen_states needs cu_seqlens")
    check_shapes(x=(x, "NTHP"), dt=(dt, "NTH"), A=(A, "H"), B=(B, "NTGS"), C=(C, "NTGS"),
                 D=(D, "H" if D is None or D.dim() == 1 else "HP"), z=(z, "NTHP"),
                 dt_bias=(dt_bias, "H"), seq_idx=(seq_idx, "NT"),
                 initial_states=(initial_states, "NHPS" if cu_seqlens is None else "EHPS"))  # fmt: skip
    step = wide(dt) if dt_bias is None else wide(dt) + wide(dt_bias)
    step = (functional.softplus(step) if dt_softplus else step).clamp(*dt_limit)
    first = None if initial_states is None else initial_states.mT
    if first is not None and cu_seqlens is not None and len(first) == 1:
        first = functional.pad(first, (0, 0, 0, 0, 0, 0, 0, len(cu_seqlens) - 2))
    inputs = C, B, x, step * wide(A), step, None, None, first
    y, states = run(
        "matrix_state", inputs, (False, 1.0, False, 1e-6), resets_of(seq_idx), cu_seqlens
    )
    if D is not None:
        y = torch.addcmul(y, x, D.unsqueeze(1) if D.dim() == 1 else D)
    if z is not None:
        y = y * functional.silu(wide(z))
    results = [as_type(y, x.dtype)]
    if return_final_states:
        results.append((states if cu_seqlens is None else states[-1:]).mT.contiguous())
    if return_varlen_states:
        results.append(states.mT.to(state_dtype or C.dtype).contiguous())
    return tuple(results) if len(results) > 1 else results[0]
