"""Recurrent as a module: its arguments and its states."""

import copy
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from loops import Cell, NormalisedLstm, assert_same_as_loop, cell_of, loop, randn
from torch import nn
from torch.nn import functional as F
from twins import assert_same, loss_of, with_gradients

from rnnkit.torch import Recurrent


@pytest.mark.parametrize("direction", ["forward", "reverse"])
def test_lengths_resets_and_direction(direction):
    cell, x, state = nn.GRUCell(4, 6).double(), randn(5, 2, 4), randn(2, 6)
    resets = torch.tensor([[0, 0, 1, 0, 0], [0, 0, 0, 0, 1]]).t()
    options = {"lengths": [5, 3], "resets": resets, "direction": direction}

    def episode(rows, sequence, has_state):
        flip = [0] if direction == "reverse" else []
        y, last = loop(cell, x[rows, sequence].flip(flip), state[sequence] * has_state)
        return y.flip(flip), last

    early = episode(slice(2), 0, direction == "forward")
    late = episode(slice(2, 5), 0, direction == "reverse")
    short = episode(slice(3), 1, True)
    y = torch.stack([torch.cat([early[0], late[0]]), F.pad(short[0], (0, 0, 0, 2))], 1)
    last = torch.stack([(late if direction == "forward" else early)[1], short[1]])
    expected = with_gradients(cell, (y, last), x, state)
    recurrent = Recurrent(cell)
    assert_same(with_gradients(cell, recurrent(x, state, **options), x, state), expected)
    # torch.func runs the cell itself.
    found = torch.func.grad(lambda x: loss_of(recurrent(x, state, **options)))(x)
    assert_same(found, expected[2])


def test_padding_gives_no_gradient_in_a_cell_that_is_undefined_at_zero():
    cell = Cell(lambda c, x, h: (c.ih(x / x.norm(dim=1, keepdim=True)) + c.hh(h)).tanh())
    recurrent, x, state = Recurrent(cell), randn(4, 3, 4), randn(3, 6)

    def loss(weights):
        return loss_of(torch.func.functional_call(recurrent, weights, (x, state), options))

    options, weights = {"lengths": [4, 2, 0]}, dict(recurrent.named_parameters())
    expected = torch.autograd.grad(loss(weights), [*weights.values()])
    assert_same(
        torch.autograd.grad(loss(weights), [*weights.values()], create_graph=True), expected
    )
    assert_same([*torch.func.grad(loss)(weights).values()], expected)


def test_second_derivatives():
    cell, x, state = NormalisedLstm(), randn(3, 2, 4), (randn(2, 6), randn(2, 6))

    def penalised(result):
        return with_gradients(cell, torch.autograd.grad(loss_of(result), x, create_graph=True), x)

    assert_same(penalised(Recurrent(cell)(x, state)), penalised(loop(cell, x, state)))


def test_it_copies_compiles_and_autocasts():
    recurrent, x = Recurrent(nn.LSTMCell(40, 48)), torch.randn(5, 3, 40)
    expected = recurrent(x)
    for other in (copy.deepcopy(recurrent), pickle.loads(pickle.dumps(recurrent))):
        assert_same(other(x), expected)
    assert_same(torch.compile(recurrent, backend="aot_eager")(x), expected)
    assert_same(
        torch.export.export(recurrent, (x, expected[1])).module()(x, expected[1]),
        recurrent(x, expected[1]),
    )
    with torch.autocast("cpu"):
        torch.testing.assert_close(recurrent(x.bfloat16()), expected, atol=0.01, rtol=0)
    error = (Recurrent(recurrent.cell, precision="int16")(x)[0] - expected[0]).abs().max()
    assert 0 < error < 1e-3


def test_a_state_of_none_is_only_taken_for_zeros():
    def learned(c, x, h):
        return (c.ih(x) + c.hh(c.first.expand(len(x), 6) if h is None else h)).tanh()

    cell = Cell(learned, first=nn.Parameter(torch.zeros(6)))
    with pytest.raises(ValueError, match="does not take None as zeros"):
        Recurrent(cell)(randn(3, 2, 4))
    with pytest.raises(ValueError, match="pass a state"):
        Recurrent(NormalisedLstm())(randn(3, 2, 4))


@pytest.mark.parametrize(
    "term",
    [
        lambda c, s, h: c.hh(s if h is None else h),
        lambda c, s, h: 0 if h is None else c.hh(h),
    ],
)
def test_a_state_of_none_is_not_judged_by_an_x_or_a_bias_of_zero(term):
    cell = Cell(lambda c, x, h: (s := c.ih(x)) + term(c, s, h))
    cell.ih.bias = None
    nn.init.zeros_(cell.hh.bias)
    with pytest.raises(ValueError, match="does not take None as zeros"):
        Recurrent(cell)(torch.zeros(3, 2, 4).double())


def test_a_cell_may_skip_a_product_for_a_state_of_none():
    cell = Cell(lambda c, x, h: (c.ih(x) if h is None else c.ih(x) + c.hh(h)).tanh())
    cell.hh.bias = None
    assert_same_as_loop(cell, randn(3, 2, 4), None)


def test_a_weight_that_no_gradient_reaches_gets_none():
    cell = cell_of(lambda c, s, h: s * c.gate(h).detach() * (s > c.level), gate=nn.Linear(6, 6))
    cell.level = nn.Parameter(randn(6))
    Recurrent(cell)(randn(3, 2, 4), randn(2, 6))[0].sum().backward()
    names = {name for name, weight in cell.named_parameters() if weight.grad is None}
    assert names == {"level", "gate.weight", "gate.bias"}


@pytest.mark.parametrize(("steps", "sequences"), [(0, 2), (3, 0)])
def test_an_empty_batch(steps, sequences):
    y, h = Recurrent(nn.GRUCell(4, 6).double())(randn(steps, sequences, 4), randn(sequences, 6))
    assert (y.shape, h.shape) == ((steps, sequences, 6), (sequences, 6))


def test_bad_shapes_raise():
    recurrent = Recurrent(nn.GRUCell(4, 6).double())
    with pytest.raises(ValueError, match=r"each \[2, ...\]"):
        recurrent(randn(3, 2, 4), randn(3, 6))
    with pytest.raises(ValueError, match=r"\[T, N, I\]"):
        recurrent(randn(3, 4))
    with pytest.raises(ValueError, match="takes a state of the shapes"):
        Recurrent(cell_of(lambda c, s, h: s[:, :3]))(randn(3, 2, 4), randn(2, 6))


def test_a_state_that_is_a_dict_is_matched_by_key():
    cell = Cell(lambda c, x, s: {"b": c.ih(x) + s["a"], "a": c.hh(s["b"])})
    x, state = randn(3, 2, 4), {"a": randn(2, 6), "b": randn(2, 6)}
    assert_same(Recurrent(cell)(x, state)[1], loop(cell, x, state)[1])


def test_the_last_state_detaches_in_place():
    y, h = Recurrent(nn.GRUCell(4, 6).double())(randn(3, 2, 4))
    assert not h.detach_().requires_grad and not y.detach_().requires_grad


def test_threads_may_make_the_first_call_together():
    cell = cell_of(lambda c, s, h: time.sleep(0.01) or s.tanh())
    recurrent, x, state, weight = Recurrent(cell), randn(3, 2, 4), randn(2, 6), cell.hh.weight
    expected = torch.autograd.grad(loss_of(loop(cell, x, state)), weight)
    with ThreadPoolExecutor(4) as pool:
        for result in list(pool.map(recurrent, [x] * 4, [state] * 4)):
            assert_same(torch.autograd.grad(loss_of(result), weight), expected)
    assert cell.hh.weight is weight


def test_no_state_under_transforms_and_export():
    cell, x = nn.LSTMCell(4, 6).double(), randn(3, 2, 4)
    recurrent, expected = Recurrent(cell), loop(cell, x, None)
    found = torch.func.grad(lambda x: loss_of(recurrent(x)))(x)
    assert_same(found, torch.autograd.grad(loss_of(expected), x)[0])
    assert_same(torch.export.export(recurrent, (x,)).module()(x), expected)
    with pytest.raises(ValueError, match="pass a state"):
        torch.func.grad(lambda x: loss_of(recurrent(x, lengths=[1, 2])))(x)


def test_the_default_device_does_not_matter():
    cell, x = nn.GRUCell(4, 6).double(), randn(3, 2, 4)
    with torch.device("meta"):
        found = Recurrent(cell)(x, lengths=[3, 3], resets=[[0, 0]] * 3)
    assert_same(found, loop(cell, x, None))
