"""ONNX Runtime in the comparison, for inference: constant weights, bound inputs and outputs, and
the time of an empty call from Python taken off. The last layer's y stays in ONNX's layout.

Variants: "default", in float; and those of ort_int8.py.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from ort_int8 import quantise
from python_worker import Workload, seconds_beyond_empty_call, serve
from shape_table import Problem

OPSET = 17
IR_VERSION = 8
# For each cell: the operator, rnnkit's gates in ONNX's order, and an activation other than its own.
CELLS = {
    "lstm": ("LSTM", [0, 3, 1, 2], None),
    "gru": ("GRU", [1, 0, 2], None),
    "tanh": ("RNN", [0], None),
    "relu": ("RNN", [0], "Relu"),
}
Tensors = dict[str, np.ndarray]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: Tensors = {}
        self.inputs: Tensors = {}
        self.outputs: Tensors = {}  # Each run writes them.

    def add(self, operator: str, inputs: list[str], outputs: list[str], **options: object) -> None:
        self.nodes.append(helper.make_node(operator, inputs, outputs, **options))

    def compile(self, threads: int, variant: str = "default") -> Callable[[], None]:
        def declare(tensors: Tensors) -> list[onnx.ValueInfoProto]:
            kind = onnx.TensorProto.FLOAT
            return [helper.make_tensor_value_info(n, kind, t.shape) for n, t in tensors.items()]

        constants = [numpy_helper.from_array(t, name) for name, t in self.constants.items()]
        graph = helper.make_graph(
            self.nodes, "rnn", declare(self.inputs), declare(self.outputs), constants
        )
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        if variant != "default":
            model = quantise(model, variant)
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        binding = session.io_binding()
        for name, tensor in self.inputs.items():
            binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(tensor))
        for name, tensor in self.outputs.items():
            binding.bind_ortvalue_output(name, ort.OrtValue.ortvalue_from_numpy(tensor))
        return partial(session.run_with_iobinding, binding)


def add_layer(graph: Graph, problem: Problem, layer: int) -> None:
    """Reads x{layer} and writes y{layer}."""
    shape = problem.shape
    operator, order, activation = CELLS[shape.cell]
    first, end = layer * shape.directions, (layer + 1) * shape.directions
    by_direction = [problem.params(layer_direction, order) for layer_direction in range(first, end)]
    w_ih, w_hh, *biases = map(np.stack, zip(*by_direction, strict=True))
    weights = {f"w{layer}": w_ih, f"r{layer}": w_hh, f"b{layer}": np.hstack(biases)}
    states = dict(zip(shape.states, problem.states, strict=True))
    initial = {f"{name}x{layer}": state[first:end] for name, state in states.items()}
    final = {f"{name}y{layer}": np.zeros_like(state[first:end]) for name, state in states.items()}
    graph.constants |= weights
    graph.inputs |= initial
    graph.outputs |= final

    options: dict[str, object] = {"hidden_size": shape.units}
    if shape.directions == 2:
        options["direction"] = "bidirectional"
    if shape.cell == "gru":
        options["linear_before_reset"] = 1
    if activation:
        options["activations"] = [activation] * shape.directions
    graph.add(operator, [f"x{layer}", *weights, "", *initial], [f"y{layer}", *final], **options)


def rnn_graph(problem: Problem) -> Graph:
    shape = problem.shape
    graph = Graph()
    graph.inputs["x0"] = problem.x
    add_layer(graph, problem, 0)
    for layer in range(1, shape.layers):
        below = f"y{layer - 1}"
        if shape.directions == 2:
            graph.add("Transpose", [below], [f"{below}_by_row"], perm=[0, 2, 1, 3])
            below += "_by_row"
        graph.constants["rows"] = np.array([shape.steps, shape.sequences, -1], np.int64)
        graph.add("Reshape", [below, "rows"], [f"x{layer}"])
        add_layer(graph, problem, layer)
    y_dims = (shape.steps, shape.directions, shape.sequences, shape.units)
    graph.outputs[f"y{shape.layers - 1}"] = np.zeros(y_dims, np.float32)
    return graph


def empty_graph(like: Graph) -> Graph:
    """As many inputs and outputs, each one value."""
    graph = Graph()
    for source, target in zip(like.inputs, like.outputs, strict=True):
        graph.inputs[source], graph.outputs[target] = np.zeros((2, 1), np.float32)
        graph.add("Identity", [source], [target])
    return graph


class OrtWorkload(Workload):
    def __init__(self, problem: Problem, threads: int, variant: str) -> None:
        self.shape = problem.shape
        self.graph = rnn_graph(problem)
        self.run = self.graph.compile(threads, variant)
        self.empty_graph = empty_graph(self.graph)
        self.run_empty = self.empty_graph.compile(threads=1)

    def results(self) -> Tensors:
        self.run()
        outputs, layers = self.graph.outputs, range(self.shape.layers)
        results = {"y": outputs[f"y{layers[-1]}"].transpose(0, 2, 1, 3)}
        for state in self.shape.states:
            results[f"{state}y"] = np.concatenate([outputs[f"{state}y{i}"] for i in layers])
        return results

    def time(self, seconds: float) -> float:
        return seconds_beyond_empty_call(self.run, self.run_empty, seconds)


if __name__ == "__main__":
    serve(ort.__version__, OrtWorkload)
