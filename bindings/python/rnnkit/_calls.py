"""Forward and backward over whole batches. The GIL is released while the kernels run."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native, _threads
from ._arrays import Array, SideInputs, State, StateLike
from ._config import Config


@dataclass(frozen=True, eq=False)
class Prepacked:
    """What prepack returns. Threads may share it."""

    _config: Config
    _dtype: np.dtype[Any]
    _buffer: _native.Prepacked


class Gradients(NamedTuple):
    """Each has the shape of what it is the gradient of, or is None if it was not asked for."""

    x: Array | None
    state: State | None
    params: Array | None
    side_inputs: dict[str, Array] | None


class _Batch:
    """The checked inputs of one call, which it keeps alive."""

    def __init__(self, config: Config, dtype: Any, x: ArrayLike, batch_first: bool) -> None:
        shape = np.shape(x)
        if len(shape) != 3:
            raise ValueError(f"x has the shape {shape}, but needs three axes")
        self.config, self.dtype, self.batch_first = config, dtype, bool(batch_first)
        self.rows = shape[:2]
        steps, self.sequences = self.rows[::-1] if batch_first else self.rows
        self.x = self.sequence("x", x, config.input_size)
        self.side_inputs: list[Array] = []
        self.call = _native.Call(
            config._model, dtype == np.float64, steps, self.sequences, int(self.batch_first)
        )

    def sequence(self, name: str, given: ArrayLike, width: int) -> _native.Array:
        array, outer, inner = _arrays.strided(name, given, self.dtype, (*self.rows, width))
        return (array, inner, outer) if self.batch_first else (array, outer, inner)

    def states(self, name: str, state: StateLike) -> list[_native.Array]:
        shapes = _arrays.state_shapes(self.config, self.sequences)
        return [
            None if part is None else _arrays.strided(label, part, self.dtype, shape)
            for (label, part), shape in zip(_arrays.each_state(name, self.config, state), shapes)
        ]

    def new_states(self) -> list[Any]:
        shapes = _arrays.state_shapes(self.config, self.sequences)
        return [np.empty(shape, self.dtype) for shape in shapes]

    def set_rows(self, lengths: Any, resets: Any, mask: Any, side_inputs: SideInputs) -> None:
        lengths, resets, mask = _arrays.row_arrays(lengths, resets, mask, self.rows, self.sequences)
        self.call.set_rows(lengths, resets, mask, self.rows[0] * self.rows[1])
        self.side_inputs = _arrays.side_inputs(
            self.config, side_inputs, self.dtype, self.rows, self.sequences
        )
        for side in self.side_inputs:
            self.call.add_side_input(side, side.size)

    def forward(
        self, weights: Any, state: StateLike, reserve: Array | None, threads: int | None
    ) -> tuple[Array, State]:
        y, last = np.empty((*self.rows, self.config.output_width), self.dtype), self.new_states()
        first, size = self.states("state", state), 0 if reserve is None else reserve.size
        self.call.forward(weights, self.x, first, y, last, reserve, size, _threads.at_most(threads))
        return y, _arrays.as_state(last)


@dataclass(frozen=True, eq=False)
class Reserve:
    """What backward needs of a forward_training call.

    It refers to that call's params, x and side inputs, so change none of them before backward.
    """

    _batch: _Batch
    _params: Array
    _buffer: Array


def prepack(config: Config, params: ArrayLike) -> Prepacked:
    """Packs a copy of the weights in config.precision, to pass to forward in place of params."""
    flat = _arrays.flat_params(config, params)
    return Prepacked(config, flat.dtype, _native.prepack(config._model, flat, flat.itemsize == 8))


def forward(
    config: Config,
    params: ArrayLike | Prepacked,
    x: ArrayLike,
    state: StateLike = None,
    *,
    batch_first: bool = False,
    lengths: ArrayLike | None = None,
    resets: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    side_inputs: SideInputs = None,
    threads: int | None = None,
) -> tuple[Array, State]:
    """Returns y and the last state, in the type of params: float32 or float64.

    x is [T, N, I], or [N, T, I] with batch_first. The state is h, or (h, c) for an LSTM, each
    [L * D, N, width]; None is zero. `lengths` is [N]. `resets` and `mask` have a flag for each row
    of x: a reset starts a new episode, and a row outside the mask is skipped. `side_inputs` are
    those of a custom cell, by name. `threads` is by default one for each core.
    """
    weights: Any
    if isinstance(params, Prepacked):
        if params._config != config:
            raise ValueError("params were prepacked for another config")
        dtype, weights = params._dtype, params._buffer
    else:
        weights = _arrays.flat_params(config, params)
        dtype = weights.dtype
    batch = _Batch(config, dtype, x, batch_first)
    batch.set_rows(lengths, resets, mask, side_inputs)
    return batch.forward(weights, state, None, threads)


def forward_training(
    config: Config,
    params: ArrayLike,
    x: ArrayLike,
    state: StateLike = None,
    *,
    batch_first: bool = False,
    lengths: ArrayLike | None = None,
    resets: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    side_inputs: SideInputs = None,
    dropout: float = 0.0,
    seed: int | None = None,
    checkpoint_interval: int = 0,
    threads: int | None = None,
) -> tuple[Array, State, Reserve]:
    """As forward, and also returns what backward needs.

    `dropout` applies between layers, with a mask that `seed` decides; None draws a new one. A
    `checkpoint_interval` of K saves only every Kth state, and backward computes the rest again.
    """
    flat = _arrays.flat_params(config, params)
    batch = _Batch(config, flat.dtype, x, batch_first)
    batch.set_rows(lengths, resets, mask, side_inputs)
    if seed is None:
        seed = int(np.random.default_rng().integers(2**63)) if dropout else 0
    batch.call.set_training(dropout, int(seed) % 2**64, checkpoint_interval)
    buffer = np.empty(batch.call.reserve_bytes(), np.uint8)
    return *batch.forward(flat, state, buffer, threads), Reserve(batch, flat, buffer)


def backward(
    reserve: Reserve,
    dy: ArrayLike | None,
    d_state: StateLike = None,
    *,
    wanted: Collection[str] = Gradients._fields,
    threads: int | None = None,
) -> Gradients:
    """Takes the gradients of the loss by y and by the last state, of which None is zero.

    `wanted` names fields of Gradients, and the work for the others is skipped.
    """
    names = {wanted} if isinstance(wanted, str) else set(wanted)
    if unknown := names.difference(Gradients._fields):
        raise ValueError(f"wanted has {sorted(unknown)}, but takes only {Gradients._fields}")
    batch, params, buffer = reserve._batch, reserve._params, reserve._buffer
    config = batch.config
    dx = np.empty((*batch.rows, config.input_size), batch.dtype) if "x" in names else None
    d_first = batch.new_states() if "state" in names else []
    d_params = np.empty_like(params) if "params" in names else None
    # Each layer and direction has its own share of a side input's gradient.
    sides = batch.side_inputs if "side_inputs" in names else []
    shares = [np.empty((config._layer_directions, *side.shape), batch.dtype) for side in sides]
    batch.call.backward(
        params,
        batch.x,
        None if dy is None else batch.sequence("dy", dy, config.output_width),
        batch.states("d_state", d_state),
        dx,
        d_first,
        d_params,
        [(share, share.size) for share in shares],
        buffer,
        buffer.size,
        _threads.at_most(threads),
    )
    d_sides = {side[0]: share.sum(0) for side, share in zip(config._side_inputs, shares)}
    return Gradients(dx, _arrays.as_state(d_first) if d_first else None, d_params, d_sides or None)
