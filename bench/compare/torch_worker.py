"""PyTorch in the comparison. It calls the operators behind nn.LSTM and the rest, without the
modules' own Python.

Variants: "default"; "native", which turns its oneDNN LSTM off; "double", for training; and "int8
ENGINE", its dynamic int8 LSTM and GRU on that engine.
"""

import warnings
from functools import partial

import numpy as np
import torch
from python_worker import Workload, serve
from shape_table import Problem, Shape
from timing import seconds_per_run

OPERATORS = {"lstm": torch.lstm, "gru": torch.gru, "tanh": torch.rnn_tanh, "relu": torch.rnn_relu}
INT8_OPERATORS = {
    "lstm": partial(torch.quantized_lstm, dtype=torch.qint8, use_dynamic=True),
    "gru": torch.quantized_gru,
}


def quantise(shape: Shape, params: list[torch.Tensor], engine: str) -> list[torch.ScriptObject]:
    """The packed weights of each layer and direction, as quantize_dynamic makes them."""
    torch.backends.quantized.engine = engine
    layer = torch.nn.LSTM if shape.cell == "lstm" else torch.nn.GRU
    module = layer(shape.inputs, shape.units, shape.layers, bidirectional=shape.directions == 2)
    module.load_state_dict(dict(zip(module.state_dict(), params, strict=True)))
    with warnings.catch_warnings(action="ignore"):  # It is deprecated.
        model = torch.ao.quantization.quantize_dynamic(
            torch.nn.Sequential(module), {layer}, torch.qint8
        )
    return [packed.param for packed in model[0]._all_weight_values]


class TorchWorkload(Workload):
    def __init__(self, problem: Problem, threads: int, variant: str) -> None:
        torch.set_flush_denormal(True)
        torch.set_num_threads(threads)
        torch.backends.mkldnn.enabled = variant != "native"
        shape = self.shape = problem.shape
        dtype = torch.float64 if variant == "double" else torch.float32

        def leaves(arrays: list[np.ndarray]) -> list[torch.Tensor]:
            return [torch.tensor(a, dtype=dtype, requires_grad=shape.training) for a in arrays]

        x, *states = leaves([problem.x, *problem.states])
        matrices, biases = leaves(problem.matrices), leaves(problem.biases)
        self.leaves = [x, *states, *matrices, *biases]
        self.dy = torch.tensor(problem.dy, dtype=dtype) if shape.training else None
        self.operator = OPERATORS[shape.cell]
        layer_directions = range(0, len(matrices), 2)
        params = [
            tensor for i in layer_directions for tensor in matrices[i : i + 2] + biases[i : i + 2]
        ]
        if variant.startswith("int8 "):
            self.operator = INT8_OPERATORS[shape.cell]
            params = quantise(shape, params, engine=variant.removeprefix("int8 "))
        has_biases, dropout, batch_first = True, 0.0, False
        self.arguments = (x, states if shape.cell == "lstm" else states[0], params, has_biases)
        self.options = (shape.layers, dropout, shape.training, shape.directions == 2, batch_first)

    def run(self) -> tuple[torch.Tensor, ...]:
        outputs = self.operator(*self.arguments, *self.options)
        if self.dy is None:
            return outputs
        return outputs + torch.autograd.grad(outputs[0], self.leaves, self.dy)

    def results(self) -> dict[str, np.ndarray]:
        with torch.inference_mode(not self.shape.training):
            tensors = [tensor.detach().numpy().ravel() for tensor in self.run()]
        names = ["y", *(f"{state}y" for state in self.shape.states)]
        if self.shape.training:
            names += ["dx", *(f"d{state}x" for state in self.shape.states)]
            tensors[len(names) :] = [np.concatenate(tensors[len(names) :])]
            names.append("dparams")
        return dict(zip(names, tensors, strict=True))

    def time(self, seconds: float) -> float:
        with torch.inference_mode(not self.shape.training):
            return seconds_per_run(self.run, seconds)


if __name__ == "__main__":
    serve(torch.__version__, TorchWorkload)
