"""Cells, and the Python loop that Recurrent is compared with."""

import torch
from torch import nn
from torch.utils._pytree import tree_leaves
from twins import assert_same, runs_on_kernels, with_gradients

from rnnkit.torch import Recurrent


def loop(cell, x, state, has_output=False):
    outputs = []
    for row in x:
        result = cell(row, state)
        state = result[1] if has_output else result
        outputs.append(tree_leaves(result)[0])
    return torch.stack(outputs), state


def randn(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def assert_same_as_loop(cell, x, state, has_output=False):
    result = Recurrent(cell)(x, state)
    assert runs_on_kernels(result[0])
    expected = with_gradients(cell, loop(cell, x, state, has_output), x, state)
    assert_same(with_gradients(cell, result, x, state), expected)


class Cell(nn.Module):
    """Its new h is function(cell, x, h), with x of 4 features and h of 6."""

    def __init__(self, function, **modules):
        super().__init__()
        self.function, self.ih, self.hh = function, nn.Linear(4, 6), nn.Linear(6, 6)
        for name, value in modules.items():
            setattr(self, name, value)
        self.double()

    def forward(self, x, h):
        return self.function(self, x, h)


def cell_of(function, **modules):
    return Cell(lambda c, x, h: function(c, c.ih(x) + c.hh(h), h), **modules)


class NormalisedLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(10, 24), nn.LayerNorm(24)
        self.zoneout = nn.Dropout(0)
        nn.init.normal_(self.norm.weight)
        self.double()

    def forward(self, x, state):
        h, c = state
        i, f, g, o = self.norm(self.linear(torch.cat([x, h], -1))).chunk(4, -1)
        c = f.sigmoid() * c + i.sigmoid() * self.zoneout(g.tanh())
        return o.sigmoid() * c.tanh(), c
