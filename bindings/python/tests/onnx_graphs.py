"""Small ONNX models with recurrent nodes."""

import warnings

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
INPUTS = ("X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P")
OUTPUTS = ("Y", "Y_h", "Y_c")


def backend_cases(op):
    """ONNX's own cases of one operator. It collects once in a process, so this asks for all."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    return [case for case in cases if [n.op_type for n in case.model.graph.node] == [op]]


def random_node(op, leave_out=(), suffix="", sizes=(5, 3, 4, 6), seed=0, **attributes):
    """Returns the node and a value for each input. The sizes are T, N, I and H."""
    steps, sequences, features, units = sizes
    random, rows = np.random.default_rng(seed), GATES[op] * units
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    shapes = {
        "X": (steps, sequences, features),
        "W": (directions, rows, features),
        "R": (directions, rows, units),
        "B": (directions, 2 * rows),
        "initial_h": (directions, sequences, units),
        "initial_c": (directions, sequences, units),
        "P": (directions, 3 * units),
    }
    values = {
        name: random.uniform(-1, 1, shape).astype(np.float32) / (1 if name == "X" else units**0.5)
        for name, shape in shapes.items()
    }
    values["sequence_lens"] = random.integers(0, steps + 1, sequences, np.int32)
    inputs, outputs = (
        ["" if name in leave_out else name + suffix for name in names[:count]]
        for names, count in ((INPUTS, 8 if op == "LSTM" else 6), (OUTPUTS, 2 + (op == "LSTM")))
    )
    attributes = {"hidden_size": units, **attributes}
    node = helper.make_node(op, inputs, outputs, name=op.lower() + suffix, **attributes)
    return node, {name + suffix: values[name] for name in INPUTS if name + suffix in inputs}


def value_info(name, dtype=np.float32):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None
    )


def model_of(nodes, values, constants=("W", "R", "B", "P"), outputs=None, opset=22):
    """Returns the model and its feed. A constant is named by its part before any '.'."""
    feed = {name: value for name, value in values.items() if name.split(".")[0] not in constants}
    graph = helper.make_graph(
        nodes,
        "graph",
        [value_info(name, value.dtype) for name, value in feed.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs or nodes[-1].output if name],
        [numpy_helper.from_array(v, name) for name, v in values.items() if name not in feed],
    )
    return helper.make_model(
        graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)]
    ), feed


def in_branches(*nodes):
    """An If on the input "which", with one node in each branch. It gives their Y as "chosen"."""
    then_branch, else_branch = (
        helper.make_graph([node], node.name, [], [value_info(node.output[0])]) for node in nodes
    )
    return helper.make_node(
        "If", ["which"], ["chosen"], then_branch=then_branch, else_branch=else_branch
    )
