"""Tracing a module's forward(x, state) into a custom cell, and checking the result against it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import (
    tree_flatten,
    tree_leaves,
    tree_map_only,
    tree_structure,
    tree_unflatten,
)

from .. import _native
from . import _program
from ._decompositions import DECOMPOSITIONS
from ._translate import SEQUENCES, Translator


def tensors_of(cell: nn.Module) -> dict[str, Tensor]:
    return {**dict(cell.named_parameters()), **dict(cell.named_buffers())}


def _leaves_in_order(new: Any, old: Any) -> list[Any]:
    """A dict may have its keys in another order, and a list may have become a tuple."""
    if isinstance(new, dict) and isinstance(old, dict):
        if new.keys() != old.keys():
            raise ValueError(f"the cell takes a state of the keys {[*old]}, but returns {[*new]}")
        new, old = [new[key] for key in old], [*old.values()]
    if isinstance(new, tuple | list) and isinstance(old, tuple | list) and len(new) == len(old):
        return [leaf for pair in zip(new, old) for leaf in _leaves_in_order(*pair)]
    return tree_leaves(new)


def split_result(result: Any, state: Any) -> tuple[Tensor | None, list[Tensor]]:
    """A cell returns its new state, or an output and then its new state."""
    shapes = [leaf.shape for leaf in tree_leaves(state)]
    has_output = isinstance(result, tuple | list) and len(tree_leaves(result)) == len(shapes) + 1
    output, new = (result[0], result[1:]) if has_output else (None, result)
    new = _leaves_in_order(new[0] if has_output and len(new) == 1 else new, state)
    found = [getattr(leaf, "shape", None) for leaf in new]
    if found != shapes:
        raise ValueError(f"the cell takes a state of the shapes {shapes}, but returns {found}")
    return output, new


def _gradients(
    results: Sequence[Tensor], inputs: Sequence[Tensor], scale: float = 1
) -> list[Tensor | None]:
    """Of a fixed mix of the results."""
    mix = scale * sum(
        (r * torch.arange(1.0, r.numel() + 1, device=r.device).cos().view(r.shape)).sum()
        for r in results
    )
    if not isinstance(mix, Tensor) or not mix.requires_grad:
        return [None] * len(inputs)
    wanted = [tensor for tensor in inputs if tensor.requires_grad]
    grads = torch.autograd.grad(mix, wanted, retain_graph=True, allow_unused=True)
    return [None if grad is None else grad / scale for grad in grads]


def _are_close(ours: Sequence[Tensor | None], theirs: Sequence[Tensor | None]) -> bool:
    for a, b in zip(ours, theirs):
        if a is None and b is None:
            continue
        a, b = (torch.zeros(()) if t is None else t.detach().nan_to_num(0, 0, 0) for t in (a, b))
        if a.numel() and (a - b).abs().max() > 1e-3 * b.abs().max() + 1e-4:
            return False
    return True


def _leaves_like(tensors: dict[str, Tensor]) -> list[Tensor]:
    """A frozen parameter may be trained later. A buffer such as a running mean has no gradient."""
    return [
        t.detach().clone().requires_grad_(t.is_floating_point() and _may_train(t))
        for t in tensors.values()
    ]


def _may_train(tensor: Tensor) -> bool:
    return tensor.requires_grad or isinstance(tensor, nn.Parameter)


def zero_state(cell: nn.Module, x: Tensor, is_checked: bool = True) -> Any:
    """What the cell starts from when its state is None, for one sequence like those of x.

    Unchecked, it reads no values, and only its structure and shapes are known to be right.
    """
    make = torch.randn if is_checked else torch.ones
    row, tensors = make(2, x.shape[2], dtype=x.dtype, device="cpu").to(x.device), tensors_of(cell)

    def step(state: Any) -> tuple[Any, list[Tensor | None]]:
        if not is_checked:
            copies = {name: tensor.detach().clone() for name, tensor in tensors.items()}
            return torch.func.functional_call(cell, copies, (row.clone(), state)), []
        leaves = _leaves_like(tensors)
        torch.default_generator.manual_seed(0)
        result = torch.func.functional_call(cell, dict(zip(tensors, leaves)), (row.clone(), state))
        return result, [*tree_leaves(result), *_gradients(tree_leaves(result), leaves)]

    try:
        result, expected = step(None)
    except (TypeError, AttributeError, RuntimeError, ValueError) as error:
        raise ValueError(f"pass a state, since the cell fails with None: {error}") from error
    for state in (result, *(result[1:2] if isinstance(result, tuple | list) else ())):
        leaves, structure = tree_flatten(state)
        zeros = [leaf.new_zeros(leaf.shape) for leaf in leaves]
        try:
            again, found = step(tree_unflatten(zeros, structure))
        except (TypeError, AttributeError, RuntimeError, ValueError):
            continue
        if tree_structure(again) == tree_structure(result) and _are_close(found, expected):
            return tree_unflatten([leaf.new_zeros(leaf.shape[1:]) for leaf in leaves], structure)
    raise ValueError("pass a state, since the cell does not take None as zeros")


class _OutsideTheTrace(TorchFunctionMode):
    """Deals with what a trace would miss: no_grad, and Python reading a tensor that may change."""

    _READS = {"item", "tolist", "numpy", "__array__", "__bool__", "__float__", "__int__"}

    def __init__(self) -> None:
        super().__init__()
        # What the cell has made from numbers alone, and its version then: a write may end that.
        self._constants: dict[Tensor, int] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        is_constant = all(t in self._constants and self._constants[t] == t._version for t in given)
        if not is_constant and (name := getattr(func, "__name__", "")) in self._READS:
            raise NotImplementedError(f"it reads a tensor's value, through {name}")
        if not is_constant and not torch.is_grad_enabled():
            args, kwargs = tree_map_only(Tensor, Tensor.detach, (args, kwargs))
        result = func(*args, **(kwargs or {}))
        # An inference tensor has no version, so a write to it could not be seen.
        if is_constant and isinstance(result, Tensor) and not result.is_inference():
            self._constants[result] = result._version
        return result


def _refuse_own_gradients(results: Sequence[Tensor]) -> None:
    nodes, seen = [result.grad_fn for result in results], {None}
    while nodes:
        node: Any = nodes.pop()
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            raise NotImplementedError(
                f"Recurrent lacks autograd.Function, which gives {type(node).__name__}: "
                "write the gradient with detach"
            )
        if node not in seen:
            seen.add(node)
            nodes += [source for source, _ in node.next_functions]


class TracedCell:
    """If the cell returns an output beside its state, that is the first of the library's states."""

    def __init__(self, cell: nn.Module, x: Tensor, state: Any) -> None:
        """Takes a row of x, and a state, for their shapes."""
        tensors = tensors_of(cell)
        like_states, structure = tree_flatten(state)

        def step(values: list[Tensor], row: Tensor, states: list[Tensor]) -> list[Tensor]:
            given = tree_unflatten(states[len(states) - len(like_states) :], structure)
            result = torch.func.functional_call(cell, dict(zip(tensors, values)), (row, given))
            output, new = split_result(result, given)
            return new if output is None else [output, *new]

        def watched_step(*inputs: Any) -> list[Tensor]:
            with torch.enable_grad(), _OutsideTheTrace():
                return step(*inputs)

        def rows(count: int, likes: Sequence[Tensor]) -> list[Tensor]:
            return [torch.rand(count, *like.shape[1:], dtype=x.dtype) - 0.25 for like in likes]

        values = [tensor.detach().clone() for tensor in tensors.values()]
        with torch.no_grad():
            (row,) = rows(SEQUENCES, [x])
            try:
                results = step(values, row.clone(), rows(SEQUENCES, like_states))
            except RuntimeError as error:
                message = f"the cell must take any N, and fails when traced with {SEQUENCES}"
                raise type(error)(f"{message}: {error}") from error
            self.has_output = len(results) > len(like_states)
            self.shapes = [result.shape[1:] for result in results]
            example = values, row, rows(SEQUENCES, results)
            try:
                # Twice, since some of PyTorch's own functions turn out to work in place.
                graph = make_fx(watched_step, {})(*example)  # With no table it would drop detach.
                graph = make_fx(torch.func.functionalize(graph), DECOMPOSITIONS)(*example)
            except RuntimeError as error:
                raise NotImplementedError(f"Recurrent cannot trace the cell: {error}") from error
            graph.graph.eliminate_dead_code()
            self.nodes, self._names, self._weights, self._draws = Translator(graph).run(*example)
        inputs = [row.requires_grad_() for row in rows(2, [x, *results])]
        self._check(step, _leaves_like(tensors), inputs)
        self.cell = _native.define_cell(self.nodes, x.shape[1], self.shapes[0].numel())

    def weights(self, tensors: Sequence[Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
        """The program's matrices and vectors, from the cell's parameters and buffers."""
        weights = self._weights(*tensors)
        return {n: w if w.dtype is dtype else w.to(dtype) for n, w in zip(self._names, weights)}

    def draw(self, x: Tensor) -> tuple[Tensor, ...]:
        """The random step inputs, with a row for each of x."""
        shape = x.shape[:-1]
        return tuple(f(x.new_empty((*shape, width)), *args) for f, args, width in self._draws)

    def step(self, x: Tensor, states: Any, draws: Any, weights: dict[str, Tensor]) -> list[Tensor]:
        """The program, in PyTorch's operations."""
        named = {f"state{index}": state for index, state in enumerate(states)}
        others = {f"draw{index}": draw for index, draw in enumerate(draws)}
        new = _program.evaluate(self.nodes, x, {**named, **others, **weights})
        return [new[name] for name in named]

    def _check(self, step: Any, tensors: list[Tensor], rows: list[Tensor]) -> None:
        """A trace does not see a backward pass of the cell's own, and holds N as a constant."""
        x, *states = rows
        with torch.enable_grad():
            torch.default_generator.manual_seed(0)
            theirs = step(tensors, x.clone(), [state.clone() for state in states])
            _refuse_own_gradients(theirs)
            torch.default_generator.manual_seed(0)
            flat = [state.reshape(len(x), -1) for state in states]
            ours = self.step(x, flat, self.draw(x), self.weights(tensors, x.dtype))
            ours = [new.reshape(like.shape) for new, like in zip(ours, theirs)]
            if not _are_close(ours, theirs):
                raise NotImplementedError("the cell's trace differs from it: does it depend on N?")
            for scale in (1, 2**20):  # Only large gradients show that they are clipped.
                grads = (_gradients(new, tensors + rows, scale) for new in (ours, theirs))
                if not _are_close(*grads):
                    raise NotImplementedError(
                        "the cell's trace has other gradients than it: does a hook change them?"
                    )
