"""The modules against torch.nn and against finite differences."""

import re
from pathlib import Path

import pytest
import rnnkit_torch
import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

STEPS, BATCH, FEATURES, HIDDEN = 5, 3, 4, 6
DEEP = {"num_layers": 2, "bidirectional": True}
each_cell = pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("LSTM", {}),
        ("LSTM", {"proj_size": 2}),
        ("GRU", {}),
        ("RNN", {}),
        ("RNN", {"nonlinearity": "relu"}),
    ],
)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def pair(cell, hidden=HIDDEN, **options):
    theirs = getattr(nn, cell)(FEATURES, hidden, **options)
    ours = getattr(rnnkit_torch, cell)(FEATURES, hidden, **options)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def flatten(result):
    y, state = result
    y = y.data if isinstance(y, PackedSequence) else y
    return (y, *state) if isinstance(state, tuple) else (y, state)


def run(module, layout, x, state=()):
    if layout == "packed":
        x = pack_padded_sequence(x, [2, STEPS, 3], enforce_sorted=False)
    elif layout == "unbatched":
        x, state = x[:, 0], [part[:, 0] for part in state]
    elif module.batch_first:
        x = x.transpose(0, 1)
    return flatten(module(x, state[0] if len(state) == 1 else tuple(state) or None))


def random_inputs(theirs):
    x = torch.randn(STEPS, BATCH, FEATURES, dtype=theirs.weight_ih_l0.dtype, requires_grad=True)
    return x, [torch.randn_like(part, requires_grad=True) for part in run(theirs, "padded", x)[1:]]


def gradients(outputs, inputs):
    return torch.autograd.grad(sum(part.sin().sum() for part in outputs), inputs)


@each_cell
@pytest.mark.parametrize("shape", [{}, DEEP, {**DEEP, "bias": False, "batch_first": True}])
@pytest.mark.parametrize("layout", ["padded", "packed", "unbatched"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_matches_torch(cell, options, shape, layout, dtype):
    ours, theirs = pair(cell, dtype=dtype, **options, **shape)
    x, state = random_inputs(theirs)

    def results(module):
        with torch.no_grad():
            inferred = run(module, layout, x)
        outputs = run(module, layout, x, state)
        return inferred, outputs, gradients(outputs, [x, *state, *module.parameters()])

    torch.testing.assert_close(results(ours), results(theirs))


@each_cell
@pytest.mark.parametrize("layout", ["padded", "packed"])
def test_gradcheck_with_dropout(cell, options, layout):
    ours, theirs = pair(cell, 3, dtype=torch.float64, dropout=0.3, **options, **DEEP)
    x, state = random_inputs(theirs)

    def function(*_inputs):  # gradcheck perturbs them in place.
        torch.default_generator.manual_seed(1)
        return run(ours, layout, x, state)

    assert torch.autograd.gradcheck(function, (x, *state, *ours.parameters()))


def test_a_gradient_penalty_raises():
    rnn = rnnkit_torch.RNN(1, 1, bias=False)
    for weight in rnn.parameters():
        nn.init.ones_(weight)
    x = torch.ones(1, 1, requires_grad=True)
    y = rnn(x)[0]
    (g,) = torch.autograd.grad(y, x, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        (y + g * g).backward()


@each_cell
def test_create_graph_raises_only_for_a_second_derivative(cell, options):
    ours, theirs = pair(cell, **options)
    x, state = random_inputs(theirs)

    def first(module):
        loss = run(module, "padded", x, state)[0].sum()
        return torch.autograd.grad(loss, [x, *state, *module.parameters()], create_graph=True)

    grads = first(ours)
    torch.testing.assert_close(grads, first(theirs))
    for grad in grads:
        with pytest.raises(RuntimeError, match="no second derivative"):
            torch.autograd.grad(grad.sum(), ours.weight_hh_l0, allow_unused=True)


def test_hessians_and_jvps_raise():
    ours, _ = pair("GRU")
    x = torch.randn(STEPS, FEATURES)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.functional.hessian(lambda x: ours(x)[0].sum(), x)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.functional.jvp(lambda x: ours(x)[0], x, x)


def test_dropout_follows_the_seed_and_the_mode():
    ours, theirs = pair("GRU", dropout=0.5, **DEEP)
    x, _ = random_inputs(theirs)
    torch.manual_seed(1)
    first, second = ours(x), ours(x)
    assert not torch.equal(first[0], second[0])
    torch.manual_seed(1)
    with torch.no_grad():
        assert torch.equal(ours(x)[0], first[0])
    torch.testing.assert_close(ours.eval()(x), theirs.eval()(x))


def test_frozen_weights_and_retained_graph():
    modules = pair("LSTM", **DEEP)
    x = torch.randn(STEPS, BATCH, FEATURES)
    for module in modules:
        for name, weight in module.named_parameters():
            weight.requires_grad_("l1" in name and "bias_hh" not in name)
        loss = module(x)[0].sum()
        loss.backward(retain_graph=True)
        loss.backward()
    ours, theirs = ([weight.grad for weight in module.parameters()] for module in modules)
    torch.testing.assert_close(ours, theirs)


def test_thread_count_changes_no_bit():
    ours, _ = pair("LSTM", 256)
    x = torch.randn(20, 32, FEATURES)
    results = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        results.append(gradients(flatten(ours(x)), list(ours.parameters())))
    torch.testing.assert_close(*results, rtol=0, atol=0)


@each_cell
def test_checkpoints_save_memory_and_change_no_bit(cell, options):
    x = torch.randn(100, 32, FEATURES, requires_grad=True)
    results, reserve_bytes = [], []
    for interval in (0, 16):
        torch.manual_seed(1)
        module = getattr(rnnkit_torch, cell)(
            FEATURES, HIDDEN, dropout=0.3, checkpoint_interval=interval, **options, **DEEP
        )
        outputs = flatten(module(x))
        reserve_bytes.append(outputs[0].grad_fn.saved_tensors[0].numel())
        results.append((outputs, gradients(outputs, [x, *module.parameters()])))
    torch.testing.assert_close(*results, rtol=0, atol=0)
    assert reserve_bytes[1] < reserve_bytes[0]


@pytest.mark.parametrize("interval", [-1, 2.5])
def test_refuses_a_bad_checkpoint_interval(interval):
    with pytest.raises(ValueError, match=f"checkpoint_interval is {interval}"):
        rnnkit_torch.GRU(FEATURES, HIDDEN, checkpoint_interval=interval)


def test_refuses_bad_tensors():
    ours, _ = pair("GRU")
    x = torch.randn(STEPS, BATCH, FEATURES)
    with pytest.raises(RuntimeError, match="input_size"):
        ours(x[..., 1:])
    with pytest.raises(RuntimeError, match="Expected hidden size"):
        ours(x, torch.zeros(1, BATCH + 1, HIDDEN))
    with pytest.raises(ValueError, match="6 rows, but data 3"):
        ours(PackedSequence(x[0], torch.tensor([3, 3])))
    ours.weight_hh_l0 = nn.Parameter(torch.zeros(2, 2))
    with pytest.raises(RuntimeError, match=r"is \[2, 2\], not \[18, 6\]"):
        ours(x)
    with pytest.raises(RuntimeError, match="not implemented for 'BFloat16'"):
        ours.bfloat16()(x.bfloat16())


def test_batch_sizes_that_rise_are_refused():
    packed = torch.nn.utils.rnn.PackedSequence(torch.randn(6, 4), torch.tensor([3, 1, 2]))
    with pytest.raises(ValueError, match="batch_sizes"):
        rnnkit_torch.GRU(4, 6)(packed)


def test_the_manuals_code_runs():
    page = (Path(__file__).parents[2] / "docs" / "examples.md").read_text("utf-8")
    [block] = re.findall(r"(?s)```python\n(.*?)```", page)
    names = {}
    exec(block, names)  # noqa: S102
    assert names["lstm"].weight_ih_l0.grad.any()
