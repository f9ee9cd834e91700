"""rnnkit.torch.scans under PyTorch's other machinery, and what it refuses."""

import io

import pytest
import torch
from agreement import assert_agree, assert_near, outputs_and_gradients, tensors_in
from torch import rand, randn
from torch.utils.checkpoint import checkpoint

from rnnkit.torch import scans

BOUNDS = torch.tensor([0, 2, 5])


def mamba(x, a, b):
    x = scans.causal_conv1d_fn(
        x, a, activation="silu", seq_idx=torch.arange(x.shape[2]).expand(2, -1) // 4
    )
    return scans.selective_scan_fn(x, x, a, b, b, z=x, delta_softplus=True, return_last_state=True)


def steps(x, a, b):
    past, state = x[..., :3].clone(), x[..., :3].clone()
    first = scans.causal_conv1d_update(x[..., 3], past, a)
    y = scans.selective_state_update(state, first, first, a, b[..., 0], b[..., 1], dt_softplus=True)
    return y, past, state


def mamba2(x, g, b):
    return scans.mamba_chunk_scan_combined(
        x, -g, g[0, 0], b, b, 8, D=g[0, 1], return_final_states=True
    )


def delta(x, g, b):
    options = {"output_final_state": True, "use_qk_l2norm_in_kernel": True, "cu_seqlens": BOUNDS}
    return scans.chunk_gated_delta_rule(b, b.flip(3), x, g, -g, **options)


def mlstm(x, g):
    return scans.mlstm_chunkwise__native_autograd(
        x.abs(), x.abs(), x, g, -g, return_last_states=True
    )


FUNCTIONS = [mamba, steps, mamba2, delta, mlstm]
every_function = pytest.mark.parametrize("function", FUNCTIONS)


def inputs_for(function, dtype=torch.float32, count=6):
    if function in (mamba, steps):
        inputs = {"x": randn(2, 4, count), "a": -rand(4, 3), "b": randn(2, 3, count)}
    else:
        inputs = {"x": randn(1, count, 2, 3), "g": -rand(1, count, 2), "b": randn(1, count, 1, 4)}
    inputs = {name: tensor.to(dtype) for name, tensor in inputs.items()}
    return {name: x for name, x in inputs.items() if function is not mlstm or name != "b"}


@every_function
def test_gradcheck_in_double(function):
    inputs = [x.requires_grad_() for x in inputs_for(function, torch.float64).values()]
    assert torch.autograd.gradcheck(lambda *x: tuple(tensors_in(function(*x))), inputs)


@every_function
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compile(function, backend):
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend=backend)
    for count in (6,) if backend == "inductor" else (6, 7, 9):  # Then its size is symbolic.
        inputs = inputs_for(function, count=count)
        ours, theirs = (outputs_and_gradients(f, inputs) for f in (compiled, function))
        for name, expected in theirs.items():
            assert_near(ours[name], expected, name=name)


@every_function
def test_checkpoints_and_hooks_change_nothing(function):
    def copying(**inputs):  # Copies lose the reserve.
        with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda tensor: tensor):
            return function(**inputs)

    inputs = inputs_for(function)
    assert_agree(lambda **x: checkpoint(function, **x, use_reentrant=False), function, inputs, 0)
    assert_agree(copying, function, inputs, 0)


def test_backward_does_not_run_forward_again(monkeypatch):
    y = delta(**{name: x.requires_grad_() for name, x in inputs_for(delta).items()})[0]
    monkeypatch.delattr(scans._calls.Job, "forward")
    y.sum().backward(retain_graph=True)
    y.sum().backward()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_types(dtype):
    for function, float_outputs in (
        (mamba, [1]),
        (steps, []),
        (mamba2, [1]),
        (delta, [1]),
        (mlstm, []),
    ):
        inputs = inputs_for(function, dtype)
        found = outputs_and_gradients(function, inputs)
        exact = tensors_in(function(**{name: x.float() for name, x in inputs.items()}))
        for n, expected in enumerate(exact):
            assert found[f"output {n}"].dtype == (torch.float32 if n in float_outputs else dtype)
            assert_near(found[f"output {n}"], expected, 2 * torch.finfo(dtype).eps)
        assert all(found[name].dtype == dtype for name in inputs)
    inputs = inputs_for(mamba2)
    with torch.autocast("cpu", dtype):
        y = mamba2(**inputs)[0]
    assert torch.equal(y, mamba2(**inputs)[0])


def test_export():
    class Module(torch.nn.Module):
        def forward(self, x, a, b):
            return mamba(x, a, b)

    file, length = io.BytesIO(), torch.export.Dim.DYNAMIC
    sizes = {"x": {2: length}, "a": None, "b": {2: length}}
    torch.export.save(
        torch.export.export(Module(), (), inputs_for(mamba), dynamic_shapes=sizes), file
    )
    assert_agree(torch.export.load(file).module(), mamba, inputs_for(mamba, count=11), 0)


def test_threads_change_no_bit():
    inputs = {"x": randn(1, 300, 8, 64), "g": -rand(1, 300, 8), "b": randn(1, 300, 1, 64)}

    def function(x, g, b):
        return scans.chunk_gated_delta_rule(b, b, x, g, -g, use_qk_l2norm_in_kernel=True)

    before, results = torch.get_num_threads(), []
    for count in (1, 3):
        torch.set_num_threads(count)
        results.append(outputs_and_gradients(function, inputs))
    torch.set_num_threads(before)
    assert all(torch.equal(results[0][name], tensor) for name, tensor in results[1].items())


def test_an_update_is_seen_by_autograd():
    x, a, b = inputs_for(steps).values()
    state, weight = randn(2, 4, 3), randn(()).requires_grad_()
    loss = (state * weight).sum()
    scans.selective_state_update(state, x[..., 0], x[..., 1], a, b[..., 0], b[..., 1])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_an_inference_tensor_is_not_updated_outside_that_mode():
    with torch.inference_mode():
        state = torch.ones(2, 4, 4)
    with pytest.raises(RuntimeError, match="inference tensor"):
        scans.causal_conv1d_update(randn(2, 4), state, randn(4, 3))
    assert state.eq(1).all()


@pytest.mark.parametrize("compiles", [False, True])
def test_a_ring_in_a_pool_with_padding(compiles):
    def update(x, pool, weight):
        pool, seen, rows = pool.clone(), torch.tensor([1, 7, 2]), torch.tensor([2, -1, 1])
        return scans.causal_conv1d_update(x, pool, weight, None, "silu", seen, rows), pool

    inputs = [randn(shape).double().requires_grad_() for shape in ((3, 4), (3, 4, 5), (4, 3))]
    if compiles:
        update = torch.compile(update, fullgraph=True, backend="aot_eager")
    y, pool = update(*inputs)
    assert y.ne(0).any(1).tolist() == [True, False, True]
    assert pool.ne(inputs[1]).flatten(1).any(1).tolist() == [False, True, True]
    assert compiles or torch.autograd.gradcheck(update, inputs)


def test_nan_in_padding_reaches_no_gradient():
    def convolve(x, weight):
        return scans.causal_conv1d_fn(
            x, weight, None, torch.tensor([[0, 0, 1, -1]]), activation="silu"
        )

    inputs = {"x": randn(1, 3, 4).index_fill(2, torch.tensor(3), torch.nan), "weight": randn(3, 2)}
    assert all(x.isfinite().all() for x in outputs_and_gradients(convolve, inputs).values())


def test_no_steps_pass_the_state_through():
    q, state = randn(2, 0, 2, 3), randn(2, 2, 3, 3, requires_grad=True)
    y, last = scans.chunk_gla(q, q, q, q, initial_state=state, output_final_state=True)
    assert y.shape == q.shape and torch.equal(last, state)
    assert torch.equal(torch.autograd.grad(last, state, last)[0], state)


@every_function
def test_other_derivatives_raise(function):
    inputs = inputs_for(function)
    x = inputs.pop("x").requires_grad_()
    [grad] = torch.autograd.grad(function(x, **inputs)[0].sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        grad.square().sum().backward()
    with pytest.raises(NotImplementedError, match="forward mode"):
        torch.func.jvp(lambda some: function(some, **inputs)[0], (x,), (x,))


def test_refusals():
    q, g, x, a = randn(1, 5, 2, 3), -rand(1, 5, 2), randn(1, 4, 5), -rand(4, 3)
    b, state = randn(1, 3, 5), randn(1, 4, 3)

    def delta_rule(**options):
        return lambda: scans.chunk_gated_delta_rule(q, q, q, g, g, **options)

    for call, message in [
        (delta_rule(head_first=True), "does not support head_first"),
        (delta_rule(return_intermediate_states=True), "return_intermediate_states"),
        (delta_rule(cu_seq_lens=BOUNDS), "unexpected keyword argument 'cu_seq_lens'"),
        (delta_rule(lower_bound=-5), "lower_bound is for KDA"),
        (lambda: scans.chunk_kda(q, q, q, g, g), "g .* needs the axes N, T, H, K"),
        (lambda: scans.chunk_rwkv7(q, q, q, q, q[..., 1:], q), "^a has the shape"),
        (
            lambda: scans.mamba_chunk_scan_combined(
                q, g[..., :1], g[0, 0], q, q, 8, dt_bias=g[0, 0]
            ),
            "dt has",
        ),
        (
            lambda: scans.selective_state_update(randn(1, 2, 3, 4), q[:, 0], q[:, 0].mT, a, a, a),
            "dt has",
        ),
        (
            lambda: torch.ops.rnnkit.causal_conv_backward(
                x.mT, a, None, None, None, None, False, x, x.mT[:, 1:], None, [True] + 3 * [False]
            ),
            "dy has",
        ),
        (delta_rule(A_log=g[0, 0]), "need use_gate_in_kernel"),
        (delta_rule(allow_neg_eigval=True), "needs use_beta_sigmoid_in_kernel"),
        (delta_rule(cu_seqlens=torch.tensor([0, 6])), r"rise within \[0, 5\]"),
        (delta_rule(cu_seqlens=torch.tensor([0, 3, 2])), "rise within"),
        (delta_rule(cu_seqlens=BOUNDS.float()), "int32 or int64"),
        (
            delta_rule(cu_seqlens=BOUNDS, initial_state=randn(1, 2, 3, 3)),
            "2 sequences, but the state has 1",
        ),
        (delta_rule(initial_state=randn(1, 2, 3, 4)), r"state has the shape \(1, 2, 3, 4\)"),
        (lambda: scans.fused_recurrent_gla(q, q, q, gv=q), "does not support gv"),
        (lambda: scans.fused_recurrent_gla(q, q, q, reverse=True), "does not support reverse"),
        (lambda: scans.fused_recurrent_gated_delta_rule(q, q, q, beta=q), "beta has the shape"),
        (lambda: scans.chunk_gla(q, q, q.long(), q), "not torch.int64"),
        (lambda: scans.selective_scan_fn(x, x, a.cfloat(), b, b), "not torch.complex64"),
        (lambda: scans.selective_scan_fn(x, x, a, b[..., 1:], b), r"B has the shape \(1, 3, 4\)"),
        (lambda: scans.mamba_chunk_scan_combined(q, g, g[0, 0, :1], q, q, 8), "A has the shape"),
        (lambda: scans.causal_conv1d_fn(x, a, activation="relu"), "activation is 'relu'"),
        (lambda: scans.causal_conv1d_fn(x, a, seq_idx=torch.zeros(1, 4)), "has the shape"),
        (lambda: scans.causal_conv1d_update(x, state[..., :1], a), "has 1 steps, but needs 2"),
        (lambda: scans.causal_conv1d_update(x, state, a, a[0]), "bias has the shape"),
    ]:
        before = state.clone()
        with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
            call()
        assert torch.equal(state, before)
