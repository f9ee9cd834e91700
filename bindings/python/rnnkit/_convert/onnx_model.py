"""The LSTM, GRU and RNN nodes of an ONNX file, in subgraphs too."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections import ChainMap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx.reference import ReferenceEvaluator

from .._arrays import Array
from .._config import Config
from .layer import Layer

_CELLS = {"LSTM": "lstm", "GRU": "gru", "RNN": "rnn_tanh"}
_GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
_DEFAULT_ACTIVATIONS = {
    "LSTM": ("sigmoid", "tanh", "tanh"),
    "GRU": ("sigmoid", "tanh"),
    "RNN": ("tanh",),
}
# The library's names, and how many of alpha and beta each takes.
_ACTIVATIONS = {
    name.replace("_", ""): (name, count)
    for count, names in enumerate(
        [
            ("sigmoid", "tanh", "relu", "softsign", "softplus"),
            ("leaky_relu", "thresholded_relu", "elu"),
            ("affine", "scaled_tanh", "hard_sigmoid"),
        ]
    )
    for name in names
}
_WEIGHT_INPUTS = {"W": 1, "R": 2, "B": 3, "P": 7}

# For each value that a graph can see: its initializer, the node that makes it, or None for an input.
Scope = ChainMap[str, Any]


class _Node(NamedTuple):
    proto: onnx.NodeProto
    scope: Scope

    def attributes(self) -> dict[str, Any]:
        return {a.name: onnx.helper.get_attribute_value(a) for a in self.proto.attribute}

    def input(self, index: int) -> str:
        return self.proto.input[index] if index < len(self.proto.input) else ""


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _nodes_in(graph: onnx.GraphProto, outer: Scope) -> Iterator[_Node]:
    scope = outer.new_child({given.name: None for given in graph.input})
    scope.update({tensor.name: tensor for tensor in graph.initializer})
    scope.update({output: node for node in graph.node for output in node.output if output})
    for node in graph.node:
        yield _Node(node, scope)
        for subgraph in _subgraphs(node):
            yield from _nodes_in(subgraph, scope)


def _shapes_in(graph: onnx.GraphProto) -> Iterator[tuple[str, list[int]]]:
    """A size that is not fixed is 0."""
    for value in (*graph.input, *graph.value_info):
        yield value.name, [axis.dim_value for axis in value.type.tensor_type.shape.dim]
    for node in graph.node:
        for subgraph in _subgraphs(node):
            yield from _shapes_in(subgraph)


def _activations(op: str, attributes: dict[str, Any], directions: int) -> Any:
    defaults = _DEFAULT_ACTIVATIONS[op]
    values = [iter(attributes.get(f"activation_{key}", ())) for key in ("alpha", "beta")]
    found = []
    for given in attributes.get("activations", [])[: directions * len(defaults)]:
        if given.decode().lower() not in _ACTIVATIONS:
            raise ValueError(f"there is no activation {given.decode()}")
        name, count = _ACTIVATIONS[given.decode().lower()]
        found.append((name, *(next(each, None) for each in values[:count])) if count else name)
    if found and len(found) != directions * len(defaults):
        raise ValueError(f"it has {len(found)} activations, not {directions * len(defaults)}")
    each = tuple(zip(*[iter(found)] * len(defaults)))
    return () if all(direction == defaults for direction in each) else each


class OnnxModel:
    def __init__(self, path: Path) -> None:
        try:
            model = onnx.load(path, format="protobuf")
        except (DecodeError, onnx.checker.ValidationError) as error:
            raise ValueError(f"{path} is not a whole ONNX file or checkpoint: {error}") from None
        if not model.HasField("graph"):
            raise ValueError(f"{path} is not an ONNX file or a checkpoint")
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        self._model = model
        self._opsets = {opset.domain: opset.version for opset in model.opset_import}
        self._nodes: list[_Node] = []
        self._weights: dict[int, list[Array]] = {}
        self.layers: list[Layer] = []
        for node in _nodes_in(model.graph, ChainMap()):
            if node.proto.op_type in (*_CELLS, "DynamicQuantizeLSTM"):
                try:
                    self.layers.append(self._describe(node))
                except ValueError as error:
                    self.layers.append(Layer(node.proto.name, None, str(error)))
                self._nodes.append(node)

    def _constant(self, name: str, scope: Scope) -> Array | None:
        """Exporters often leave the slices and joins that make a weight in the graph."""
        values: dict[str, Any] = {"": None}
        pending, entered = [name], set()
        while pending:
            source = scope.get(pending[-1])
            if pending[-1] in values:
                pending.pop()
            elif isinstance(source, onnx.TensorProto):
                values[pending.pop()] = onnx.numpy_helper.to_array(source)
            elif source is None or source.op_type in ("If", "Loop", "Scan"):
                return None
            elif missing := [given for given in source.input if given not in values]:
                if pending[-1] in entered:
                    raise ValueError("its graph has a cycle")
                entered.add(pending[-1])
                pending += missing
            else:
                inputs = {given: values[given] for given in source.input if given}
                try:
                    results = ReferenceEvaluator(source, opsets=self._opsets).run(None, inputs)
                except (RuntimeError, TypeError, IndexError, NotImplementedError) as error:
                    raise ValueError(f"a {source.op_type} node before it fails: {error}") from None
                values.update(zip(source.output, results))
                values.setdefault(pending.pop(), None)
        return values[name]

    def _describe(self, node: _Node) -> Layer:
        op, attributes = node.proto.op_type, node.attributes()
        if op not in _CELLS:
            raise ValueError("it is quantised, so convert the float model")
        weights = {}
        for role, index in _WEIGHT_INPUTS.items():
            if node.input(index) or role in "WR":
                values = self._constant(node.input(index), node.scope)
                if values is None:
                    raise ValueError(f"its {role} is not constant")
                weights[role] = np.ascontiguousarray(values, np.float32)
        if weights["W"].ndim != 3 or weights["R"].ndim != 3:
            raise ValueError("its W and R do not have three axes")
        direction = attributes.get("direction", b"forward").decode()
        directions, units = 1 + (direction == "bidirectional"), weights["R"].shape[2]
        rows, features = _GATES[op] * units, weights["W"].shape[2]
        shapes = {"W": (rows, features), "R": (rows, units), "B": (2 * rows,), "P": (3 * units,)}
        for role, values in weights.items():
            if values.shape != (directions, *shapes[role]):
                raise ValueError(f"its {role} is {values.shape}, not {(directions, *shapes[role])}")

        cell: Any = _CELLS[op]
        activations = _activations(op, attributes, directions)
        if op == "RNN" and activations == (("relu",),) * directions:
            cell, activations = "rnn_relu", ()
        clip = attributes.get("clip", np.inf)
        config = Config(
            cell,
            features,
            units,
            direction=direction,
            bias="both" if "B" in weights else "none",
            peephole="P" in weights,
            coupled_gates=bool(attributes.get("input_forget")),
            gru_reset_before=op == "GRU" and not attributes.get("linear_before_reset"),
            gate_clip=clip if clip < float(np.finfo(np.float32).max) else np.inf,
            activations=activations,
        )
        self._weights[len(self.layers)] = list(weights.values())
        states = (self._constant(node.input(i), node.scope) for i in (5, 6) if node.input(i))
        has_state = any(state is not None and state.any() for state in states)
        note = "starts from a stored state, which a model file does not hold: pass it to each call."
        return Layer(node.proto.name, config, note=note if has_state else "")

    @functools.cached_property
    def _shapes(self) -> dict[str, list[int]]:
        return dict(
            _shapes_in(onnx.shape_inference.infer_shapes(self._model, data_prop=True).graph)
        )

    def _steps_and_sequences(self, node: _Node) -> list[int]:
        sizes = [*self._shapes.get(node.input(0), ()), 0, 0][:2]
        return sizes[::-1] if node.attributes().get("layout") else sizes

    def _feeds(self, lower: _Node, upper: _Node, directions: int) -> bool:
        """Whether the upper node's X is the lower one's Y, with the directions side by side."""
        moves, name = [], upper.input(0)
        while name not in lower.proto.output[:1]:
            move = upper.scope.get(name)
            if not isinstance(move, onnx.NodeProto) or not move.input or move in moves:
                return False
            moves.append(move)
            name = move.input[0]
        axes = ["N", "T", "D", "H"] if lower.attributes().get("layout") else ["T", "D", "N", "H"]
        for move in reversed(moves):
            joined = [axis for axis in axes if axis != "D"]
            if move.op_type == "Transpose":
                order = _Node(move, upper.scope).attributes().get("perm", range(len(axes))[::-1])
                axes = [axes[index] for index in order if index < len(axes)]
            elif move.op_type in ("Squeeze", "Reshape") and "D" in axes:
                if directions == 2 and (move.op_type == "Squeeze" or axes[2:] != ["D", "H"]):
                    return False
                axes = joined
            elif move.op_type not in ("Identity", "Dropout"):
                return False
        if any(move.op_type == "Reshape" for move in moves):
            sizes = zip(self._steps_and_sequences(lower), self._steps_and_sequences(upper))
            if any(above not in (0, below) for below, above in sizes):
                return False
        return axes == (["N", "T", "H"] if upper.attributes().get("layout") else ["T", "N", "H"])

    def read(self, chosen: Sequence[int]) -> tuple[Config, Array]:
        configs: dict[int, Any] = {number: self.layers[number].config for number in chosen}
        for below, above in itertools.pairwise(chosen):
            lower = configs[below]
            is_alike = configs[above] == dataclasses.replace(lower, input_size=lower.output_width)
            if not is_alike or not self._feeds(
                self._nodes[below], self._nodes[above], lower._layer_directions
            ):
                cause = "is not fed straight by" if is_alike else "differs from"
                raise ValueError(
                    f"layer {above} {cause} layer {below}, so they form no stack: "
                    "choose with --layer"
                )
        config = dataclasses.replace(configs[chosen[0]], num_layers=len(chosen))
        params = np.empty(config.param_count, np.float32)
        tensors = [weight for number in chosen for weight in self._weights[number]]
        config._model.import_onnx([(tensor, tensor.size) for tensor in tensors], params)
        return config, params
