"""Drop-in LSTM, GRU and RNN modules that run on rnnkit's CPU kernels.

Each inherits its arguments, parameters and state dict from torch.nn, and replaces only forward.
The one further keyword, checkpoint_interval=K, saves the state only every K steps and recomputes
the rest in backward: the same gradients in less memory.
"""

from pathlib import Path
from sysconfig import get_config_var
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

__all__ = ["GRU", "LSTM", "RNN"]

torch.classes.load_library(Path(__file__).with_name("_binding" + get_config_var("EXT_SUFFIX")))

_MAX_SEED = 2**63 - 1


def _dense(tensors: Any) -> list[Tensor | None]:
    return [None if tensor is None else tensor.contiguous() for tensor in tensors]


class _Recurrence(torch.autograd.Function):
    """Takes x, h, c and the weights, and gives y, h and c. An absent tensor is None."""

    @staticmethod
    def forward(ctx: Any, call: Any, shapes: list[Any], training: bool, *inputs: Any) -> Any:
        outputs = [shape and inputs[0].new_empty(shape) for shape in shapes]
        reserve = call.forward(list(inputs), outputs, training)
        ctx.call = call
        ctx.set_materialize_grads(False)
        # Autograd frees the reserve after backward, unless the graph is retained.
        ctx.save_for_backward(reserve, *inputs)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *output_grads: Tensor | None) -> Any:
        reserve, *inputs = ctx.saved_tensors
        needed = ctx.needs_input_grad[-len(inputs) :]
        return None, None, None, *_Gradient.apply(ctx.call, needed, reserve, *inputs, *output_grads)


class _Gradient(torch.autograd.Function):
    """_Recurrence's backward, as a node that depends on its inputs and on its outputs' gradients.

    once_differentiable follows only the latter, and so drops second derivatives without an error.
    """

    @staticmethod
    def forward(ctx: Any, call: Any, needed: Any, reserve: Tensor, *tensors: Any) -> Any:
        inputs, output_grads = list(tensors[: len(needed)]), tensors[len(needed) :]
        grads = [torch.empty_like(tensor) if need else None for tensor, need in zip(inputs, needed)]
        call.backward(inputs, reserve, _dense(output_grads), grads)
        return tuple(grads)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        raise RuntimeError(
            "rnnkit_torch has no second derivative. To differentiate a gradient, use the module of "
            "the same name in torch.nn, which takes the same state dict."
        )


class _Forward(nn.RNNBase):
    def __init__(self, *args: Any, checkpoint_interval: int = 0, **kwargs: Any) -> None:
        if not isinstance(checkpoint_interval, int) or checkpoint_interval < 0:
            raise ValueError(f"checkpoint_interval is {checkpoint_interval!r}, not an integer >= 0")
        super().__init__(*args, **kwargs)
        self.checkpoint_interval = checkpoint_interval

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        if isinstance(input, PackedSequence):
            if hx is not None:
                self.check_forward_args(input.data, hx, input.batch_sizes)
                hx = self.permute_hidden(hx, input.sorted_indices)
            y, state = self._run(input.data, hx, input.batch_sizes)
            return PackedSequence(y, *input[1:]), self.permute_hidden(state, input.unsorted_indices)
        if input.dim() != 2:
            return self._run(input, hx, None)

        batch_axis = 0 if self.batch_first else 1
        if hx is not None:
            hx = self._map_state(lambda part: part.unsqueeze(1), hx)
        y, state = self._run(input.unsqueeze(batch_axis), hx, None)
        return y.squeeze(batch_axis), self._map_state(lambda part: part.squeeze(1), state)

    def _map_state(self, function: Any, state: Any) -> Any:
        return tuple(map(function, state)) if self.mode == "LSTM" else function(state)

    def _run(self, x: Tensor, hx: Any, batch_sizes: Tensor | None) -> tuple[Tensor, Any]:
        self._update_flat_weights()
        if hx is None:
            self.check_input(x, batch_sizes)
        else:
            self.check_forward_args(x, hx, batch_sizes)

        is_lstm = self.mode == "LSTM"
        h, c = hx if is_lstm and hx is not None else (hx, None)
        h_shape = self.get_expected_hidden_size(x, batch_sizes)
        c_shape = (*h_shape[:2], self.hidden_size) if is_lstm else None
        y_shape = (*x.shape[:-1], h_shape[2] * (2 if self.bidirectional else 1))

        call = self._new_call(x, h_shape[1], batch_sizes)
        inputs = _dense([x, h, c, *self._flat_weights])
        training = torch.is_grad_enabled() and any(
            tensor is not None and tensor.requires_grad for tensor in inputs
        )
        if self.training and self.dropout > 0:
            call.set_dropout(self.dropout, int(torch.randint(_MAX_SEED, ())))
            training = True
        y, h, c = _Recurrence.apply(call, [y_shape, h_shape, c_shape], training, *inputs)
        return y, (h, c) if is_lstm else h

    def _new_call(self, x: Tensor, sequences: int, batch_sizes: Tensor | None) -> Any:
        sizes = self.input_size, self.hidden_size, self.num_layers
        options = bool(self.bidirectional), bool(self.bias), self.proj_size
        call = torch.classes.rnnkit.Call(self.mode, *sizes, *options)
        if batch_sizes is None:
            steps, lengths = x.shape[1 if self.batch_first else 0], None
        else:
            steps = len(batch_sizes)
            if (batch_sizes[1:] > batch_sizes[:-1]).any():
                raise ValueError("batch_sizes must never rise from one step to the next")
            lengths = (batch_sizes[:, None] > torch.arange(sequences)).sum(0, dtype=torch.int32)
            if lengths.sum() != len(x):
                raise ValueError(f"batch_sizes has {int(lengths.sum())} rows, but data {len(x)}")
        call.set_batch(steps, sequences, bool(self.batch_first), lengths)
        call.set_checkpoint_interval(self.checkpoint_interval)
        return call


class LSTM(_Forward, nn.LSTM):
    """torch.nn.LSTM on rnnkit."""


class GRU(_Forward, nn.GRU):
    """torch.nn.GRU on rnnkit."""


class RNN(_Forward, nn.RNN):
    """torch.nn.RNN on rnnkit."""
