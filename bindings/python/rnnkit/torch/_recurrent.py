"""A cell of your own, over whole sequences."""

from __future__ import annotations

import collections
import contextlib
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

import numpy
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

from .._config import Config, Precision
from . import _autograd, _kernels, _loop, _trace
from ._batch import Batch, checked_lengths, checked_resets
from ._modules import check_options, eagerly, packed_weights_of

_Kept = TypeVar("_Kept")
_MOST_KEPT = 16
_SIMPLE_TYPES = (bool, int, float, str, type(None))
_MODULE_FIELDS = {*vars(nn.Module()), "_flat_weights", "_flat_weight_refs"} - {"training"}
_OPAQUE_TYPES = (Tensor, nn.Module, type, types.ModuleType, types.FunctionType, types.MethodType)
_DEEPEST = 4  # Within an attribute.

# A trace swaps the cell's parameters for a while, and PyTorch's tracer is not for two threads.
_lock = threading.RLock()

# Outside the modules, so that they pickle and copy as any other does.
_traces: WeakKeyDictionary[nn.Module, dict[Any, Any]] = WeakKeyDictionary()


class _Identity:
    """Keeps the object alive, or a new one could have its id."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def _fields_of(value: Any) -> dict[str, Any]:
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    return {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})


def _snapshot(value: Any, depth: int = 0) -> Any:
    """A key that changes when the value does, even in place."""
    if isinstance(value, _SIMPLE_TYPES):
        return value
    if isinstance(value, numpy.ndarray | numpy.generic):
        return value.dtype, value.shape, value.tobytes()
    if depth == _DEEPEST or isinstance(value, _OPAQUE_TYPES):
        return _Identity(value)
    if isinstance(value, tuple | list | set | collections.deque):
        return tuple(_snapshot(item, depth + 1) for item in value)
    fields = value if isinstance(value, dict) else _fields_of(value)
    parts = ((name, _snapshot(item, depth + 1)) for name, item in fields.items())
    return type(value) if fields is value else _Identity(value), *parts


def _settings(cell: nn.Module) -> tuple[Any, ...]:
    """What a trace holds as constants: the cell's modules, their attributes, and what is tied."""
    settings: list[Any] = []
    numbers: dict[int, int] = {}
    for module in cell.modules():
        settings += [type(module), *module._forward_hooks, *module._forward_pre_hooks]
        settings += [*module._backward_hooks, *module._backward_pre_hooks]
        for tensor in (*module._parameters.values(), *module._buffers.values()):
            settings.append(numbers.setdefault(id(tensor), len(numbers)))
        # The hooks of weight_norm and pruning name a tensor, which they set anew on each call.
        hooks = module._forward_pre_hooks.values()
        renewed = [getattr(hook, key, None) for hook in hooks for key in ("name", "_tensor_name")]
        for name, value in vars(module).items():
            if name in _MODULE_FIELDS or name in renewed:
                continue
            settings.append(value if isinstance(value, _SIMPLE_TYPES) else _snapshot(value))
    return tuple(settings)


@contextlib.contextmanager
def _apart(device: torch.device | str = "cpu") -> Iterator[None]:
    """Keeps the caller's modes from a trace, and a trace from the caller's random numbers."""
    with (
        _lock,
        torch.device(device),
        torch.random.fork_rng([]),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach(), lambda t: t),
    ):
        torch.default_generator.manual_seed(0)
        yield


class Recurrent(nn.Module):
    """Runs a cell over sequences on rnnkit's kernels, forward and backward.

    The cell is a module whose forward(x, state) takes x of [N, I] and returns the new state: a
    tensor or a tuple of them, each [N, ...]. It may instead return (output, new state). It is traced
    on the first call, and again if its mode, an attribute or a shape changes. An operation that the
    library lacks raises NotImplementedError, which names it.
    """

    def __init__(
        self, cell: nn.Module, *, precision: Precision = "full", checkpoint_interval: int = 0
    ) -> None:
        check_options(precision, checkpoint_interval)
        if not isinstance(cell, nn.Module):
            raise TypeError(f"the cell is a {type(cell).__name__}, not a torch.nn.Module")
        super().__init__()
        self.cell, self.precision, self.checkpoint_interval = cell, precision, checkpoint_interval

    def forward(
        self,
        x: Tensor,
        state: Any = None,
        *,
        lengths: Tensor | Sequence[int] | None = None,
        resets: Tensor | None = None,
        direction: Literal["forward", "reverse"] = "forward",
    ) -> tuple[Tensor, Any]:
        """Takes x of [T, N, I]. Returns the first state, or the output, at every step, and the last
        state. A state of None is zeros, if the cell takes it so. `lengths` and `resets` are as for
        LSTM. In reverse, each sequence starts at its own last row.
        """
        if torch.compiler.is_dynamo_compiling() and not torch.compiler.is_exporting():
            return eagerly(self._forward, x, state, lengths, resets, direction)
        return self._forward(x, state, lengths, resets, direction)

    def _forward(self, x: Tensor, state: Any, lengths: Any, resets: Any, direction: Any) -> Any:
        if not isinstance(x, Tensor) or x.dim() != 3:
            raise ValueError("x must be a tensor of [T, N, I]")
        if direction not in ("forward", "reverse"):
            raise ValueError(f"direction is {direction!r}, not 'forward' or 'reverse'")
        steps, sequences, _ = x.shape
        rows = checked_lengths(lengths, sequences), checked_resets(resets, x.shape[:2])
        batch = Batch(steps, sequences, *rows, checkpoint_interval=self.checkpoint_interval)
        given = tree_flatten(state)[0] if state is not None else []
        if not all(isinstance(part, Tensor) and part.shape[:1] == (sequences,) for part in given):
            raise ValueError(
                f"the state must be a tensor or a tuple of them, each [{sequences}, ...]"
            )
        if not _kernels.is_eager():
            return self._loop(x, state, batch, direction)
        with _lock:
            tensors, settings = list(_trace.tensors_of(self.cell).values()), _settings(self.cell)
        floats = [tensor for tensor in tensors if tensor.is_floating_point()]
        if floats and _kernels.is_autocast(floats[0].dtype):
            x, state = tree_map(_kernels.widened, (x, state))
            given = [_kernels.widened(part) for part in given]
        if not _kernels.can_read([x, *given, *floats], x.dtype):
            return self._loop(x, state, batch, direction)

        key = settings, x.dtype, x.shape[2], *(tensor.shape for tensor in tensors)
        if state is None:
            one = self._kept(key, lambda: _trace.zero_state(self.cell, x))
            state = tree_map(lambda part: part.expand(sequences, *part.shape), one)
        states, structure = tree_flatten(state)
        key += (str(structure), *(part.shape[1:] for part in states))
        traced = self._kept(key, lambda: self._new_trace(x, state))
        config, names = self._kept(
            (*key, direction, self.precision), lambda: self._describe(traced, x, direction)
        )
        y, *last = self._run(traced, config, names, batch, x, states, tensors)
        return y, tree_unflatten(last, structure)

    def _kept(self, key: Any, make: Callable[[], _Kept]) -> _Kept:
        kept = _traces.setdefault(self, {})
        found: _Kept | None = kept.get(key)
        if found is None:
            with _apart():
                if len(kept) >= _MOST_KEPT:
                    kept.clear()
                found = kept[key] = kept[key] if key in kept else make()
        return found

    def _new_trace(self, x: Tensor, state: Any) -> _trace.TracedCell:
        before = _settings(self.cell)
        traced = _trace.TracedCell(self.cell, x.new_empty(0, x.shape[2]), state)
        if _settings(self.cell) != before:
            raise NotImplementedError("the cell changes its own attributes, which a trace cannot")
        return traced

    def _describe(self, traced: _trace.TracedCell, x: Tensor, direction: Any) -> Any:
        sizes = x.shape[2], traced.shapes[0].numel()
        config = Config(traced.cell, *sizes, direction=direction, precision=self.precision)
        return config, [name for name, *_ in config._model.tensors()]

    def _run(
        self,
        traced: _trace.TracedCell,
        config: Config,
        names: list[str],
        batch: Batch,
        x: Tensor,
        states: list[Tensor],
        tensors: list[Tensor],
    ) -> list[Tensor]:
        with torch.autocast("cpu", enabled=False):
            weights = traced.weights(tensors, x.dtype)
        first: list[Any] = [None] * traced.has_output
        widths = config.state_widths[traced.has_output :]
        first += [state.reshape(1, batch.sequences, w) for state, w in zip(states, widths)]

        def fallback(config: Config, batch: Batch, inputs: Sequence[Any]) -> list[Tensor]:
            rows = _loop.rows_of(inputs[0], batch)
            named = dict(zip(names, inputs[1 + len(first) :]))
            olds = [
                inputs[0].new_zeros(batch.sequences, width) if old is None else old[0]
                for old, width in zip(inputs[1:], config.state_widths)
            ]

            def step(time: int, old: list[Tensor]) -> list[Tensor]:
                return traced.step(rows[time], old, [s[time] for s in batch.side_inputs], named)

            y, *last = _loop.unroll(step, olds, batch, config.direction == "reverse")
            return [y, *(state[None] for state in last)]

        inputs = [x, *first, *(weights[name] for name in names)]
        batch = batch._replace(side_inputs=traced.draw(x))
        y, *last = _autograd.run(config, batch, inputs, fallback, packed_weights_of(self))
        reshape = torch.ops.aten._unsafe_view.default  # A view would refuse detach_.
        last = [reshape(part, (batch.sequences, *s)) for part, s in zip(last, traced.shapes)]
        return [reshape(y, (*x.shape[:2], *traced.shapes[0])), *last[traced.has_output :]]

    def _loop(self, x: Tensor, state: Any, batch: Batch, direction: str) -> Any:
        """The cell itself, a step at a time, where the kernels do not apply."""
        rows = _loop.rows_of(x, batch)
        # Where every sequence starts at once, the cell itself can be given the None.
        passes_none = state is None and batch.lengths is None and batch.resets is None
        if state is None:
            if passes_none:
                one = _trace.zero_state(self.cell, x, is_checked=False)
            elif _kernels.is_eager():
                with _apart(x.device):
                    one = _trace.zero_state(self.cell, x)
            else:
                raise ValueError("pass a state: a transform with lengths or resets needs one")
            state = tree_map(lambda part: part.expand(batch.sequences, *part.shape), one)
        states, structure = tree_flatten(state)
        outputs: dict[int, Tensor] = {}

        def step(time: int, old: list[Tensor]) -> list[Tensor]:
            given = tree_unflatten([o.reshape(s.shape) for o, s in zip(old, states)], structure)
            result = self.cell(rows[time], None if passes_none and not outputs else given)
            output, new = _trace.split_result(result, given)
            outputs[time] = new[0] if output is None else output
            return [part.reshape(batch.sequences, -1) for part in new]

        flat = [part.reshape(batch.sequences, -1) for part in states]
        _, *last = _loop.unroll(step, flat, batch, direction == "reverse")
        y = torch.stack([outputs[time] for time in range(batch.steps)])
        y = _loop.without_padding(y.reshape(*x.shape[:2], -1), batch).reshape(y.shape)
        return y, tree_unflatten([a.reshape(b.shape) for a, b in zip(last, states)], structure)
