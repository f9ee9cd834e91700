"""A module of rnnkit's beside torch.nn's, and comparisons of the two."""

import copy

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

import rnnkit.torch

KINDS = {
    "lstm": (nn.LSTM, {}),
    "projected": (nn.LSTM, {"proj_size": 3}),
    "gru": (nn.GRU, {}),
    "tanh": (nn.RNN, {"bias": False}),
    "relu": (nn.RNN, {"nonlinearity": "relu"}),
}


def twins(kind, dtype=torch.float64, **options):
    """Each takes 4 features."""
    module, own = KINDS[kind]
    theirs = module(4, 6, dtype=dtype, **own, **options)
    return rnnkit.torch.convert(copy.deepcopy(theirs)), theirs


def random_state(module, *sequences):
    shape = (module.num_layers * (1 + module.bidirectional), *sequences)
    widths = module.proj_size or module.hidden_size, module.hidden_size
    h, c = (module.weight_hh_l0.new_empty(*shape, w).normal_().requires_grad_() for w in widths)
    return (h, c) if module.mode == "LSTM" else h


def floats(result):
    return [t for t in tree_leaves(result) if t is not None and t.is_floating_point()]


def loss_of(result):
    return sum((t.flatten() + torch.arange(t.numel())).sin().sum() for t in floats(result))


def with_gradients(module, result, *inputs):
    wanted = [t for t in (*floats(inputs), *module.parameters()) if t.requires_grad]
    grads = torch.autograd.grad(loss_of(result), wanted, materialize_grads=True)
    return [*floats(result), *grads]


def assert_same(ours, theirs):
    """To the rounding of their type."""
    tolerance = 1e-10 if floats(theirs)[0].dtype == torch.float64 else 1e-4
    torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)


def assert_same_training(ours, theirs, *inputs):
    assert_same(*(with_gradients(module, module(*inputs), *inputs) for module in (ours, theirs)))


def runs_on_kernels(tensor):
    """Whether the graph behind it has the kernels' node."""
    nodes, seen = [tensor.grad_fn], {None}
    while nodes and "_Recurrence" not in nodes[-1].name():
        new = {node for node, _ in nodes.pop().next_functions} - seen
        nodes += new
        seen |= new
    return bool(nodes)
