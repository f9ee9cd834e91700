"""Recurrent gives its cell's result, or raises, whatever changes in the cell between calls."""

import collections
import copy
import dataclasses
import itertools
import random
import types

import numpy as np
import pytest
import torch
from loops import Cell, assert_same_as_loop, cell_of, loop, randn
from torch import nn
from torch.nn import functional as F
from twins import assert_same, runs_on_kernels, with_gradients

from rnnkit.torch import Recurrent, _traces

SETTINGS = {"rate": 0.5}


@pytest.fixture
def traces(monkeypatch):
    """Gains an item for each trace that is made."""
    made, trace = [], _traces.TracedCell
    monkeypatch.setattr(_traces, "TracedCell", lambda step: made.append(1) or trace(step))
    return made


def assert_follows(recurrent, x, state, *others):
    cell, result = recurrent.cell, recurrent(x, state)
    assert runs_on_kernels(result[0])
    found = with_gradients(cell, result, x, state, *others)
    assert_same(found, with_gradients(cell, loop(cell, x, state), x, state, *others))


def test_one_trace_serves_new_weights_and_other_batches(traces):
    cell = cell_of(lambda c, s, h: c.norm(s).view(len(s), 2, 3).flatten(1), norm=nn.LayerNorm(6))
    recurrent = Recurrent(cell)
    for sequences in (4, 1, 3, 7):
        cell.hh.weight.data.mul_(0.9)
        assert_follows(recurrent, randn(3, sequences, 4), randn(sequences, 6))
    assert len(traces) == 1


def test_masks_and_weights_that_are_assigned_anew_need_no_new_trace(traces):
    cell = Cell(lambda c, x, h: (c.ih(x) + (h * c.mask) @ c.dropped).tanh() * c.hh.bias)
    recurrent = Recurrent(cell)
    for call in range(4):
        # Rows that are equal at first must not be taken for one row.
        mask = randn(5, 6) if call else torch.ones(5, 6).double().requires_grad_()
        weight = F.dropout(cell.hh.weight, 0.5).detach().requires_grad_()
        cell.mask, cell.dropped = mask, weight
        assert_follows(recurrent, randn(3, 5, 4), randn(5, 6), mask, weight)
    assert len(traces) == 1


@pytest.mark.parametrize("has_state", [True, False])
def test_a_cell_that_makes_the_same_calls_is_not_recorded_again(has_state, monkeypatch):
    def step(c, x, h):
        h = x.new_zeros(len(x), 6) if h is None else h
        return F.dropout(c.ih(x) + c.hh(h * c.mask), 0.5, False).chunk(2, 1)[0].repeat(1, 2).tanh()

    recurrent = Recurrent(Cell(step))
    for call in range(4):
        recurrent.cell.mask = mask = randn(5, 6)
        assert_follows(recurrent, randn(3, 5, 4), randn(5, 6) if has_state else None, mask)
        if call == 1:
            monkeypatch.setattr(_traces, "record", None)


def test_tracing_leaves_random_numbers_alone():
    seen = []
    cell = cell_of(lambda c, s, h: seen.append(torch.get_rng_state()) or F.dropout(s))
    x, state = randn(3, 2, 4), randn(2, 6)
    before = torch.get_rng_state()
    Recurrent(cell)(x, state)
    assert seen and all(torch.equal(each, before) for each in seen)


def test_a_number_that_changes_on_every_call_runs_the_loop_with_a_warning(traces):
    cell = cell_of(lambda c, s, h: s.tanh() * c.rate)
    recurrent, x, state = Recurrent(cell), randn(2, 2, 4), randn(2, 6)
    with pytest.warns(UserWarning, match="Python loop"), torch.no_grad():
        for call in range(14):
            cell.rate = 0.1 + call / 16
            assert_same(recurrent(x, state), loop(cell, x, state))
    assert len(traces) == 8


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.ih, self.hh = nn.Linear(4, 12), nn.Linear(6, 12)

    def forward(self, x, h):
        z, n = (self.ih(x) + self.hh(h)).chunk(2, 1)
        return z.sigmoid() * h + (1 - z.sigmoid()) * n.tanh()


if hasattr(torch.jit, "script"):  # The newest releases have no TorchScript.

    @pytest.mark.filterwarnings("ignore:.*torch.jit")
    @pytest.mark.parametrize("is_traced", [False, True])
    def test_a_torchscript_cell(is_traced, traces):
        x, state, plain = randn(3, 2, 4), randn(2, 6), Gated().double()
        cell = torch.jit.trace(plain, (x[0], state)) if is_traced else torch.jit.script(plain)
        recurrent = Recurrent(cell)
        for _ in range(3):  # The loop warms the cell up, and TorchScript then optimises it.
            assert_follows(recurrent, x, state)
            cell.load_state_dict(Gated().state_dict())
        assert len(traces) == 1

    @pytest.mark.filterwarnings("ignore:.*torch.jit")
    def test_a_torchscript_cell_that_assigns_to_a_buffer_is_refused():
        with pytest.raises(NotImplementedError, match="changes|something else"):
            Recurrent(torch.jit.script(Clock()))(randn(3, 2, 4), randn(2, 4))

    class Clock(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("time", torch.zeros(4).double())

        def forward(self, x, h):
            self.time = self.time + 1
            return x + h * self.time


WRITES = {
    "buffer": lambda c, s, h: setattr(c, "memory", c.memory + s.detach().mean(0)),
    "buffer in place": lambda c, s, h: c.memory.add_(1),
    "view of a buffer": lambda c, s, h: c.memory[:2].zero_(),
    "weight's data": lambda c, s, h: setattr(c.hh.weight, "data", c.hh.weight.data / 2),
    "weight's data in place": lambda c, s, h: c.hh.weight.data.mul_(0.5),
    "value's data": lambda c, s, h: setattr(s, "data", s.data.sign()),
    "value's data in place": lambda c, s, h: s.data.clamp_(-0.1, 0.1),
    "count": lambda c, s, h: setattr(c, "count", c.count + 1),
    "list": lambda c, s, h: c.history.append(s),
}


@pytest.mark.parametrize("is_first_call", [True, False])
@pytest.mark.parametrize("name", WRITES)
def test_a_write_outside_the_state_is_refused_and_leaves_the_weights(name, is_first_call):
    def step(c, s, h):
        if c.training:
            WRITES[name](c, s, h)
            s = s + c.count + len(c.history)
        return s * c.memory

    cell = cell_of(step, count=0, history=[])
    cell.register_buffer("memory", torch.ones(6).double())
    recurrent, x, state = Recurrent(cell), randn(3, 2, 4), randn(2, 6)
    before = copy.deepcopy(cell.state_dict())
    if not is_first_call:
        recurrent.eval()(x, state)
    with pytest.raises(NotImplementedError, match="changes|data"):
        recurrent.train()(x, state)
    assert_same(cell.state_dict(), before)
    assert cell.count == 0


def test_an_assignment_that_adds_no_operation_is_refused():
    def step(c, s, h):
        new = s + c.memory
        c.memory = new if c.training else c.memory
        return new

    recurrent, x, state = Recurrent(cell_of(step, memory=randn(2, 6))), randn(3, 2, 4), randn(2, 6)
    recurrent.eval()(x, state)
    with pytest.raises(NotImplementedError, match="memory"):
        recurrent.train()(x, state)


def test_it_follows_changes_inside_an_attribute():
    options = types.SimpleNamespace(rates={"s": [0.5]}, shifts=np.ones(1))
    cell = cell_of(lambda c, s, h: s * c.options.rates["s"][0] + c.options.shifts[0] + c.other)
    cell.options, cell.other = options, 0
    recurrent, x, state = Recurrent(cell), randn(2, 2, 4), randn(2, 6)
    for change in (
        lambda: None,
        lambda: options.rates["s"].insert(0, 2.0),
        lambda: options.shifts.fill(3),
        # A new object often has the address of an old one.
        *(lambda n=n: setattr(cell, "other", np.float32(n)) for n in range(4)),
    ):
        change()
        assert_same(recurrent(x, state), loop(cell, x, state))


@dataclasses.dataclass(slots=True)
class Slots:
    rate: float


CHANGES = {
    "tensor": lambda c: setattr(c, "scale", torch.tensor(0.25)),
    "slots": lambda c: setattr(c.slots, "rate", 0.25),
    "deque": lambda c: c.queue.appendleft(0.25),
    "tie": lambda c: setattr(c, "tied", c.second),
}


@pytest.mark.filterwarnings("ignore:.*weight_norm.*deprecated")
@pytest.mark.parametrize("name", CHANGES)
def test_it_follows_changes_beside_a_weight_norm(name):
    def step(c, s, h):
        return (s @ c.weight).tanh() * c.scale * c.slots.rate * c.queue[0] + c.tied * c.first

    cell = cell_of(step, weight=nn.Parameter(torch.randn(6, 6)), scale=torch.tensor(0.5))
    cell.first, cell.second = nn.Parameter(randn(6)), nn.Parameter(randn(6))
    cell.slots, cell.queue, cell.tied = Slots(0.5), collections.deque([0.5]), cell.first
    recurrent, x, state = Recurrent(nn.utils.weight_norm(cell)), randn(2, 2, 4), randn(2, 6)
    recurrent(x, state)
    CHANGES[name](cell)
    assert_same(recurrent(x, state), loop(cell, x, state))


class Sign(torch.autograd.Function):
    forward = staticmethod(lambda _, value: value.sign())
    backward = staticmethod(lambda _, grad: grad)


class Reverse(torch.autograd.Function):
    forward = staticmethod(lambda _, value: value)
    backward = staticmethod(lambda _, grad: -grad)


OWN_GRADIENTS = {
    "function that makes no call": lambda c: setattr(c, "last", Reverse.apply),
    "module's hook": lambda c: c.hh.register_full_backward_hook(lambda *_: None),
    "module's older hook": lambda c: c.hh.register_backward_hook(lambda *_: None),
    "value's hook": lambda c: setattr(c, "clip", 1e9),
    "thawed weight": lambda c: c.frozen.requires_grad_(),
}


@pytest.mark.parametrize("name", OWN_GRADIENTS)
def test_a_gradient_of_the_cells_own_is_refused_after_the_first_call_too(name):
    def step(c, s, h):
        if c.clip:
            s.register_hook(lambda grad: grad.clamp(-c.clip, c.clip))
        return c.last(s * Sign.apply(c.frozen) if name == "thawed weight" else s)

    recurrent = Recurrent(cell_of(step, clip=0, frozen=randn(6).detach(), last=lambda s: s))
    recurrent(x := randn(2, 2, 4), state := randn(2, 6))
    OWN_GRADIENTS[name](recurrent.cell)
    with pytest.raises(NotImplementedError, match="backward hook|autograd.Function"):
        recurrent(x, state)


@pytest.mark.parametrize("keep", [lambda y: y, lambda y: y.detach().norm(), lambda y: y.data[0]])
@pytest.mark.parametrize("has_gradient", [True, False])
def test_a_hook_that_collects_values_is_refused(keep, has_gradient):
    recurrent, kept = Recurrent(cell_of(lambda c, s, h: s)), []
    with torch.set_grad_enabled(has_gradient):
        recurrent(x := randn(2, 2, 4), state := randn(2, 6))
        recurrent.cell.hh.register_forward_hook(lambda _, __, y: kept.append(keep(y)))
        with pytest.raises(NotImplementedError, match="keeping a value"):
            recurrent(x, state)


def test_garbage_that_holds_a_value_is_no_write():
    def step(c, s, h):
        cycle = [s]
        cycle.append(cycle)
        return s.tanh()

    assert_same_as_loop(cell_of(step), randn(2, 2, 4), randn(2, 6))


def test_a_cell_that_counts_steps_elsewhere_is_refused():
    clock = itertools.count(1)
    cell = cell_of(lambda c, s, h: s.tanh() if next(clock) % 35 else s.tanh().detach())
    with pytest.raises(NotImplementedError, match="count its calls"):
        Recurrent(cell)(randn(40, 2, 4), randn(2, 6))


def test_a_whole_number_that_becomes_a_float_is_followed():
    counts = torch.full((6,), 200, dtype=torch.uint8)
    recurrent = Recurrent(cell_of(lambda c, s, h: s.tanh() + counts * c.factor))
    for recurrent.cell.factor in (2, 2.0):
        assert_follows(recurrent, randn(2, 2, 4), randn(2, 6))


def held_forms(rng, cell, sequences):
    """Each way to use something that a cell holds: a term for its step, and a change to it."""

    def assign(name, make):
        def change():
            old = getattr(cell, name, None)
            new = make()
            if isinstance(old, torch.Tensor) and rng.random() < 0.5:
                old.data.copy_(new)
            else:
                setattr(cell, name, nn.Parameter(new) if isinstance(old, nn.Parameter) else new)

        return change

    def values(*shape):
        return lambda: torch.rand(shape).double() + 0.25

    def pick(*items):
        return lambda: rng.choice(items)

    def others():
        return [nn.Linear(6, 6).double() for _ in range(rng.randint(1, 2))]

    cell.register_buffer("order", torch.arange(6))
    cell.register_buffer("rows", torch.ones(9, 6).double())
    cell.scores = nn.Parameter(values(6)())
    scores = assign("scores", values(6))
    return [
        (lambda s: s[:, cell.order], assign("order", lambda: torch.randperm(6))),
        (lambda s: s[:, cell.scores.argsort()] * cell.scores, scores),
        (lambda s: s * torch.tensor([cell.scores[i] for i in range(6)]), scores),
        (lambda s: s * cell.scores.tolist()[2], scores),
        (lambda s: s.tanh() if cell.scores.sum() > 4.5 else s.sigmoid(), scores),
        (lambda s: s.masked_fill(cell.scores > 0.75, 0.5), scores),
        (lambda s: s * cell.rows[: len(s)], assign("rows", values(9, 6))),
        (lambda s: s * cell.mask, assign("mask", values(sequences, 6))),
        (lambda s: s + cell.column, assign("column", values(sequences, 1))),
        (lambda s: F.leaky_relu(s, cell.slope), assign("slope", values())),
        (lambda s: torch.add(s, s, alpha=cell.alpha), assign("alpha", values())),
        (lambda s: s.roll(int(cell.shift), 1), assign("shift", lambda: torch.randint(6, ()))),
        (
            lambda s: torch.cat(s.tensor_split(cell.cut + 1, 1)[::-1], 1),
            assign("cut", lambda: torch.randint(4, (1,))),
        ),
        (lambda s: s @ cell.matrix / 6, assign("matrix", values(6, 6))),
        (lambda s: s[:, None].bmm(cell.own)[:, 0] / 6, assign("own", values(sequences, 6, 6))),
        (lambda s: sum(layer(s) for layer in cell.others), assign("others", others)),
        (lambda s: cell.activation(s), assign("activation", pick(torch.tanh, F.elu, F.silu))),
        (lambda s: s * SETTINGS["rate"], lambda: SETTINGS.update(rate=rng.random())),
        (lambda s: s + cell.offset, lambda: setattr(type(cell), "offset", rng.random())),
        (lambda s: s * (0.5 + cell.training), lambda: cell.train(rng.random() < 0.5)),
        (lambda s: s / len(s) + torch.arange(len(s))[:, None], lambda: None),
    ]


@pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")
@pytest.mark.parametrize("seed", range(30))
def test_random_cells_that_change_between_calls(seed):
    def step(c, x, h):
        s = c.ih(x) + c.hh(h)
        for term, _ in forms:
            s = term(s)
        return s.tanh()

    rng = random.Random(seed)
    torch.manual_seed(seed)
    cell, sequences = type("Drawn", (Cell,), {})(step), rng.randint(1, 6)
    forms = held_forms(rng, cell, sequences)
    forms = [forms.pop(seed % len(forms)), *rng.sample(forms, 2)]
    recurrent = Recurrent(cell)
    for call in range(4):
        for _, change in rng.sample(forms, 1) + forms[:1] if call else forms:
            change()
        x, state = randn(rng.randint(1, 4), sequences, 4), randn(sequences, 6)
        results = recurrent(x, state), loop(cell, x, state)
        assert runs_on_kernels(results[0][0])
        others = [layer.weight for layer in getattr(cell, "others", ())]
        leaves = [x, state, *cell.parameters(), *others]
        assert_same(
            *(
                [y, *torch.autograd.grad(y.cos().sum(), leaves, materialize_grads=True)]
                for y, _ in results
            )
        )
