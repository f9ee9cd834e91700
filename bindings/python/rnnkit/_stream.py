"""A model that runs a few steps at a time."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native, _threads
from ._arrays import Array, SideInputs, State, StateLike
from ._config import Config


class Stream:
    """Packs a copy of the weights, and remembers the state between calls.

    The outputs have the bits of one long forward call, unless `fast_activations` trades an error of
    2e-6 for speed. copy.copy gives a stream with its own state and the same packed weights.
    """

    def __init__(
        self,
        config: Config,
        params: ArrayLike,
        sequences: int = 1,
        *,
        fast_activations: bool = False,
        threads: int | None = 1,
    ) -> None:
        flat = _arrays.flat_params(config, params)
        kind = _native.DoubleStream if flat.dtype == np.float64 else _native.FloatStream
        self._config, self._dtype, self._sequences = config, flat.dtype, sequences
        self._stream = kind(
            config._model, flat, sequences, bool(fast_activations), _threads.at_most(threads)
        )

    def __copy__(self) -> Stream:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _stream=type(self._stream)(self._stream))
        return other

    def __deepcopy__(self, _memo: object) -> Stream:
        return self.__copy__()

    def process(self, x: ArrayLike, side_inputs: SideInputs = None) -> Array:
        """Takes x of [steps, N, I], and returns y of [steps, N, width]."""
        config, sequences = self._config, self._sequences
        x = np.asarray(x)
        rows = (len(x) if x.ndim == 3 else 1, sequences)
        x = _arrays.dense("x", x, self._dtype, (*rows, config.input_size))
        sides = []
        if side_inputs or config._side_inputs:
            sides = _arrays.side_inputs(config, side_inputs, self._dtype, rows, sequences)
        y = np.empty((*rows, config.output_width), self._dtype)
        self._stream.process(x, y, rows[0], [*sides])
        return y

    def reset(self, sequence: int | None = None) -> None:
        """Zeroes the state of every sequence, or of one."""
        if sequence is not None and not 0 <= sequence < self._sequences:
            raise ValueError(f"sequence is {sequence}, outside [0, {self._sequences})")
        self._stream.reset(sequence)

    @property
    def state(self) -> State:
        """A copy of the state, as forward returns it. Assign to it to set the state."""
        shapes = _arrays.state_shapes(self._config, self._sequences)
        arrays = [np.empty(shape, self._dtype) for shape in shapes]
        self._stream.copy_states([*arrays], False)
        return _arrays.as_state(arrays)

    @state.setter
    def state(self, state: StateLike) -> None:
        shapes = _arrays.state_shapes(self._config, self._sequences)
        arrays: list[_native.Array] = [
            _arrays.dense(name, np.zeros(shape) if part is None else part, self._dtype, shape)
            for (name, part), shape in zip(_arrays.each_state("state", self._config, state), shapes)
        ]
        self._stream.copy_states(arrays, True)
