"""Recording what one step of a cell does: PyTorch's operations, and the tensors that they read.

Two steps with equal tapes compute the same function of those tensors, whatever Python did to choose
the operations. So a tape is the key of a trace, and no attribute, global or closure needs watching.
"""

from __future__ import annotations

import functools
import gc
import math
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from ._rules import LIKES, aten

_ALIASES = (aten._unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes)
_ZEROS = (aten.zeros.default, aten.zeros_like.default, aten.new_zeros.default)
# These have no generator to pass, so each is made from an empty tensor that is then filled.
_FILLS = {
    aten.rand.default: (aten.empty.memory_format, aten.uniform_.default),
    aten.randn.default: (aten.empty.memory_format, aten.normal_.default),
    aten.rand_like.default: (aten.empty_like.default, aten.uniform_.default),
    aten.randn_like.default: (aten.empty_like.default, aten.normal_.default),
}


class _Traits(NamedTuple):
    is_view: bool  # Of its first argument.
    written: tuple[tuple[int, str], ...]  # The place and the name of each such argument.
    is_random: bool
    reads_values: bool  # Its result has the values of its arguments, and not only their shape.
    has_varying_shape: bool
    gives_number: bool  # For Python, or for the function that called it.


@functools.cache
def _traits_of(op: Any) -> _Traits:
    arguments = list(enumerate(op._schema.arguments))
    return _Traits(
        op.overloadpacket in _ALIASES or op.is_view and op is not aten.lift_fresh.default,
        tuple((i, a.name) for i, a in arguments if a.alias_info and a.alias_info.is_write),
        torch.Tag.nondeterministic_seeded in op.tags,
        op.overloadpacket not in LIKES,
        torch.Tag.dynamic_output_shape in op.tags,
        torch.Tag.data_dependent_output in op.tags,
    )


class OwnRandomValues(TorchDispatchMode):
    """Draws from a generator of its own, so that no other thread's numbers or seed are disturbed."""

    _generator: torch.Generator | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # It never runs under Dynamo, and the wrapper would slow each operation.

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (
            self.draw(op, args, kwargs) if _traits_of(op).is_random else op(*args, **kwargs or {})
        )

    def draw(self, op: Any, args: Any, kwargs: Any) -> Any:
        self._generator = self._generator or torch.Generator().manual_seed(0)
        kwargs = kwargs or {}
        if op in _FILLS:
            empty, fill = _FILLS[op]
            return fill(empty(*args, **kwargs), generator=self._generator)
        if kwargs.get("generator") is not None:
            raise NotImplementedError(f"Recurrent lacks {op} with a generator of the cell's own")
        if not any(argument.name == "generator" for argument in op._schema.arguments):
            raise NotImplementedError(f"Recurrent lacks {op}: it is random")
        return op(*args, **{**kwargs, "generator": self._generator})


class _Slot(NamedTuple):
    """A tensor, by the order in which a tape first saw it."""

    number: int


class _Entry(NamedTuple):
    op: Any  # None where a tensor that the cell holds is first read.
    args: tuple[Any, ...]  # For such a tensor, its shape, its type and whether it needs a gradient.
    kwargs: tuple[tuple[str, Any], ...] = ()
    has_gradient: bool = True
    types: tuple[type, ...] = ()  # Of the arguments, since 2 equals 2.0.
    shapes: tuple[Any, ...] = ()  # Of the results, if their values decide those.


def _tensors_in(result: Any) -> Sequence[Any]:
    if isinstance(result, Tensor):
        return (result,)
    return [t for t in result if isinstance(t, Tensor)] if isinstance(result, tuple | list) else ()


class Tape(OwnRandomValues):
    """Records while it is entered. It refuses a write to anything but the step's own values, before
    that happens.
    """

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.entries: list[_Entry] = []
        self.held: list[Tensor] = []  # What the step reads but did not make, wherever it was kept.
        self.is_python_calling = False  # Whoever watches Python sets it during each call.
        self.has_script = False  # Whether any operation came from elsewhere.
        self.depends_on_values = False  # Whether a tensor's values may have chosen an operation.
        self.operations = 0  # How many have run, counting those that have no entry.
        self._tensors: list[Tensor] = []  # By slot. They stay alive, so that their ids stay theirs.
        self._unused: list[Tensor] = []  # Likewise those that share another's slot.
        self._result_counts: list[int] = []  # Of each operation.
        self._slots: dict[int, _Slot] = {}
        self._bases: dict[int, int] = {}  # For a view, the slot whose memory it shares.
        self._protected: dict[int, str] = {}
        self._has_gradient = torch.is_grad_enabled()
        for tensor in inputs:
            self._add(tensor)
        self._inputs = tuple((tensor.shape, tensor.dtype) for tensor in inputs)
        self._outputs: tuple[Any, ...] = ()

    def finish(self, outputs: Sequence[Tensor]) -> None:
        self._outputs = self._encode(outputs)

    @functools.cached_property
    def key(self) -> Any:
        return self._inputs, tuple(self.entries), self._outputs, self._has_gradient

    def _add(self, tensor: Tensor) -> _Slot:
        slot = self._slots[id(tensor)] = _Slot(len(self._tensors))
        self._tensors.append(tensor)
        return slot

    def _encode(self, item: Any) -> Any:
        if isinstance(item, Tensor):
            slot = self._slots.get(id(item))
            if slot is None:
                slot = self._add(item)
                self._protected[slot.number] = "changes a buffer or a weight"
                self.held.append(item)
                self.entries.append(_Entry(None, (item.shape, item.dtype, item.requires_grad)))
            return slot
        if isinstance(item, tuple | list):
            return tuple([self._encode(part) for part in item])
        return item if item == item else math.nan  # Tuples take one NaN object as equal to itself.

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, traits = kwargs or {}, _traits_of(op)
        self.has_script |= not self.is_python_calling
        self.depends_on_values |= traits.gives_number or traits.has_varying_shape
        self.operations += 1
        entry = _Entry(
            op,
            encoded := self._encode(args),
            tuple([(name, self._encode(value)) for name, value in kwargs.items()]),
            torch.is_grad_enabled() or not self._has_gradient,
            tuple(map(type, encoded)),
        )
        for place, name in traits.written:
            for tensor in _tensors_in(args[place] if place < len(args) else kwargs.get(name)):
                self._check_write(tensor, entry)
        result = self.draw(op, args, kwargs) if traits.is_random else op(*args, **kwargs)
        if op.namespace == "profiler":
            return result

        # Autograd detaches much that has no gradient, such as every new tensor.
        if op is aten.detach.default and not args[0].requires_grad:
            self._slots[id(result)] = entry.args[0]
            self._unused.append(result)
            return result
        results = _tensors_in(result)
        for tensor in results:
            number = self._add(tensor).number
            if traits.is_view or traits.written and tensor is args[0]:
                source = entry.args[0].number
                self._bases[number] = self._bases.get(source, source)
                if source in self._protected:
                    self._protected[number] = self._protected[source]
                elif op is aten.detach.default:
                    self._protected[number] = "writes to a value through .data or detach()"
        if traits.has_varying_shape:
            entry = entry._replace(shapes=tuple(tensor.shape for tensor in results))
        self.entries.append(entry)
        self._result_counts.append(len(results))
        return result

    def _check_write(self, tensor: Tensor, entry: _Entry) -> None:
        reason = self._protected.get(self._slots[id(tensor)].number)
        if not reason and tensor.requires_grad and not entry.has_gradient:
            reason = "writes to a value under no_grad"
        if reason:
            raise NotImplementedError(
                f"the cell {reason}, in {entry.op}: Recurrent keeps only the state that it returns"
            )

    def varies(self, tensor: Tensor) -> bool:
        """Whether a tensor depends, so far, on x, the state or a random value."""
        return id(tensor) in self._slots and self._base(self._slots[id(tensor)]) in self._varying()

    def _varying(self) -> set[int]:
        varying = set(range(len(self._inputs)))
        for (op, args, kwargs, *_), made in self._entries_with_results():
            if op is None:
                continue
            traits, read = _traits_of(op), {self._base(slot) for slot in _slots_in((args, kwargs))}
            if traits.is_random or traits.reads_values and read & varying:
                varying.update(self._base(_Slot(each)) for each in made)
        return varying

    def _entries_with_results(self) -> Iterator[tuple[_Entry, range]]:
        counts, number = iter(self._result_counts), len(self._inputs)
        for entry in self.entries:
            yield entry, range(number, number := number + (next(counts) if entry.op else 1))

    def release(self) -> bool:
        """Lets go of the step's values, as the caller has done, and returns whether all are gone.
        It refuses a cell that keeps one that varies: a log would get one step's in place of all.
        """
        held = {*map(id, self.held)}
        own = [weakref.ref(t) for t in self._tensors + self._unused if id(t) not in held]
        self._tensors, self._unused = [], []

        def is_any_kept() -> bool:
            return any((tensor := ref()) is not None and self.varies(tensor) for ref in own)

        if is_any_kept():
            gc.collect()  # Garbage in a cycle is not kept.
            if is_any_kept():
                raise NotImplementedError(
                    "the cell, or a hook, changes something outside by keeping a value of the "
                    "step there: return that value as an output or a state"
                )
        return all(ref() is None for ref in own)

    def _base(self, slot: _Slot) -> int:
        return self._bases.get(slot.number, slot.number)

    def replay(self, held: Sequence[Tensor], *inputs: Tensor) -> list[Tensor]:
        """The step's outputs, from other tensors."""
        tensors, unread = list(inputs), iter(held)

        def decode(item: Any, has_gradient: bool = True) -> Any:
            if isinstance(item, _Slot):
                return tensors[item.number] if has_gradient else tensors[item.number].detach()
            return [decode(part, has_gradient) for part in item] if type(item) is tuple else item

        for op, args, kwargs, has_gradient, *_ in self.entries:
            if op is None:
                tensors.append(next(unread))
            elif not _traits_of(op).gives_number:  # Its number is in the tape.
                op = aten.clone.default if op is aten.lift_fresh.default else op
                given = decode(args, has_gradient)
                if _traits_of(op).written:
                    given[0] = decode(args[0])
                named = {name: decode(value, has_gradient) for name, value in kwargs}
                tensors += _tensors_in(op(*given, **named))
        outputs: list[Tensor] = decode(self._outputs)
        return outputs

    def is_resized(self, other: Tape) -> bool:
        """Whether the two differ only in N, where that is in the size of a tensor."""
        ours, theirs = self._inputs[0][0][0], other._inputs[0][0][0]

        def agree(a: Any, b: Any, is_size: bool) -> bool:
            if type(a) is tuple and type(b) is tuple:
                return len(a) == len(b) and all(map(agree, a, b, [True] * len(a)))
            return a == b or is_size and type(a) is type(b) is int and a * theirs == b * ours

        return (self._outputs, len(self.entries)) == (other._outputs, len(other.entries)) and all(
            a._replace(args=()) == b._replace(args=())
            and len(a.args) == len(b.args)
            and all(agree(*pair, bool(a.op and a.op.is_view)) for pair in zip(a.args, b.args))
            for a, b in zip(self.entries, other.entries)
        )

    def from_zeros(self) -> Any:
        """What the step does if every state is zero. Equal for one that makes its own zeros."""
        names, entries = {0: 0}, []

        def renamed(item: Any) -> Any:
            if isinstance(item, _Slot):
                return "slot", names.get(item.number)
            return [*map(renamed, item)] if isinstance(item, tuple) else item

        for entry, made in self._entries_with_results():
            if entry.op not in _ZEROS:
                entries.append(renamed(entry))
                for number in made:
                    names[number] = len(names)
        return entries, renamed(self._outputs)


def _slots_in(item: Any) -> list[_Slot]:
    if isinstance(item, _Slot):
        return [item]
    return [slot for part in item for slot in _slots_in(part)] if isinstance(item, tuple) else []
