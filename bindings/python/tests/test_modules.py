"""LSTM, GRU and RNN in eager mode, against torch.nn."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence
from torch.utils.checkpoint import checkpoint
from twins import (
    KINDS,
    assert_same,
    assert_same_training,
    floats,
    loss_of,
    random_state,
    runs_on_kernels,
    twins,
    with_gradients,
)

import rnnkit.torch

each_kind = pytest.mark.parametrize("kind", KINDS)
DEEP = {"num_layers": 2, "bidirectional": True}


def random_x(*rows, dtype=torch.float64):
    return torch.randn(*rows, 4, dtype=dtype, requires_grad=True)


@each_kind
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("options", [{}, {**DEEP, "batch_first": True}])
def test_outputs_and_gradients_are_torchs(kind, dtype, options):
    ours, theirs = twins(kind, dtype, **options)
    x = random_x(3, 3, dtype=dtype)
    assert runs_on_kernels(ours(x)[0])
    assert ours(x)[0].stride() == theirs(x)[0].stride()
    assert_same_training(ours, theirs, x)
    assert_same_training(ours, theirs, x, random_state(ours, 3))
    assert_same_training(ours, theirs, x[0], random_state(ours))
    assert_same_training(ours, theirs, x.repeat(1, 1, 2)[..., ::2])
    assert_same_training(ours, theirs, x[:1].expand(2, -1, -1))
    with torch.inference_mode():
        assert_same(ours.eval()(x), theirs(x))


@each_kind
def test_packed_input_and_lengths(kind):
    ours, theirs = twins(kind, **DEEP)
    x, state, lengths = random_x(5, 3), random_state(ours, 3), torch.tensor([2, 5, 3])

    def packed(module):
        y, last = module(pack_padded_sequence(x, lengths, enforce_sorted=False), state)
        return with_gradients(module, (pad_packed_sequence(y)[0], last), x, state)

    expected = packed(theirs)
    assert_same(packed(ours), expected)
    padded = x.masked_fill((torch.arange(5)[:, None] >= lengths)[..., None], torch.nan)
    assert_same(with_gradients(ours, ours(padded, state, lengths=lengths), x, state), expected)


@pytest.mark.parametrize("lengths", [[1], [4, 4, 4], [5, 3, 3, 1], [6, 1, 1]])
@pytest.mark.parametrize("has_state", [False, True])
def test_sorted_packed_input(lengths, has_state):
    ours, theirs = twins("projected", batch_first=True, **DEEP)
    packed = pack_padded_sequence(random_x(6, len(lengths)).detach(), lengths)
    packed.data.requires_grad_()
    state = random_state(ours, len(lengths)) if has_state else None
    assert_same_training(ours, theirs, packed, state)
    assert_same(torch.func.functionalize(ours)(packed, state), theirs(packed, state))


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("features", "h", "c"),
    [(5, (3, 6), (3, 6)), (4, (4, 6), (3, 6)), (4, (3, 6), (4, 6)), (4, (3, 6), (3, 5))],
)
def test_packed_input_of_the_wrong_shape_raises(features, h, c, is_sorted):
    packed = pack_padded_sequence(torch.zeros(5, 3, features), [5, 3, 2], enforce_sorted=is_sorted)
    with pytest.raises(RuntimeError, match="Expected"):
        rnnkit.torch.LSTM(4, 6)(packed, (torch.zeros(1, *h), torch.zeros(1, *c)))


def test_resets_cut_a_sequence_into_episodes():
    ours, theirs = twins("lstm", batch_first=True, **DEEP)
    x = random_x(1, 5)
    y, _ = ours(x, resets=torch.tensor([[0, 0, 1, 0, 0]]))
    assert_same(y, torch.cat([theirs(x[:, :2])[0], theirs(x[:, 2:])[0]], 1))


def test_packed_input_takes_memory_for_its_real_rows():
    lstm = rnnkit.torch.LSTM(4, 16)
    batch_sizes = torch.tensor([2000] + [1] * 1999)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: saved.append(t.nbytes) or t, lambda t: t
    ):
        lstm(PackedSequence(torch.randn(3999, 4), batch_sizes))
    assert 0 < max(saved) < 4e6


@pytest.mark.parametrize("batch_sizes", [[3, 1, 2], [3, 2], [6, 0], [4, 4, -2], []])
def test_impossible_batch_sizes_raise(batch_sizes):
    packed = PackedSequence(torch.randn(6, 4), torch.tensor(batch_sizes, dtype=torch.int64))
    with pytest.raises(ValueError, match="batch_sizes"):
        rnnkit.torch.GRU(4, 6)(packed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input": torch.zeros(5, 3, 7)}, "Expected 4, got 7"),
        ({"input": torch.zeros(4)}, "2D or 3D"),
        ({"input": torch.zeros(5, 3, 4).double()}, "float64"),
        ({"hx": torch.zeros(1, 2, 6)}, "Expected hidden size"),
        ({"hx": torch.zeros(3, 6)}, "should also be 3-D"),
        ({"lengths": [1, 6, 2]}, r"lengths has 6, outside \[0, 5\]"),
        ({"lengths": [1, 2]}, "lengths has the shape"),
        ({"lengths": [1.0, 2.0, 2.0]}, "not an integer type"),
        ({"resets": torch.zeros(3, 5)}, "resets has the shape"),
    ],
)
def test_bad_input_names_the_cause(arguments, message):
    with pytest.raises((RuntimeError, ValueError, TypeError), match=message):
        rnnkit.torch.GRU(4, 6)(**{"input": torch.zeros(5, 3, 4), **arguments})


def test_a_weight_of_the_wrong_shape_raises():
    gru = rnnkit.torch.GRU(4, 6)
    gru.weight_hh_l0.data = torch.zeros(18, 5)
    with pytest.raises(RuntimeError, match="shapes"):
        gru(torch.zeros(5, 3, 4))


@each_kind
def test_second_derivatives(kind):
    x = random_x(3, 2)

    def penalised(module):
        state = torch.utils._pytree.tree_map(lambda s: s.detach() * x.sum(), first)
        (slope,) = torch.autograd.grad(loss_of(module(x, state)), x, create_graph=True)
        return with_gradients(module, slope, x)

    ours, theirs = twins(kind, **DEEP)
    first = random_state(ours, 2)
    assert_same(penalised(ours), penalised(theirs))


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_graph_of_the_gradient_has_the_same_dropout_and_rows(is_packed):
    ours, _ = twins("lstm", dropout=0.5, **DEEP)
    x, lengths = random_x(5, 3), torch.tensor([5, 3, 1])
    if is_packed:
        result = ours(pack_padded_sequence(x, lengths), random_state(ours, 3))
    else:
        result = ours(x, random_state(ours, 3), lengths=lengths, resets=torch.rand(5, 3) < 0.4)
    loss, wanted = loss_of(result), [x, *ours.parameters()]
    expected = torch.autograd.grad(loss, wanted, retain_graph=True)
    assert_same(torch.autograd.grad(loss, wanted, create_graph=True), expected)


def test_dropout_follows_the_seed_and_the_mode():
    ours, theirs = twins("gru", dropout=0.5, num_layers=2)
    x = random_x(5, 3)
    outputs = [(torch.manual_seed(seed), ours(x)[0])[1] for seed in (1, 1, 2)]
    assert torch.equal(outputs[0], outputs[1]) and not torch.equal(outputs[0], outputs[2])
    torch.manual_seed(1)
    with torch.no_grad():
        assert torch.equal(ours(x)[0], outputs[0])
    assert_same(ours.eval()(x), theirs.eval()(x))


@each_kind
def test_the_other_ways_to_differentiate(kind):
    x, tangent = random_x(3, 2).detach(), random_x(3, 2).detach()

    def derivatives(module):
        def y(x):
            return module(x)[0]

        def loss(params):
            return loss_of(torch.func.functional_call(module, params, x))

        with forward_ad.dual_level():
            forward = forward_ad.unpack_dual(y(forward_ad.make_dual(x, tangent))).tangent
        leaf = x.clone().requires_grad_()
        return [
            forward,
            torch.autograd.functional.jacobian(y, x, vectorize=True),
            torch.func.jacrev(y)(x),
            torch.func.jvp(y, (x,), (tangent,)),
            torch.func.grad(loss)(dict(module.named_parameters())),
            with_gradients(module, checkpoint(y, leaf, use_reentrant=False), leaf),
        ]

    assert_same(*map(derivatives, twins(kind, **DEEP)))


@each_kind
def test_per_sample_gradients(kind):
    ours, theirs = twins(kind)
    x = random_x(3, 5)
    gradient = torch.func.grad(lambda p, row: loss_of(torch.func.functional_call(ours, p, row)))
    found = torch.vmap(gradient, (None, 0))(dict(ours.named_parameters()), x)
    expected = torch.autograd.grad(loss_of(theirs(x[1])), list(theirs.parameters()))
    assert_same([grads[1] for grads in found.values()], list(expected))


@each_kind
@pytest.mark.parametrize("has_state", [False, True])
def test_autocast_with_a_linear_in_front(kind, has_state):
    ours, theirs = twins(kind, torch.float32)
    front, x = nn.Linear(4, 4), random_x(5, 3, dtype=torch.float32)
    state = random_state(ours, 3) if has_state else None
    with torch.autocast("cpu"):
        results = [ours(front(x), state), theirs(front(x), state)]
    assert runs_on_kernels(results[0][0])
    torch.testing.assert_close(
        floats(results[0])[0].float(), results[1][0].float(), atol=0.03, rtol=0.03
    )
    # Without bfloat16 instructions, PyTorch's LSTM takes another path, with other types.
    if kind != "lstm" or not has_state:
        assert [t.dtype for t in floats(results[0])] == [t.dtype for t in floats(results[1])]
    results[0][0].sum().backward()
    assert front.weight.grad.abs().sum() > 0 and ours.weight_hh_l0.grad.dtype == torch.float32


def test_other_devices_and_types_fall_back():
    lstm = rnnkit.torch.LSTM(4, 6, device="meta")
    x = torch.empty(5, 3, 4, device="meta")
    assert lstm(x)[0].shape == lstm(x, lengths=[1, 2, 3])[0].shape == (5, 3, 6)
    ours, theirs = twins("gru", torch.bfloat16)
    x = random_x(5, 3, dtype=torch.bfloat16)
    assert torch.equal(ours(x)[0], theirs(x)[0])


@pytest.mark.parametrize("precision", ["full", "int8"])
@torch.no_grad()
def test_packed_weights_are_kept_and_never_stale(precision, monkeypatch):
    gru, x = rnnkit.torch.GRU(40, 200, precision=precision).eval(), torch.randn(5, 2, 40)
    packs, prepack = [], rnnkit._native.prepack
    monkeypatch.setattr(rnnkit._native, "prepack", lambda *a: packs.append(1) or prepack(*a))
    alias = gru.weight_hh_l0.numpy()
    changes = [
        lambda: gru.weight_ih_l0.mul_(2),
        lambda: gru.bias_hh_l0.data[-1:].add_(1),
        lambda: alias.__setitem__((599, 199), 3),
        lambda: alias.__setitem__([0, 400], alias[[400, 0]]),
        lambda: setattr(gru, "precision", "bfloat16"),
        lambda: gru.load_state_dict(nn.GRU(40, 200).state_dict(), assign=True),
    ]
    for change in changes:
        before = gru(x)[0]
        change()
        packs.clear()
        assert torch.equal(gru(x)[0], copy.deepcopy(gru).train()(x)[0])
        assert not torch.equal(gru(x)[0], before)
        assert len(packs) == 1


def test_precisions_and_checkpoints():
    theirs, x = nn.LSTM(64, 64), torch.randn(70, 8, 64)

    def trained(**options):
        module = rnnkit.torch.convert(copy.deepcopy(theirs), **options)
        return with_gradients(module, module(x))

    full = trained()
    assert all(map(torch.equal, trained(checkpoint_interval=8), full))
    for narrow, wide in zip(trained(precision="int16"), full):
        assert 0 < (narrow - wide).norm() < 1e-3 * wide.norm()
    y = rnnkit.torch.LSTM(64, 64, precision="int8")(x)[0]
    with pytest.raises(ValueError, match="(?i)int8"):
        y.sum().backward()
    with pytest.raises(ValueError, match="precision is 'half'"):
        rnnkit.torch.LSTM(4, 6, precision="half")


def test_parametrised_and_frozen_weights():
    ours, theirs = twins("lstm")
    for module in (ours, theirs):
        nn.utils.parametrizations.weight_norm(module, "weight_hh_l0")
        module.bias_ih_l0.requires_grad_(False)
    assert_same_training(ours, theirs, random_x(5, 3))


def test_a_weight_that_changes_before_backward_raises():
    ours, _ = twins("gru")
    y, _ = ours(random_x(5, 3))
    with torch.no_grad():
        ours.weight_hh_l0.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_weights_that_change_their_type_before_backward_raise():
    ours, _ = twins("gru")
    y, _ = ours(random_x(5, 3))
    ours.float()
    with pytest.raises(RuntimeError, match="between forward and backward"):
        y.sum().backward()


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="reads /proc")
def test_it_starts_no_threads_of_its_own():
    lstm, x = rnnkit.torch.LSTM(128, 128), torch.randn(20, 64, 128)
    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        (torch.rand(10**6) + 1).sum()
        before = len(os.listdir("/proc/self/task"))
        threaded = with_gradients(lstm, lstm(x))
        assert len(os.listdir("/proc/self/task")) == before
        torch.set_num_threads(1)
        assert all(map(torch.equal, with_gradients(lstm, lstm(x)), threaded))
    finally:
        torch.set_num_threads(usual)


DISTRIBUTED = """
import sys, torch, rnnkit.torch
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", f"file://{sys.argv[2]}", world_size=2, rank=rank)
torch.manual_seed(0)
lstm, x = torch.nn.LSTM(4, 6), torch.randn(5, 2, 4)
expected = torch.autograd.grad(lstm(x)[0].mean(), list(lstm.parameters()))
model = torch.nn.parallel.DistributedDataParallel(rnnkit.torch.convert(lstm))
for _ in range(2):
    model.zero_grad()
    model(x[:, rank])[0].mean().backward()
torch.testing.assert_close(tuple(p.grad for p in model.parameters()), expected)
torch.distributed.destroy_process_group()
"""


def test_distributed_data_parallel(tmp_path):
    ranks = [
        subprocess.Popen([sys.executable, "-c", DISTRIBUTED, rank, str(tmp_path / "store")])
        for rank in "01"
    ]
    assert [rank.wait(120) for rank in ranks] == [0, 0]


def test_the_numpy_calls_take_tensors_as_flags():
    config = rnnkit.Config("gru", 4, 6)
    params, x, resets = rnnkit.init_params(config), torch.randn(5, 3, 4), torch.eye(5, 3)
    found, expected = (
        rnnkit.forward(config, params, x, resets=r) for r in (resets, resets.numpy())
    )
    assert (found[0] == expected[0]).all()
