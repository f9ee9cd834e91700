"""A quick check that a cell still does what a tape has recorded.

A tape takes ten times as long as the step. But if Python makes the same calls to PyTorch, and reads
no tensor's values, then the operations are the same too. So a guard runs the cell on stand-ins for
tensors, and answers each call from a record. It computes nothing, and gives up at any difference.
"""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import TreeSpec, tree_unflatten

from ._kernels import is_plain

_CONSTANTS = {bool, int, float, str, types.NoneType, types.EllipsisType, torch.Size}
_CONSTANTS |= {torch.dtype, torch.device, torch.layout, torch.memory_format, np.float64, np.int64}

# What a tensor's shape, strides, type and device decide.
_PROPERTIES = ("shape", "ndim", "dtype", "device", "is_cuda", "is_nested", "requires_grad")
_QUERIES = {getattr(Tensor, name).__get__ for name in _PROPERTIES}
_QUERIES |= {Tensor.size, Tensor.dim, Tensor.numel, Tensor.__len__, Tensor.is_floating_point}


class _Encoder:
    """Gives each tensor a number, and turns arguments into what can be compared."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = [*tensors]
        self.numbers = {id(tensor): number for number, tensor in enumerate(tensors)}
        self.held: set[int] = set()  # The ids of those that were neither inputs nor results.
        self.is_comparable = True

    def add(self, tensor: Tensor) -> None:
        self.numbers[id(tensor)] = len(self.tensors)
        self.tensors.append(tensor)

    def encode(self, item: Any) -> Any:
        kind = type(item)
        if kind in _CONSTANTS:
            return kind, item
        if id(item) in self.numbers:
            return self.numbers[id(item)]
        if isinstance(item, Tensor) and is_plain(item):
            self.add(item)
            self.held.add(id(item))
            return item.shape, item.stride(), item.dtype, item.requires_grad
        if isinstance(item, tuple | list):
            return kind, [*map(self.encode, item)]
        if isinstance(item, dict):
            return kind, self.encode([*item.items()])
        if kind is slice:
            return kind, self.encode((item.start, item.stop, item.step))
        self.is_comparable = False
        return None

    def encode_call(self, function: Any, args: Any, kwargs: Any) -> Any:
        named = self.encode(kwargs) if kwargs else None
        return function, [*map(self.encode, args)], named, torch.is_grad_enabled()


class Recorder:
    """Takes each call of a step as it is made."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self._encoder = _Encoder(inputs)
        self._calls: list[tuple[Any, Any]] = []  # Each with its result.

    def add(self, function: Any, args: Any, kwargs: Any, result: Any, has_operations: bool) -> None:
        encoder = self._encoder
        call = encoder.encode_call(function, args, kwargs)
        parts = result if isinstance(result, tuple | list) else [result]
        if has_operations and all(part is None or isinstance(part, Tensor) for part in parts):
            for part in parts:
                if part is not None and id(part) not in encoder.numbers:
                    encoder.add(part)
        elif function not in _QUERIES and id(result) not in encoder.numbers:
            encoder.is_comparable = False
        self._calls.append((call, encoder.encode(result)))

    def finish(self, result: Any, held: Sequence[Tensor]) -> Guard | None:
        """Takes what the cell returned, and the tensors that the tape saw it hold."""
        encoder = self._encoder
        encoded = encoder.encode(result)
        if not encoder.is_comparable or encoder.held != {*map(id, held)}:
            return None
        # Some functions, such as tensor_split, read integers by no operation.
        if not all(t.is_floating_point() or t.dtype is torch.bool for t in encoder.tensors):
            return None
        numbers = [encoder.numbers[id(tensor)] for tensor in held]
        return Guard(self._calls, encoded, numbers, len(encoder.tensors))


class _Differs(BaseException):
    """Not an Exception, which the cell might catch."""


class _Answers(TorchFunctionMode):
    """Gives each call its recorded result, with stand-ins for new tensors."""

    def __init__(self, calls: list[tuple[Any, Any]], stand_ins: list[Tensor], inputs: int) -> None:
        super().__init__()
        self.calls, self._stand_ins = iter(calls), stand_ins
        self.encoder = _Encoder(stand_ins[:inputs])

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call, result = next(self.calls, (None, None))
        if self.encoder.encode_call(func, args, kwargs) != call:
            raise _Differs
        return self._decode(result)

    def _decode(self, item: Any) -> Any:
        if type(item) is int:
            if item == len(self.encoder.tensors):
                self.encoder.add(self._stand_ins[item])
            return self.encoder.tensors[item]
        kind, value = item
        return value if kind in _CONSTANTS else kind(map(self._decode, value))


class Guard:
    def __init__(
        self, calls: list[tuple[Any, Any]], result: Any, held: list[int], tensors: int
    ) -> None:
        self._calls, self._result, self._held, self._tensors = calls, result, held, tensors

    @functools.cached_property
    def _stand_ins(self) -> list[Tensor]:
        """Each has no values and no shape, so a use that no call shows is an error."""
        stand_ins = [torch.empty(0, device="meta") for _ in range(self._tensors)]
        self._references = [*map(sys.getrefcount, stand_ins)]
        return stand_ins

    def check(self, cell: nn.Module, structure: TreeSpec | None) -> list[Tensor] | None:
        """Returns what the cell holds now, in the tape's order. None if it makes other calls, or
        keeps a value. `structure` is that of the state that was recorded.
        """
        try:
            held = self._run(cell, structure)
        except (_Differs, Exception):
            return None
        return held if [*map(sys.getrefcount, self._stand_ins)] == self._references else None

    def _run(self, cell: nn.Module, structure: TreeSpec | None) -> list[Tensor]:
        inputs = self._stand_ins[: 1 + (0 if structure is None else structure.num_leaves)]
        state = None if structure is None else tree_unflatten(inputs[1:], structure)
        with _Answers(self._calls, self._stand_ins, len(inputs)) as answers:
            result = cell(inputs[0], state)
        if next(answers.calls, None) or answers.encoder.encode(result) != self._result:
            raise _Differs
        return [answers.encoder.tensors[number] for number in self._held]
