"""rnnkit.torch.scans against the references of transformers, fla, mlstm_kernels and ONNX."""

from functools import partial
from itertools import pairwise

import numpy as np
import onnx
import pytest
import torch
from agreement import assert_agree, assert_near
from fla.ops.gated_delta_rule.gate import naive_gdn_gate
from fla.ops.gated_delta_rule.naive import naive_recurrent_gated_delta_rule
from fla.ops.generalized_delta_rule.dplr.naive import dplr_recurrence
from fla.ops.gla.naive import naive_recurrent_gla
from fla.ops.kda.gate import naive_kda_gate, naive_kda_lowerbound_gate
from fla.ops.kda.naive import naive_recurrent_kda
from mlstm_kernels.torch.chunkwise.native import mlstm_chunkwise__native_autograd
from mlstm_kernels.torch.recurrent.native_sequence import mlstm_recurrent_sequence__native_fw
from mlstm_kernels.torch.recurrent.native_step import mlstm_recurrent_step__native
from onnx_graphs import backend_cases
from torch import rand, randn
from torch.nn import functional
from transformers.models.mamba import modeling_mamba
from transformers.models.mamba2 import modeling_mamba2
from transformers.models.qwen3_5 import modeling_qwen3_5

from rnnkit.torch import scans

N, T, H, K, V = 2, 70, 4, 12, 20
BOUNDS = [0, 3, 3, 40, 41, T]
their_scan = modeling_mamba.mamba_selective_scan
their_chunk_scan = modeling_mamba2.mamba2_chunk_scan
their_conv = modeling_mamba.causal_conv1d_fn


def seq_idx(rows):
    return torch.bucketize(torch.arange(T), torch.tensor(BOUNDS[1:]), right=True).expand(rows, T)


def spans():
    return [slice(begin, end) for begin, end in pairwise(BOUNDS) if end > begin]


# ---- Mamba


def scan_inputs(*b_shape):
    steps = {name: randn(N, 6, T) for name in ("u", "delta", "z")}
    params = {"A": -rand(6, 5), "D": randn(6), "delta_bias": randn(6)}
    return steps | params | {"B": randn(*b_shape), "C": randn(N, 5, T)}


@pytest.mark.parametrize("b_shape", [(N, 5, T), (N, 2, 5, T), (6, 5)])
def test_selective_scan(b_shape):
    def theirs(u, delta, z, A, D, delta_bias, B, C):
        def b_of(d):
            return (
                B[d, :, None].expand(N, 5, T)
                if B.dim() == 2
                else B[:, d // 3]
                if B.dim() == 4
                else B
            )

        parts = [
            their_scan(
                u[:, [d]],
                delta[:, [d]],
                A[[d]],
                b_of(d),
                C,
                D[[d]],
                z[:, [d]],
                delta_bias[[d]],
                True,
                True,
            )
            for d in range(6)
        ]
        return [torch.cat(part, 1) for part in zip(*parts)]

    ours = partial(scans.selective_scan_fn, delta_softplus=True, return_last_state=True)
    assert_agree(ours, theirs, scan_inputs(*b_shape))


@pytest.mark.parametrize("has_heads", [False, True])
@pytest.mark.parametrize("turned", [False, True])
def test_selective_state_update(has_heads, turned):
    shape, b = ((H, 3), (N, 2, 5)) if has_heads else ((6,), (N, 5))
    module = (
        modeling_mamba2.mamba2_selective_state_update
        if has_heads
        else modeling_mamba.mamba_selective_state_update
    )
    inputs = {name: randn(N, *shape) for name in ("x", "dt", "z")} | {"B": randn(b), "C": randn(b)}
    inputs |= {
        "A": -rand(*shape, 5),
        "D": randn(shape),
        "dt_bias": randn(shape),
        "state": randn(N, *shape, 5),
    }

    def step(function, state, x, **rest):
        state = state.mT.contiguous().mT if turned else state.clone()
        return function(state, x, **rest, dt_softplus=True), state

    def theirs(state, **rest):  # It writes over a state that its own backward needs.
        class Updated(torch.Tensor):
            def copy_(self, new):
                updated.append(new)

        updated = []
        y = module(state.as_subclass(Updated), rest.pop("x"), **rest, dt_softplus=True)
        return y.as_subclass(torch.Tensor), updated[0].as_subclass(torch.Tensor)

    assert_agree(partial(step, scans.selective_state_update), theirs, inputs)

    pool, rows = randn(4, *shape, 5), torch.tensor([3, 1], dtype=torch.int32)
    before, rest = pool.clone(), {name: x for name, x in inputs.items() if name != "state"}
    y = scans.selective_state_update(pool, **rest, dt_softplus=True, state_batch_indices=rows)
    expected, before[rows] = theirs(before[rows], **rest)
    assert_near(y, expected)
    assert_near(pool, before)


def mamba2_inputs(rows):
    steps = {"x": randn(rows, T, H, V), "dt": randn(rows, T, H), "z": randn(rows, T, H, V)}
    steps |= {"B": randn(rows, T, 2, K), "C": randn(rows, T, 2, K)}
    return steps | {
        "A": -rand(H),
        "D": randn(H),
        "dt_bias": randn(H),
        "initial_states": randn(rows, H, V, K),
    }


MAMBA2 = {
    "chunk_size": 16,
    "dt_softplus": True,
    "dt_limit": (0.1, 2.0),
    "return_final_states": True,
}


def their_mamba2(x, z, **rest):
    y, state = their_chunk_scan(x, **rest, **MAMBA2)
    return y * functional.silu(z), state


def test_mamba2():
    assert_agree(partial(scans.mamba_chunk_scan_combined, **MAMBA2), their_mamba2, mamba2_inputs(N))
    inputs, d = mamba2_inputs(N), randn(H, V)
    y = scans.mamba_chunk_scan_combined(**inputs | {"D": d, "z": None}, **MAMBA2)[0]
    bare = scans.mamba_chunk_scan_combined(**inputs | {"D": None, "z": None}, **MAMBA2)[0]
    assert_near(y, bare + d * inputs["x"])


@pytest.mark.parametrize("with_bounds", [False, True])
def test_mamba2_keeps_sequences_apart(with_bounds):
    def theirs(A, D, dt_bias, initial_states, **steps):
        ys, states = zip(*(
            their_mamba2(**{name: x[:, span] for name, x in steps.items()}, A=A, D=D, dt_bias=dt_bias,
                         initial_states=initial_states if span.start == 0 else None)
            for span in spans()
        ))  # fmt: skip
        each = torch.cat([states[0], torch.zeros_like(states[0]), *states[1:]])
        return torch.cat(ys, 1), states[-1], each if with_bounds else None

    rows = 1 if with_bounds else N
    options = (
        {"cu_seqlens": torch.tensor(BOUNDS), "return_varlen_states": True} if with_bounds else {}
    )
    ours = partial(scans.mamba_chunk_scan_combined, **MAMBA2, seq_idx=seq_idx(rows), **options)
    assert_agree(ours, theirs, mamba2_inputs(rows))


# ---- Convolution


@pytest.mark.parametrize("activation", [None, "silu"])
@pytest.mark.parametrize("steps", [1, 2, T])
def test_causal_conv1d(activation, steps):
    def theirs(x, weight, bias, initial_states):
        whole = torch.cat([initial_states, x], 2)
        return their_conv(whole, weight, bias, activation)[..., 3:], whole[..., -3:]

    inputs = {
        "x": randn(N, 6, steps),
        "weight": randn(6, 4),
        "bias": randn(6),
        "initial_states": randn(N, 6, 3),
    }
    assert_agree(
        partial(scans.causal_conv1d_fn, activation=activation, return_final_states=True),
        theirs,
        inputs,
    )
    out = torch.empty(N, 6, 3)
    assert (
        scans.causal_conv1d_fn(**inputs, return_final_states=True, final_states_out=out)[1] is out
    )
    assert torch.equal(out, theirs(**inputs)[1])


def test_causal_conv1d_keeps_sequences_apart_and_zeroes_padding():
    def theirs(x, weight, bias):
        ys = [their_conv(x[..., span], weight, bias, "silu") for span in spans()]
        return torch.cat([ys[0], 0 * ys[1], *ys[2:]], 2)

    indices = seq_idx(N).masked_fill(seq_idx(N) == 2, -1)
    inputs = {"x": randn(N, 6, T), "weight": randn(6, 4), "bias": randn(6)}
    assert_agree(
        partial(scans.causal_conv1d_fn, activation="swish", seq_idx=indices), theirs, inputs
    )


@pytest.mark.parametrize("length", [3, 4, 9])
@pytest.mark.parametrize("steps", [1, 3, 4, 11])
def test_causal_conv1d_update(length, steps):
    def update(function, x, state, weight, bias):
        state = state.clone()
        return function(x, state, weight, bias, "silu"), state

    theirs = partial(update, modeling_mamba.causal_conv1d_update)
    inputs = {
        "x": randn(N, 6, steps),
        "state": randn(N, 6, length),
        "weight": randn(6, 4),
        "bias": randn(6),
    }
    assert_agree(partial(update, scans.causal_conv1d_update), theirs, inputs)

    # In a ring, step t is at t modulo the length.
    (x, state, weight, bias), (y, last) = inputs.values(), theirs(**inputs)
    rows, seen = torch.tensor([2, 0], dtype=torch.int32), torch.tensor([5, 0], dtype=torch.int32)
    pool = torch.zeros(3, 6, length)
    pool[2], pool[0] = state[0].roll(5, 1), state[1]
    found = scans.causal_conv1d_update(x.squeeze(2), pool, weight, bias, "silu", seen, rows)
    assert_near(found, y.squeeze(2))
    assert torch.equal(
        pool, torch.stack([last[1].roll(steps, 1), 0 * last[0], last[0].roll(5 + steps, 1)])
    )


# ---- fla


def fla_inputs(*key_axis, rows=N, key_heads=H, states=N):
    q, k = (functional.normalize(randn(rows, T, key_heads, K), dim=3) for _ in "qk")
    gates = {"g": -rand(rows, T, H, *key_axis), "beta": 2 * rand(rows, T, H)}
    return {
        "q": q,
        "k": k,
        "v": randn(rows, T, H, V),
        **gates,
        "initial_state": randn(states, H, K, V),
    }


@pytest.mark.parametrize(
    "ours", [scans.chunk_gated_delta_rule, scans.fused_recurrent_gated_delta_rule]
)
def test_gated_delta_rule(ours):
    ours = partial(ours, output_final_state=True)
    naive = partial(naive_recurrent_gated_delta_rule, output_final_state=True)
    assert_agree(partial(ours, scale=0.7), partial(naive, scale=0.7), fla_inputs())

    def transformers(q, k, v, **rest):
        function = modeling_qwen3_5.torch_recurrent_gated_delta_rule
        return function(
            3 * q, 3 * k, v, **rest, output_final_state=True, use_qk_l2norm_in_kernel=True
        )

    def normalised(q, k, **rest):
        return ours(3 * q, 3 * k, **rest, use_qk_l2norm_in_kernel=True)

    assert_agree(normalised, transformers, fla_inputs(key_heads=2))

    def gated(g, beta, A_log, dt_bias, initial_state, **rest):
        y, state = naive(
            **rest,
            g=naive_gdn_gate(g, A_log, dt_bias),
            beta=2 * beta.sigmoid(),
            initial_state=initial_state.mT,
        )
        return y, state.mT

    flags = (
        "use_gate_in_kernel",
        "use_beta_sigmoid_in_kernel",
        "allow_neg_eigval",
        "state_v_first",
    )
    more = {"A_log": randn(H), "dt_bias": randn(H), "initial_state": randn(N, H, V, K)}
    assert_agree(partial(ours, **dict.fromkeys(flags, True)), gated, fla_inputs() | more)


def test_both_decays_of_the_gated_delta_rule():
    def theirs(g, gk, **rest):
        return naive_recurrent_kda(**rest, g=g[..., None] + gk)

    assert_agree(
        scans.fused_recurrent_gated_delta_rule, theirs, fla_inputs() | {"gk": -rand(N, T, H, K)}
    )


@pytest.mark.parametrize("ours", [scans.chunk_kda, scans.fused_recurrent_kda])
@pytest.mark.parametrize("lower_bound", [None, -4.0])
def test_kda(ours, lower_bound):
    ours, naive = (partial(f, output_final_state=True) for f in (ours, naive_recurrent_kda))
    assert_agree(ours, naive, fla_inputs(K, key_heads=2))
    gate = (
        naive_kda_gate
        if lower_bound is None
        else partial(naive_kda_lowerbound_gate, lower_bound=lower_bound)
    )

    def gated(g, A_log, dt_bias, **rest):
        return naive(**rest, g=gate(g, A_log, dt_bias))

    inputs = fla_inputs(K) | {"A_log": randn(H), "dt_bias": randn(H * K)}
    assert_agree(partial(ours, use_gate_in_kernel=True, lower_bound=lower_bound), gated, inputs)


@pytest.mark.parametrize("ours", [scans.chunk_gla, scans.fused_recurrent_gla])
def test_gla(ours):
    def call(function, q, k, v, g, initial_state):
        return function(q, k, v, g, initial_state=initial_state, output_final_state=True)

    inputs = {name: tensor for name, tensor in fla_inputs(K).items() if name != "beta"}
    assert_agree(partial(call, ours), partial(call, naive_recurrent_gla), inputs)


@pytest.mark.parametrize(
    "ours, scale", [(scans.chunk_rwkv7, K**0.5), (scans.fused_recurrent_rwkv7, 1)]
)
def test_rwkv7(ours, scale):
    def theirs(r, w, k, v, a, b, initial_state):
        y, state = dplr_recurrence(*(x.transpose(1, 2) for x in (r, k, v, a, b, w)), initial_state)
        return scale * y.transpose(1, 2), state

    q, k, v, g, _, state = fla_inputs(K).values()
    inputs = {
        "r": q,
        "w": g,
        "k": k,
        "v": v,
        "a": -k,
        "b": k * rand(k.shape),
        "initial_state": state,
    }
    assert_agree(partial(ours, output_final_state=True), theirs, inputs)


@pytest.mark.parametrize("bounds", [BOUNDS, [2, 30, 60]])
def test_cu_seqlens(bounds):
    def theirs(initial_state, **steps):
        ys, states = zip(*(
            naive_recurrent_kda(**{name: x[:, begin:end] for name, x in steps.items()},
                                initial_state=initial_state[[n]], output_final_state=True)
            for n, (begin, end) in enumerate(pairwise(bounds))
        ))  # fmt: skip
        return functional.pad(torch.cat(ys, 1), (0, 0, 0, 0, bounds[0], T - bounds[-1])), torch.cat(
            states
        )

    ours = partial(scans.chunk_kda, output_final_state=True, cu_seqlens=torch.tensor(bounds))
    assert_agree(ours, theirs, fla_inputs(K, rows=1, states=len(bounds) - 1))


# ---- mLSTM


def mlstm_inputs(*steps):
    gates = {"i": 3 * randn(N, H, *steps or [1]), "f": 2 + 2 * randn(N, H, *steps or [1])}
    return {
        "q": rand(N, H, *steps, K),
        "k": rand(N, H, *steps, K),
        "v": randn(N, H, *steps, V),
    } | gates


@pytest.mark.parametrize(
    "theirs", [mlstm_chunkwise__native_autograd, mlstm_recurrent_sequence__native_fw]
)
@pytest.mark.parametrize("has_states", [False, True])
def test_mlstm(theirs, has_states):
    states = {
        "c_initial": randn(N, H, K, V),
        "n_initial": rand(N, H, K),
        "m_initial": randn(N, H, 1),
    }
    functions = (
        partial(f, return_last_states=True) for f in (getattr(scans, theirs.__name__), theirs)
    )
    assert_agree(*functions, mlstm_inputs(128) | (states if has_states else {}), 1e-4)


def test_mlstm_step():
    states = {"c": randn(N, H, K, V), "n": rand(N, H, K), "m": randn(N, H, 1)}
    assert_agree(
        scans.mlstm_recurrent_step__native, mlstm_recurrent_step__native, mlstm_inputs() | states
    )


def test_mlstm_with_gates_that_would_overflow():
    inputs = mlstm_inputs(T)
    inputs["i"][..., 10], inputs["i"][..., 20], inputs["f"][..., 30] = 200, -torch.inf, -torch.inf
    assert_near(
        scans.mlstm_recurrent_sequence__native_fw(**inputs),
        mlstm_recurrent_sequence__native_fw(**inputs),
        1e-4,
    )


# ---- ONNX


def test_onnx_linear_attention():
    cases = backend_cases("LinearAttention")
    assert len(cases) >= 10
    for case in cases:
        [node], [(inputs, outputs)] = case.model.graph.node, case.data_sets
        options = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        values = iter(torch.from_numpy(np.asarray(x, np.float32)) for x in inputs)
        q, k, v, state, g, beta = [
            next(values) if name else None for name in [*node.input, "", "", ""][:6]
        ]
        key_heads = options["kv_num_heads"]
        heads = options.get("v_num_heads") or key_heads
        q, k, v = (
            x.unflatten(2, (n, x.shape[2] // n))
            for x, n in ((q, options["q_num_heads"]), (k, key_heads), (v, heads))
        )
        if g is not None:
            g = g.unflatten(2, (heads, g.shape[2] // heads)).expand(*v.shape[:3], k.shape[3])
        beta = None if beta is None else beta.expand(v.shape[:3])
        rest = {
            "scale": options.get("scale") or None,
            "initial_state": state,
            "output_final_state": True,
        }
        # Where query heads share a state, each of them is a call.
        results = [
            scans.fused_recurrent_gla(some, k, v, g, **rest)
            if beta is None
            else scans.fused_recurrent_gated_delta_rule(some, k, v, gk=g, beta=beta, **rest)
            for some in q.unflatten(2, (key_heads, q.shape[2] // key_heads)).unbind(3)
        ]
        y = torch.stack([y for y, _ in results], 3).flatten(2)
        for found, expected in zip((y, results[0][1]), outputs):
            tolerance = 2e-5 if expected.dtype == np.float32 else 4e-3
            assert_near(
                found, torch.from_numpy(np.asarray(expected, np.float32)), tolerance, case.name
            )
