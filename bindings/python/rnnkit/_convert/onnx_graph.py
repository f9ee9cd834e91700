"""The nodes of an ONNX file, and where their inputs come from."""

from __future__ import annotations

import functools
import math
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx.reference import ReferenceEvaluator

from .._arrays import Array
from .layer import most_values

# Each value of their outputs is a value of their first input.
_MOVES = (
    *("Identity", "Cast", "CastLike", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"),
    *("Expand", "Tile", "Slice", "Gather", "Split", "SplitToSequence", "SequenceAt"),
)
_NEVER_CONSTANT = ("If", "Loop", "Scan", "SequenceMap", "Random", "Bernoulli", "Multinomial")

# For each value that a graph can see: its initializer, the node that makes it, the model's input,
# or None if it is sparse.
Scope = ChainMap[str, Any]


class Node(NamedTuple):
    proto: onnx.NodeProto
    scope: Scope

    def attributes(self) -> dict[str, Any]:
        return {a.name: onnx.helper.get_attribute_value(a) for a in self.proto.attribute}

    def input(self, index: int) -> str:
        return self.proto.input[index] if index < len(self.proto.input) else ""


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _scope_of(graph: onnx.GraphProto, outer: Scope, owner: onnx.NodeProto | None) -> Scope:
    """A subgraph's inputs are made by the node that owns it."""
    scope = outer.new_child({given.name: owner or given for given in graph.input})
    scope.update({tensor.name: tensor for tensor in graph.initializer})
    scope.update({tensor.values.name: None for tensor in graph.sparse_initializer})
    scope.update({output: node for node in graph.node for output in node.output if output})
    return scope


def _nodes_in(graph: onnx.GraphProto, outer: Scope, owner: onnx.NodeProto | None) -> Iterator[Node]:
    scope = _scope_of(graph, outer, owner)
    for node in graph.node:
        yield Node(node, scope)
        for subgraph in _subgraphs(node):
            yield from _nodes_in(subgraph, scope, node)


def _shapes_in(graph: onnx.GraphProto) -> Iterator[tuple[str, list[int | str]]]:
    for value in (*graph.input, *graph.output, *graph.value_info):
        axes = value.type.tensor_type.shape.dim
        yield value.name, [axis.dim_value or axis.dim_param for axis in axes]
    for node in graph.node:
        for subgraph in _subgraphs(node):
            yield from _shapes_in(subgraph)


def origins(name: str, scope: Scope) -> Iterator[tuple[str, Scope]]:
    """The values of which `name` is only a choice, a repetition or a rearrangement."""
    pending = [(name, scope)]
    seen: dict[tuple[str, int], Any] = {}  # Holds each source, so that its id is not used again.
    while pending:
        name, scope = pending.pop()
        source: Any = scope.get(name)
        if (name, id(source)) in seen:
            continue
        seen[name, id(source)] = source
        op = getattr(source, "op_type", "")
        if op in (*_MOVES, "Concat"):
            pending += [(given, scope) for given in source.input[: None if op == "Concat" else 1]]
        elif op == "If":
            for branch in _subgraphs(source):
                result = branch.output[[*source.output].index(name)]
                pending.append((result.name, _scope_of(branch, scope, source)))
        else:
            yield name, scope


class Graph:
    def __init__(self, path: Path) -> None:
        try:
            model = onnx.load(path, format="protobuf", load_external_data=False)
            self.other_files = {
                path.parent / entry.value
                for tensor in onnx.external_data_helper._get_all_tensors(model)
                for entry in tensor.external_data
                if entry.key == "location"
            }
            onnx.load_external_data_for_model(model, str(path.absolute().parent))
        except DecodeError:
            raise ValueError(
                f"{path} is cut off, or is not a whole ONNX file or checkpoint"
            ) from None
        except (onnx.checker.ValidationError, ValueError) as error:
            raise ValueError(
                f"the external data of {path} is missing or cut off: {error}"
            ) from None
        if not model.HasField("graph") or not model.opset_import:
            raise ValueError(f"{path} is cut off, or is not an ONNX file or a checkpoint")
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        self._model = model
        self._opsets = {opset.domain: opset.version for opset in model.opset_import}
        loaded = sum(len(tensor.raw_data) for tensor in model.graph.initializer)
        self._values_left = most_values(max(path.stat().st_size, loaded))
        self._constants: dict[int, tuple[Scope, dict[str, Any]]] = {}  # By the scope's id.
        self.nodes = [*_nodes_in(model.graph, ChainMap(), None)]

    @functools.cached_property
    def shapes(self) -> dict[str, list[int | str]]:
        """A size is a number, a symbol, or "" if nothing is known of it."""
        inferred = onnx.shape_inference.infer_shapes(self._model, data_prop=True)
        return dict(_shapes_in(inferred.graph))

    def _predict_size(self, node: onnx.NodeProto, inputs: dict[str, Any]) -> int:
        """0 where a size depends on all the values, as NonZero's does: the inputs then bound it."""
        if not all(isinstance(value, np.ndarray | np.generic) for value in inputs.values()):
            return 0
        types = {
            name: onnx.helper.make_tensor_type_proto(
                onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
            )
            for name, value in inputs.items()
        }
        small = {n: onnx.numpy_helper.from_array(v) for n, v in inputs.items() if v.size <= 128}
        schema = onnx.defs.get_schema(node.op_type, self._opsets[node.domain], node.domain)
        outputs = onnx.shape_inference.infer_node_outputs(
            schema, node, types, small, opset_imports=[*self._model.opset_import]
        )
        shapes = (output.tensor_type.shape.dim for output in outputs.values())
        return sum(math.prod(abs(axis.dim_value) for axis in shape) for shape in shapes)

    def _run(self, node: onnx.NodeProto, inputs: dict[str, Any]) -> Any:
        try:
            size = self._predict_size(node, inputs)
            if size > self._values_left:
                raise ValueError("it makes far more values than the file stores")
            self._values_left -= size
            return ReferenceEvaluator(node, opsets=self._opsets).run(None, inputs)
        except Exception as error:  # The operators raise nearly anything.
            raise ValueError(f"a {node.op_type} node before it fails: {error}") from None

    def constant(self, name: str, scope: Scope) -> Array | None:
        """Exporters often leave the slices and joins that make a weight in the graph."""
        _, values = self._constants.setdefault(id(scope), (scope, {"": None}))
        pending, entered = [name], set()
        while pending:
            source: Any = scope.get(pending[-1])
            if pending[-1] in values:
                pending.pop()
            elif isinstance(source, onnx.TensorProto):
                values[pending.pop()] = onnx.numpy_helper.to_array(source)
            elif not hasattr(source, "op_type") or source.op_type.startswith(_NEVER_CONSTANT):
                return None
            elif missing := [given for given in source.input if given not in values]:
                if pending[-1] in entered:
                    raise ValueError("its graph has a cycle")
                entered.add(pending[-1])
                pending += missing
            else:
                inputs = {given: values[given] for given in source.input if given}
                values.update(zip(filter(None, source.output), self._run(source, inputs)))
                values.setdefault(pending.pop(), None)
        return values[name]
