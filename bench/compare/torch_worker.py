"""PyTorch in the comparison. It calls the operators behind nn.LSTM and the rest, without the
modules' own Python.

Variants: "default"; "native", which turns its oneDNN LSTM off; and "double", for training.
"""

import numpy as np
import torch
from python_worker import Workload, seconds_per_run, serve
from shape_table import Problem

OPERATORS = {"lstm": torch.lstm, "gru": torch.gru, "tanh": torch.rnn_tanh, "relu": torch.rnn_relu}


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
        lanes = range(0, len(matrices), 2)
        params = [tensor for i in lanes for tensor in matrices[i : i + 2] + biases[i : i + 2]]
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
