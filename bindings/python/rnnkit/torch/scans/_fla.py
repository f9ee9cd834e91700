"""The functions of fla. q and k are [N, T, G, K], v is [N, T, H, V], and a state is [N, H, K, V].

Here a chunk_ function and its fused_recurrent_ twin are the same kernel, and both have a backward.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._operators import as_type, check_shapes, run, wide

Result = tuple[Tensor, Tensor | None]

# These choose between GPU kernels, or repeat what another argument says.
_TUNING = (
    "chunk_size",
    "chunk_indices",
    "cu_seqlens_cpu",
    "disable_recompute",
    "max_num_seqs",
    "safe_gate",
    "use_graph",
)
# These must keep their defaults of None or False.
_UNSUPPORTED = ("cp_context", "gv", "head_first", "out", "return_intermediate_states", "reverse")


def _scan(
    inputs: tuple[Any, ...],
    dtype: torch.dtype,
    scale: float | None,
    initial_state: Tensor | None,
    output_final_state: bool,
    delta_rule: bool = False,
    unit_norm: bool = False,
    /,
    state_v_first: bool = False,
    transpose_state_layout: bool = False,
    cu_seqlens: Tensor | None = None,
    **others: Any,
) -> Result:
    """`inputs` are q, k, v, log_decay, beta, a and b, as the library has them. y is in `dtype`."""
    for name, value in others.items():
        if name not in _TUNING and name not in _UNSUPPORTED:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        if name in _UNSUPPORTED and value is not None and value is not False:
            raise NotImplementedError(f"rnnkit does not support {name}")
    if cu_seqlens is None and others.get("cu_seqlens_cpu") is not None:
        raise ValueError("cu_seqlens_cpu needs cu_seqlens")
    is_turned = state_v_first or transpose_state_layout
    check_shapes(
        q=(inputs[0], "NTGK"),
        v=(inputs[2], "NTHV"),
        initial_state=(initial_state, "EHVK" if is_turned else "EHKV"),
    )
    first = initial_state.mT if is_turned and initial_state is not None else initial_state
    factor = inputs[0].shape[-1] ** -0.5 if scale is None else float(scale)
    options = delta_rule, factor, bool(unit_norm), 1e-6
    y, state = run("matrix_state", (*inputs, first), options, None, cu_seqlens)
    if not output_final_state:
        return as_type(y, dtype), None
    return as_type(y, dtype), state.mT.contiguous() if is_turned else state


def _delta_rule(
    inputs: tuple[Any, ...],
    g_axes: str,
    dtype: torch.dtype,
    scale: float | None,
    initial_state: Tensor | None,
    output_final_state: bool,
    unit_norm: bool,
    /,
    use_gate_in_kernel: bool = False,
    A_log: Tensor | None = None,
    dt_bias: Tensor | None = None,
    lower_bound: float | None = None,
    use_beta_sigmoid_in_kernel: bool = False,
    allow_neg_eigval: bool = False,
    **others: Any,
) -> Result:
    q, k, v, g, gk, beta = inputs
    check_shapes(v=(v, "NTHV"), g=(g, g_axes), gk=(gk, "NTHK"))
    if lower_bound is not None and not (use_gate_in_kernel and g_axes == "NTHK"):
        raise ValueError("lower_bound is for KDA, with use_gate_in_kernel=True")
    if use_gate_in_kernel:
        if g is None or (A_log is None and g.dim() == 3):
            raise ValueError("use_gate_in_kernel needs g and A_log")
        g = wide(g) if dt_bias is None else wide(g) + dt_bias.view(g.shape[2:])
        rate = 1 if A_log is None else wide(A_log).exp().view(-1, *[1] * (g.dim() - 3))
        g = (
            -rate * functional.softplus(g)
            if lower_bound is None
            else lower_bound * torch.sigmoid(rate * g)
        )
    elif A_log is not None or dt_bias is not None:
        raise ValueError("A_log and dt_bias need use_gate_in_kernel=True")
    if gk is not None:
        g = gk if g is None else wide(g).unsqueeze(-1) + gk
    if use_beta_sigmoid_in_kernel:
        beta = torch.sigmoid(wide(torch.ones_like(v[..., 0]) if beta is None else beta))
        beta = 2 * beta if allow_neg_eigval else beta
    elif allow_neg_eigval:
        raise ValueError("allow_neg_eigval needs use_beta_sigmoid_in_kernel=True")
    inputs = q, k, v, g, beta, None, None
    return _scan(inputs, dtype, scale, initial_state, output_final_state, True, unit_norm, **others)


def chunk_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    **options: Any,
) -> Result:
    """g, the logarithm of the decay, and beta are [N, T, H]."""
    rest = scale, initial_state, output_final_state, use_qk_l2norm_in_kernel
    return _delta_rule((q, k, v, g, None, beta), "NTH", q.dtype, *rest, **options)


def fused_recurrent_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor | None = None,
    gk: Tensor | None = None,
    gv: Tensor | None = None,
    beta: Tensor | None = None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    **options: Any,
) -> Result:
    """gk is a further decay of [N, T, H, K]."""
    rest = scale, initial_state, output_final_state, use_qk_l2norm_in_kernel
    return _delta_rule((q, k, v, g, gk, beta), "NTH", v.dtype, *rest, gv=gv, **options)


def chunk_kda(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    **options: Any,
) -> Result:
    """Kimi's delta attention, whose g is [N, T, H, K]."""
    rest = scale, initial_state, output_final_state, use_qk_l2norm_in_kernel
    return _delta_rule((q, k, v, g, None, beta), "NTHK", q.dtype, *rest, **options)


def fused_recurrent_kda(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor | None = None,
    dt_bias: Tensor | None = None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    **options: Any,
) -> Result:
    rest = scale, initial_state, output_final_state, use_qk_l2norm_in_kernel
    return _delta_rule(
        (q, k, v, g, None, beta), "NTHK", v.dtype, *rest, A_log=A_log, dt_bias=dt_bias, **options
    )


def chunk_gla(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    **options: Any,
) -> Result:
    """Gated linear attention, whose g is [N, T, H, K]."""
    check_shapes(q=(q, "NTGK"), g=(g, "NTHK"))
    inputs = q, k, v, g, None, None, None
    return _scan(inputs, v.dtype, scale, initial_state, output_final_state, **options)


def fused_recurrent_gla(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    gk: Tensor | None = None,
    gv: Tensor | None = None,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    **options: Any,
) -> Result:
    inputs = q, k, v, gk, None, None, None
    return _scan(inputs, q.dtype, scale, initial_state, output_final_state, gv=gv, **options)


def _rwkv7_inputs(r: Tensor, w: Tensor, k: Tensor, v: Tensor, a: Tensor, b: Tensor) -> Any:
    check_shapes(r=(r, "NTHK"), w=(w, "NTHK"), a=(a, "NTHK"), b=(b, "NTHK"))
    return r, k, v, w, None, b, a


def chunk_rwkv7(
    r: Tensor,
    w: Tensor,
    k: Tensor,
    v: Tensor,
    a: Tensor,
    b: Tensor,
    scale: float = 1.0,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
    cu_seqlens: Tensor | None = None,
    **options: Any,
) -> Result:
    """S = Diag(exp(w)) S + b (a'S) + k v'. All but v are [N, T, H, K]."""
    options.pop("lower_bound", None)  # Here it is only the caller's promise about w.
    inputs = _rwkv7_inputs(r, w, k, v, a, b)
    return _scan(
        inputs, r.dtype, scale, initial_state, output_final_state, cu_seqlens=cu_seqlens, **options
    )


def fused_recurrent_rwkv7(
    r: Tensor,
    w: Tensor,
    k: Tensor,
    v: Tensor,
    a: Tensor,
    b: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = True,
    cu_seqlens: Tensor | None = None,
) -> Result:
    inputs = _rwkv7_inputs(r, w, k, v, a, b)
    return _scan(inputs, v.dtype, scale, initial_state, output_final_state, cu_seqlens=cu_seqlens)
