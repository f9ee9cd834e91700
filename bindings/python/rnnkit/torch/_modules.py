"""LSTM, GRU and RNN. They inherit everything but forward, which chooses who does the work."""

import enum
import functools
import operator
from collections.abc import Sequence
from typing import Any, ClassVar, get_args
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch._dynamo.variables.builder import VariableBuilder
from torch.nn.utils.parametrize import is_parametrized
from torch.nn.utils.rnn import PackedSequence

from .._config import Config, Precision
from . import _autograd, _kernels, _loop, _onnx, _operators
from ._batch import Batch, checked_lengths, checked_resets, lengths_of_packed
from ._layers import Layers, checked_config, describe

# Outside the modules, so that they pickle and copy as torch.nn's do.
_packed_weights: WeakKeyDictionary[nn.Module, _kernels.PackedWeights] = WeakKeyDictionary()


class _Route(enum.Enum):
    KERNELS = enum.auto()
    OPERATOR = enum.auto()  # The kernels, in a graph.
    ONNX = enum.auto()
    LOOP = enum.auto()
    TORCH = enum.auto()  # torch.nn's own forward.


def check_options(precision: Any, checkpoint_interval: Any) -> None:
    if precision not in get_args(Precision):
        raise ValueError(f"precision is {precision!r}, not one of {get_args(Precision)}")
    if not isinstance(checkpoint_interval, int) or checkpoint_interval < 0:
        raise ValueError(f"checkpoint_interval is {checkpoint_interval!r}, not an integer >= 0")


def with_parametrizations(kind: type, module: nn.Module) -> type:
    """The class that `module` needs in order to become a `kind`.

    Parametrizations are properties of a class that PyTorch derives from the module's own. Deep
    copies share that class, so it is rebuilt on the new base and not changed.
    """
    if not is_parametrized(module):
        return kind
    return type(f"Parametrized{kind.__name__}", (kind,), dict(vars(type(module))))


def _choose_route(inputs: list[Any], precision: str, has_rows: bool, is_packed: bool) -> _Route:
    """`has_rows` says whether there are lengths or resets, which torch.nn cannot take."""
    theirs = _Route.LOOP if has_rows else _Route.TORCH
    dtype = inputs[-1].dtype
    if _kernels.is_eager():
        if _kernels.is_autocast(dtype):
            inputs = [_kernels.widened(tensor) for tensor in inputs]
        return _Route.KERNELS if _kernels.can_read(inputs, dtype) else theirs
    if _kernels.is_transformed():
        return _Route.LOOP
    if not torch.compiler.is_compiling() and not torch.jit.is_tracing():
        return theirs

    if torch.onnx.is_in_onnx_export():
        if torch.jit.is_tracing() and has_rows:
            raise NotImplementedError("ONNX export of lengths or resets needs dynamo=True")
        return _Route.TORCH if torch.jit.is_tracing() or is_packed else _Route.ONNX
    if is_packed or not inputs[0].is_cpu or dtype not in (torch.float32, torch.float64):
        return theirs
    # A plain trace stays loadable without this package.
    is_plain_trace = torch.jit.is_tracing() and not has_rows and precision == "full"
    return _Route.TORCH if is_plain_trace else _Route.OPERATOR


class Base(nn.RNNBase):
    _replaces: ClassVar[type[nn.RNNBase]]  # The class that revert gives.
    precision: Precision = "full"
    checkpoint_interval: int = 0

    def __init__(
        self, *args: Any, precision: Precision = "full", checkpoint_interval: int = 0, **kwargs: Any
    ) -> None:
        check_options(precision, checkpoint_interval)
        super().__init__(*args, **kwargs)
        self.precision, self.checkpoint_interval = precision, checkpoint_interval

    def extra_repr(self) -> str:
        names = [
            n for n in ("precision", "checkpoint_interval") if getattr(self, n) != getattr(Base, n)
        ]
        return super().extra_repr() + "".join(f", {name}={getattr(self, name)!r}" for name in names)

    def __prepare_scriptable__(self) -> nn.Module:
        """torch.jit.script compiles torch.nn's module, with the same parameters."""
        if type(self).forward is not Base.forward:
            raise NotImplementedError("torch.jit.script cannot compile a subclass of rnnkit's")
        theirs: nn.Module = object.__new__(with_parametrizations(self._replaces, self))
        vars(theirs).update(vars(self))
        return theirs

    def forward(
        self,
        input: Tensor | PackedSequence,
        hx: Any = None,
        # Not keyword-only: the older ONNX exporter passes every default by position.
        lengths: Tensor | Sequence[int] | None = None,
        resets: Tensor | None = None,
    ) -> tuple[Any, Any]:
        """As in torch.nn. `lengths` is [N], in any order, and y is zero past them. `resets` has a
        flag for each row of the input, and where it is set the state starts from zero again.
        """
        if isinstance(input, torch.fx.Proxy):  # Stay a leaf, as torch.nn's modules do.
            path = input.tracer.path_of_module(self)  # type: ignore[attr-defined]
            rows = {"lengths": lengths, "resets": resets}
            extras = {name: value for name, value in rows.items() if value is not None}
            return input.tracer.create_proxy("call_module", path, (input, hx), extras)  # type: ignore[return-value]
        has_rows = lengths is not None or resets is not None
        if not isinstance(input, PackedSequence):
            x, is_packed = input, False
        elif has_rows:
            raise ValueError("a PackedSequence takes no lengths or resets")
        elif torch.compiler.is_dynamo_compiling():
            return eagerly(Base.forward, self, input, hx)
        else:
            x, is_packed = input.data, True

        is_lstm = self.mode == "LSTM"
        states = [hx] if not is_lstm else [None, None] if hx is None else [hx[0], hx[1]]
        weights = self._weights()
        inputs = [x, *states, *weights]
        route = _choose_route(inputs, self.precision, has_rows, is_packed)
        if route is _Route.TORCH:
            return super().forward(input, hx)
        if is_packed:
            outputs = self._forward_packed(route, input, states, weights)
        else:
            outputs = route is _Route.KERNELS and not has_rows and self._forward_usual(inputs)
            outputs = outputs or self._forward_padded(route, x, states, weights, lengths, resets)
        return outputs[0], (outputs[1], outputs[2]) if is_lstm else outputs[1]

    def _weights(self) -> list[Any]:
        if torch.compiler.is_compiling():
            return [getattr(self, name) for name in self._flat_weights_names]
        # The usual case, found faster than torch.nn finds it.
        parameters = map(self._parameters.get, self._flat_weights_names)
        if not all(map(operator.is_, self._flat_weights, parameters)):
            self._update_flat_weights()
        return self._flat_weights

    def _settings(self) -> tuple[Any, ...]:
        """The fields of Layers."""
        sizes = self.input_size, self.hidden_size, self.num_layers
        bias, bidirectional = bool(self.bias), bool(self.bidirectional)
        return (self.mode, *sizes, bias, bidirectional, self.proj_size, self.precision)

    def _forward_usual(self, inputs: list[Any]) -> Sequence[Tensor] | None:
        """_forward_padded for a plain batch, or None."""
        x = inputs[0]
        if x.dim() != 3:
            return None
        if not self.batch_first:
            return self._run_usual(inputs, x.shape)
        outputs = self._run_usual([x := x.transpose(0, 1), *inputs[1:]], x.shape)
        return outputs and [outputs[0].transpose(0, 1), *outputs[1:]]

    def _run_usual(
        self, inputs: list[Any], padded_shape: tuple[int, ...], packed_lengths: Tensor | None = None
    ) -> Sequence[Tensor] | None:
        """Runs the kernels, or gives None if the call needs the full checks, which take longer than
        a small step.
        """
        if (self.dropout and self.training) or torch.is_autocast_enabled("cpu"):
            return None
        interval = self.checkpoint_interval
        config, batch, shapes, fallback = _usual_call(
            self._settings(), padded_shape, inputs[1] is not None, interval
        )
        given = [tensor if tensor is None else tensor.shape for tensor in inputs]
        if packed_lengths is not None:
            given[0] = padded_shape[:2] + inputs[0].shape[1:]
            batch = Batch(*batch[:2], packed_lengths, is_packed=True, checkpoint_interval=interval)
        if given != shapes:
            return None
        return _autograd.run(config, batch, inputs, fallback, packed_weights_of(self))

    def _forward_padded(
        self, route: _Route, x: Any, states: list[Any], weights: Any, lengths: Any, resets: Any
    ) -> list[Tensor]:
        axes = x.dim()
        if axes not in (2, 3):
            raise ValueError(f"Expected input to be 2D or 3D, got {axes}D instead")
        if states[0] is not None and any(state.dim() != axes for state in states):
            raise RuntimeError(f"For {axes}-D input, the state should also be {axes}-D")
        resets = checked_resets(resets, x.shape[:-1])
        if axes == 2:
            x, *states, resets = (t if t is None else t.unsqueeze(1) for t in (x, *states, resets))
        elif self.batch_first:
            x, resets = x.transpose(0, 1), None if resets is None else resets.t()

        steps, sequences, features = x.shape
        layers = Layers(*self._settings())
        if not torch.jit.is_tracing():  # The operator checks these when it runs.
            self._check_shapes(layers, features, states, sequences)
        batch = self._batch(steps, sequences, checked_lengths(lengths, sequences), resets)
        y, *last = self._run(route, layers, batch, [x, *states, *weights])
        if axes == 2:
            return [tensor.squeeze(1) for tensor in (y, *last)]
        return [y.transpose(0, 1) if self.batch_first else y, *last]

    def _forward_packed(self, route: _Route, packed: Any, states: list[Any], weights: Any) -> Any:
        x, batch_sizes, sorted_indices, unsorted_indices = packed
        lengths = lengths_of_packed(batch_sizes, x.shape[0])
        steps, sequences = batch_sizes.numel(), lengths.numel()
        if states[0] is not None:
            states = _permuted(states, sorted_indices)
        inputs, shape = [x, *states, *weights], (steps, sequences, self.input_size)
        outputs = self._run_usual(inputs, shape, lengths) if route is _Route.KERNELS else None
        if outputs is None:
            layers = Layers(*self._settings())
            self.check_input(x, batch_sizes)
            self._check_shapes(layers, self.input_size, states, sequences)
            batch = self._batch(steps, sequences, lengths, None)._replace(is_packed=True)
            outputs = self._run(route, layers, batch, inputs)
        y = PackedSequence._make((outputs[0], *packed[1:]))
        return [y, *_permuted(outputs[1:], unsorted_indices)]

    def _check_shapes(self, layers: Layers, features: int, states: Any, sequences: int) -> None:
        if features != self.input_size:
            raise RuntimeError(
                f"input.size(-1) must be equal to input_size. Expected {self.input_size}, "
                f"got {features}"
            )
        if states[0] is not None:
            for state, shape in zip(states, layers.state_shapes(sequences), strict=True):
                if state.shape != shape:
                    raise RuntimeError(f"Expected hidden size {shape}, got {list(state.shape)}")
        elif states[-1] is not None:
            raise ValueError("the state has a c but no h")

    def _batch(self, steps: int, sequences: int, lengths: Any, resets: Any) -> Batch:
        dropout = self.dropout if self.training and self.num_layers > 1 else 0.0
        return Batch(steps, sequences, lengths, resets, False, dropout, 0, self.checkpoint_interval)

    def _run(self, route: _Route, layers: Layers, batch: Batch, inputs: list[Any]) -> Any:
        if route is _Route.LOOP:
            return _loop.run_layers(layers, batch, inputs)
        if route is _Route.ONNX:
            return _onnx.run_layers(layers, batch, inputs)
        run = _operators.run_layers if route is _Route.OPERATOR else self._run_kernels
        if not _kernels.is_autocast(inputs[-1].dtype):
            return run(layers, batch, inputs)

        # Autocast changes only the types of the outputs, to those that torch.nn gives.
        outputs = run(layers, batch, [_kernels.widened(tensor) for tensor in inputs])
        types = [torch.get_autocast_dtype("cpu")] * len(outputs)
        carried = inputs[len(outputs) - 1]
        wide = torch.promote_types(types[0], (inputs[0] if carried is None else carried).dtype)
        if layers.mode == "GRU":
            types = [wide, wide]
        elif layers.proj_size:
            types[2] = wide
        return [output.to(dtype) for output, dtype in zip(outputs, types)]

    def _run_kernels(self, layers: Layers, batch: Batch, inputs: Sequence[Any]) -> Any:
        config = checked_config(layers, inputs[1 + len(layers.state_widths()) :])
        if batch.dropout > 0:
            batch = batch._replace(seed=int(torch.randint(2**62, (), device="cpu")))
        fallback = functools.partial(_run_in_torch, layers)
        return _autograd.run(config, batch, inputs, fallback, packed_weights_of(self))


def _permuted(states: Any, indices: Tensor | None) -> Any:
    if indices is None:
        return states
    for state in states:
        if state.shape[1:2] != indices.shape:
            raise RuntimeError(
                f"Expected hidden size for {indices.numel()} sequences, got {list(state.shape)}"
            )
    return [state.index_select(1, indices) for state in states]


def _run_in_torch(layers: Layers, config: Config, batch: Batch, inputs: Any) -> list[Tensor]:
    """With the kernels' own dropout."""
    masks = _kernels.dropout_masks(config, batch, inputs[0]) if batch.dropout > 0 else None
    return _loop.run_layers(layers, batch, inputs, masks)


@functools.lru_cache(maxsize=1024)
def _usual_call(
    settings: tuple[Any, ...], x_shape: tuple[int, ...], has_state: bool, checkpoint_interval: int
) -> tuple[Config, Batch, list[Any], _autograd.Fallback]:
    """Among the rest, the shape that each input must have."""
    layers, (steps, sequences, _) = Layers(*settings), x_shape
    config, weights = describe(layers)
    states = [shape if has_state else None for shape in layers.state_shapes(sequences)]
    batch = Batch(steps, sequences, checkpoint_interval=checkpoint_interval)
    shapes = [(steps, sequences, layers.input_size), *states, *weights]
    return config, batch, shapes, functools.partial(_run_in_torch, layers)


def packed_weights_of(module: nn.Module) -> _kernels.PackedWeights | None:
    """A module keeps them only in eval mode."""
    if module.training:
        _packed_weights.pop(module, None)
        return None
    packed = _packed_weights.get(module)
    return packed or _packed_weights.setdefault(module, _kernels.PackedWeights())


@torch.compiler.disable
def eagerly(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


class LSTM(Base, nn.LSTM):
    """torch.nn.LSTM on rnnkit's kernels. It also takes `precision` and `checkpoint_interval`."""

    _replaces = nn.LSTM


class GRU(Base, nn.GRU):
    """torch.nn.GRU on rnnkit's kernels. It also takes `precision` and `checkpoint_interval`."""

    _replaces = nn.GRU


class RNN(Base, nn.RNN):
    """torch.nn.RNN on rnnkit's kernels. It also takes `precision` and `checkpoint_interval`."""

    _replaces = nn.RNN


def _let_dynamo_trace_these() -> None:
    """Dynamo refuses every subclass of torch.nn's recurrent modules unless allow_rnn is set. To set
    it for the whole process would change how torch.nn's own compile, so it is set for these alone.
    """
    wrap_module = VariableBuilder.wrap_module

    def wrap(builder: VariableBuilder, value: nn.Module) -> Any:
        if not isinstance(value, Base):
            return wrap_module(builder, value)
        with torch._dynamo.config.patch(allow_rnn=True):
            return wrap_module(builder, value)

    VariableBuilder.wrap_module = wrap  # type: ignore[method-assign,assignment]


if hasattr(VariableBuilder, "wrap_module"):
    _let_dynamo_trace_these()
