"""OpenVINO in the comparison, for inference: the latency hint, static shapes, constant weights,
tensors that belong to the request, and the time of an empty call from Python taken off.

Each direction of each layer is one sequence operator, as the CPU plug-in has no bidirectional one.
The last layer's directions are separate outputs.

Variants: "f32" and "bf16". That is the precision of the products, and the type of x, y and h, so a
call converts nothing.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from ml_dtypes import bfloat16
from python_worker import Workload, seconds_beyond_empty_call, serve
from shape_table import Problem

# For each cell: the operator, and rnnkit's gates in OpenVINO's order.
CELLS = {
    "lstm": (ops.lstm_sequence, [1, 0, 2, 3]),
    "gru": (partial(ops.gru_sequence, linear_before_reset=True), [1, 0, 2]),
    "tanh": (partial(ops.rnn_sequence, activations=["tanh"]), [0]),
    "relu": (partial(ops.rnn_sequence, activations=["relu"]), [0]),
}
TYPES = {"f32": ov.Type.f32, "bf16": ov.Type.bf16}


def array_of(tensor: ov.Tensor) -> np.ndarray:
    """A view. OpenVINO's own labels bfloat16 as float16."""
    return tensor.data.view(bfloat16 if tensor.element_type == ov.Type.bf16 else np.float32)


def type_of(name: str, precision: str) -> ov.Type:
    """The plug-in keeps an LSTM's c in float."""
    return ov.Type.f32 if name.startswith("c") else TYPES[precision]


class Graph:
    """Inputs and outputs are parts of rnnkit's tensors, in order, and have their names."""

    def __init__(self) -> None:
        self.inputs: list[tuple[str, ov.Node, np.ndarray]] = []
        self.outputs: list[tuple[str, ov.Output]] = []

    def add_input(self, name: str, values: np.ndarray) -> ov.Output:
        parameter = ops.parameter(values.shape, np.float32)
        self.inputs.append((name, parameter, values))
        return parameter.output(0)

    def compile(self, threads: int, precision: str) -> ov.InferRequest:
        model = ov.Model([port for _, port in self.outputs], [node for _, node, _ in self.inputs])
        ports = ov.preprocess.PrePostProcessor(model)
        for index, (name, _, _) in enumerate(self.inputs):
            ports.input(index).tensor().set_element_type(type_of(name, precision))
        for index, (name, _) in enumerate(self.outputs):
            ports.output(index).tensor().set_element_type(type_of(name, precision))
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,  # Or it would take no more threads than whole cores.
            "CPU_DENORMALS_OPTIMIZATION": True,
        }
        request = ov.Core().compile_model(ports.build(), "CPU", settings).create_infer_request()
        for tensor, (_, _, values) in zip(request.input_tensors, self.inputs, strict=True):
            array_of(tensor)[...] = values
        return request


def add_direction(graph: Graph, problem: Problem, layer_direction: int, x: ov.Output) -> ov.Output:
    """Takes x as [T, N, I], and gives y as [T, N, H]."""
    shape = problem.shape
    operator, order = CELLS[shape.cell]
    direction = "reverse" if layer_direction % shape.directions else "forward"
    w_ih, w_hh, b_ih, b_hh = problem.params(layer_direction, order)
    bias = b_ih + b_hh
    if shape.cell == "gru":  # The candidate's two biases stay apart.
        bias = np.concatenate([bias[: -shape.units], b_ih[-shape.units :], b_hh[-shape.units :]])
    states = zip(shape.states, problem.states, strict=True)
    # The plug-in takes these two transposes as a request for time-major order, and drops them.
    # It gives wrong results if it has merged those of two directions, so their types differ.
    swap = np.array([1, 0, 2], np.int64 if direction == "forward" else np.int32)
    y, *final = operator(
        ops.transpose(x, swap),
        *(graph.add_input(f"{name}x", state[layer_direction][:, None]) for name, state in states),
        np.full(shape.sequences, shape.steps, np.int32),
        *(tensor[None] for tensor in (w_ih, w_hh, bias)),
        shape.units,
        direction,
    ).outputs()
    graph.outputs += [(f"{name}y", port) for name, port in zip(shape.states, final, strict=True)]
    return ops.squeeze(ops.transpose(y, [2, 1, 0, 3]), 1).output(0)


def rnn_graph(problem: Problem) -> Graph:
    shape = problem.shape
    graph = Graph()
    parts = [graph.add_input("x", problem.x)]
    for layer in range(shape.layers):
        x = ops.concat(parts, axis=2).output(0) if len(parts) > 1 else parts[0]
        layer_directions = range(layer * shape.directions, (layer + 1) * shape.directions)
        parts = [
            add_direction(graph, problem, layer_direction, x)
            for layer_direction in layer_directions
        ]
    graph.outputs += [("y", part) for part in parts]
    return graph


def empty_graph(like: Graph) -> Graph:
    """As many outputs, each one value, and an input for each."""
    graph = Graph()
    graph.outputs = [(name, graph.add_input(name, np.zeros(1))) for name, _ in like.outputs]
    return graph


def call_of(request: ov.InferRequest) -> Callable[[], object]:
    """The compiled method, without the Python that InferRequest wraps it in, and with no copies."""
    infer = ov._pyopenvino.InferRequest.infer
    return partial(infer, request, {}, share_outputs=True, decode_strings=False)


def require_fused(request: ov.InferRequest, layer_directions: int, precision: str) -> None:
    """The plug-in silently unrolls a sequence operator that it cannot run."""
    nodes = [op.get_rt_info() for op in request.get_compiled_model().get_runtime_model().get_ops()]
    fused = [node for node in nodes if node["layerType"].astype(str) in ("RNNSeq", "RNNCell")]
    found = [node["runtimePrecision"].astype(str) for node in fused]
    if found != [precision] * layer_directions:
        raise RuntimeError(
            f"OpenVINO's RNN nodes are {found}, not {layer_directions} in {precision}"
        )


class OpenvinoWorkload(Workload):
    def __init__(self, problem: Problem, threads: int, variant: str) -> None:
        self.graph = rnn_graph(problem)
        self.request = self.graph.compile(threads, variant)
        require_fused(self.request, problem.shape.layers * problem.shape.directions, variant)
        self.run = call_of(self.request)
        self.run_empty = call_of(empty_graph(self.graph).compile(1, variant))

    def results(self) -> dict[str, np.ndarray]:
        self.run()
        parts: dict[str, list[np.ndarray]] = {}
        for (name, _), tensor in zip(self.graph.outputs, self.request.output_tensors, strict=True):
            parts.setdefault(name, []).append(array_of(tensor))
        return {name: np.concatenate(p, axis=2 if name == "y" else 0) for name, p in parts.items()}

    def time(self, seconds: float) -> float:
        return seconds_beyond_empty_call(self.run, self.run_empty, seconds)


if __name__ == "__main__":
    serve(ov.__version__.partition("-")[0], OpenvinoWorkload)
