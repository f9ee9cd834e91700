"""The LSTM, GRU and RNN nodes of an ONNX file, in subgraphs too."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .._arrays import Array
from .._config import Config
from .layer import Layer
from .onnx_graph import Graph, Node, Scope, origins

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
_LENGTHS, _STATES = 4, (5, 6)  # Among a node's inputs.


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
        self._graph = Graph(path)
        self.other_files = self._graph.other_files
        self._nodes: list[Node] = []
        self._weights: dict[int, list[Array]] = {}
        self.layers: list[Layer] = []
        for node in self._graph.nodes:
            if node.proto.op_type in (*_CELLS, "DynamicQuantizeLSTM"):
                try:
                    self.layers.append(self._describe(node))
                except ValueError as error:
                    self.layers.append(Layer(node.proto.name, None, str(error)))
                self._nodes.append(node)

    def _describe(self, node: Node) -> Layer:
        op, attributes = node.proto.op_type, node.attributes()
        if op not in _CELLS:
            raise ValueError("it is quantised, so convert the float model")
        weights = {}
        for role, index in _WEIGHT_INPUTS.items():
            if node.input(index) or role in "WR":
                values = self._graph.constant(node.input(index), node.scope)
                if values is None:
                    raise ValueError(f"its {role} is not constant")
                weights[role] = values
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
        return Layer(node.proto.name, config, loss=self._loss(node))

    def _is_zero(self, name: str, scope: Scope) -> bool:
        source: Any = scope.get(name)
        op = getattr(source, "op_type", "")
        if op == "ConstantOfShape":
            return not any(onnx.numpy_helper.to_array(fill.t).any() for fill in source.attribute)
        factors = source.input if op == "Mul" else [name]
        values = (self._graph.constant(factor, scope) for factor in factors)
        return any(each is not None and not np.any(each) for each in values)

    def _loss(self, node: Node) -> str:
        """A call starts from zero or from the caller's state, and takes the caller's lengths."""
        in_x = {name for name, _ in origins(node.input(0), node.scope)}
        for state in filter(None, map(node.input, _STATES)):
            for name, scope in origins(state, node.scope):
                is_given = isinstance(scope.get(name), onnx.ValueInfoProto) and name not in in_x
                if is_given or self._is_zero(name, scope):
                    continue
                is_stored = self._graph.constant(name, scope) is not None
                kind = "stored state" if is_stored else "state that the graph computes"
                return f"starts from a {kind} ({name})"
        lengths = self._lengths(node)
        if lengths and all(
            self._graph.constant(*origin) is not None for origin in origins(lengths, node.scope)
        ):
            return f"has stored sequence lengths ({lengths})"
        return ""

    def _lengths(self, node: Node) -> str:
        """The name of the sequences' lengths, or "" if they only repeat T, as some exporters' do."""

        def is_steps(name: str, scope: Scope) -> bool:
            if getattr(scope.get(name), "op_type", "") == "Shape":
                return True
            if (values := self._graph.constant(name, scope)) is None:
                return False
            sizes = [*self._graph.shapes.get(node.input(0), ()), "", ""]
            return {*np.ravel(values)} == {sizes[bool(node.attributes().get("layout"))]}

        name = node.input(_LENGTHS)
        if not name or all(is_steps(*origin) for origin in origins(name, node.scope)):
            return ""
        while getattr(node.scope.get(name), "op_type", "") in ("Cast", "Identity"):
            name = node.scope[name].input[0]
        return name

    def _only_drops_d(self, move: Node, axes: list[str]) -> bool:
        """Whether a Squeeze or a Reshape is known to keep T and N as they are."""
        given = self._graph.constant(move.input(1), move.scope)
        if move.proto.op_type == "Squeeze":
            squeezed = move.attributes().get("axes", ()) if given is None else given
            return [axis % 4 for axis in squeezed] == [axes.index("D")]
        before = dict(zip(axes, self._graph.shapes.get(move.input(0), ())))
        after = self._graph.shapes.get(move.proto.output[0]) or ["", "", ""]
        if len(after) != 3:
            return False
        kept = []
        for index, axis in enumerate(axis for axis in axes if axis != "D"):
            is_copied = given is not None and 0 in given[index : index + 1] and axes[index] == axis
            is_kept = is_copied or after[index] == (before.get(axis) or None)
            if axis != "H" and (is_kept or isinstance(after[index], int)):
                kept.append(is_kept)
        # The number of values is the same, so a size that is not fixed is kept if the other one is.
        return bool(kept) and all(kept)

    def feeds(self, below: int, above: int) -> bool:
        """Whether the upper node's X is the lower one's Y, with the directions side by side."""
        lower, upper = self._nodes[below], self._nodes[above]
        moves: list[Node] = []
        name = upper.input(0)
        while name not in lower.proto.output[:1]:
            source = upper.scope.get(name)
            if not isinstance(source, onnx.NodeProto) or len(moves) > len(self._graph.nodes):
                return False
            moves.append(Node(source, upper.scope))
            name = moves[-1].input(0)
        is_bidirectional = lower.attributes().get("direction") == b"bidirectional"
        axes = ["N", "T", "D", "H"] if lower.attributes().get("layout") else ["T", "D", "N", "H"]
        for move in reversed(moves):
            op = move.proto.op_type
            if op == "Transpose":
                order = move.attributes().get("perm", range(len(axes))[::-1])
                axes = [axes[index] for index in order if index < len(axes)]
            elif op in ("Squeeze", "Reshape") and "D" in axes:
                if is_bidirectional and (op == "Squeeze" or axes[2:] != ["D", "H"]):
                    return False
                if not self._only_drops_d(move, axes):
                    return False
                axes.remove("D")
            elif op == "Dropout":
                if (training := move.input(2)) and not self._is_zero(training, move.scope):
                    return False
            elif op != "Identity":
                return False
        wanted = ["N", "T", "H"] if upper.attributes().get("layout") else ["T", "N", "H"]
        return axes == wanted and self._lengths(lower) == self._lengths(upper)

    def read(self, chosen: Sequence[int], config: Config) -> Array:
        params = np.empty(config.param_count, np.float32)
        tensors = [np.ascontiguousarray(w, np.float32) for i in chosen for w in self._weights[i]]
        config._model.import_onnx([(tensor, tensor.size) for tensor in tensors], params)
        return params
