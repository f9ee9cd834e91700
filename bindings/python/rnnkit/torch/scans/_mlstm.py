"""The functions of mlstm_kernels. q and k are [N, H, T, K], v is [N, H, T, V], and the gates before
their activations are [N, H, T]. The states c, n and m are [N, H, K, V], [N, H, K] and [N, H, 1]."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._operators import check_shapes, run, wide


def _stabilisers(i: Tensor, log_f: Tensor, first: Tensor) -> Tensor:
    """m = max(log_f + m, i) for each step, after `first`. That is a running maximum of differences
    from a running sum, which needs double. A gate that forgets everything must not swamp the sum."""
    sums = functional.pad(log_f.double().clamp(min=-1e6).cumsum(2), (1, 0))
    return (sums + (torch.cat([first, i], 2) - sums).cummax(2).values).to(log_f.dtype)


def _mlstm(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    i: Tensor,
    f: Tensor,
    c: Any,
    n: Any,
    m: Any,
    eps: float,
    state_dtype: torch.dtype,
) -> tuple[Tensor, tuple[Tensor, ...]]:
    if len({c is None, n is None, m is None}) > 1:
        raise ValueError("give all three initial states, or none")
    check_shapes(
        q=(q, "NHTK"),
        k=(k, "NHTK"),
        v=(v, "NHTV"),
        i=(i, "NHT"),
        f=(f, "NHT"),
        c=(c, "NHKV"),
        n=(n, "NHK"),
    )
    i, log_f = wide(i), functional.logsigmoid(wide(f))
    first = i.new_zeros(*i.shape[:2], 1) if m is None else wide(m).reshape(*i.shape[:2], 1)
    every_m = _stabilisers(i, log_f, first)
    old_m, m = every_m[..., :-1], every_m[..., 1:]
    # The normaliser n is one more column of the state, whose value is always 1.
    steps = q, k, functional.pad(v, (0, 1), value=1.0), old_m - m + log_f, (i - m).exp()
    state = None if c is None else torch.cat([c, n.unsqueeze(3)], 3)
    inputs = *(tensor.transpose(1, 2) for tensor in steps), None, None, state
    y, state = run("matrix_state", inputs, (False, q.shape[3] ** -0.5, False, 1e-6))
    y = y.transpose(1, 2)
    h = y[..., :-1] / (torch.maximum(y[..., -1].abs(), (-m).exp()) + eps).unsqueeze(3)
    states = state[..., :-1], state[..., -1], every_m[..., -1:]
    return h.to(q.dtype).contiguous(), tuple(s.to(state_dtype).contiguous() for s in states)


def mlstm_chunkwise__native_autograd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    i: Tensor,
    f: Tensor,
    c_initial: Tensor | None = None,
    n_initial: Tensor | None = None,
    m_initial: Tensor | None = None,
    return_last_states: bool = False,
    eps: float = 1e-6,
    chunk_size: int = 64,
    autocast_kernel_dtype: torch.dtype | None = None,
) -> Any:
    """T need not be a multiple of chunk_size."""
    h, states = _mlstm(q, k, v, i, f, c_initial, n_initial, m_initial, eps, q.dtype)
    return (h, states) if return_last_states else h


def mlstm_recurrent_sequence__native_fw(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    i: Tensor,
    f: Tensor,
    c_initial: Tensor | None = None,
    n_initial: Tensor | None = None,
    m_initial: Tensor | None = None,
    return_last_states: bool = False,
    eps: float = 1e-6,
    dtype_state: torch.dtype = torch.float32,
    chunk_size: int | None = None,
    autocast_kernel_dtype: torch.dtype | None = None,
) -> Any:
    h, states = _mlstm(q, k, v, i, f, c_initial, n_initial, m_initial, eps, dtype_state)
    return (h, states) if return_last_states else h


def mlstm_recurrent_step__native(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    i: Tensor,
    f: Tensor,
    c: Tensor,
    n: Tensor,
    m: Tensor,
    eps: float = 1e-6,
    dtype_state: torch.dtype = torch.float32,
) -> Any:
    """q, k and v lack the axis T, and i and f are [N, H, 1]."""
    h, states = _mlstm(
        q.unsqueeze(2), k.unsqueeze(2), v.unsqueeze(2), i, f, c, n, m, eps, dtype_state
    )
    return h.squeeze(2), states
