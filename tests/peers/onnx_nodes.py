"""Describes an ONNX LSTM, GRU or RNN node as a case. Its tensors keep ONNX's own layouts."""

import cases
import onnx
from cases import Case

INPUTS = ("X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P")
OUTPUTS = ("y", "hy", "cy")
CELLS = {"LSTM": "lstm", "GRU": "gru", "RNN": "tanh"}

# How many of alpha and beta an activation takes from the node's lists.
ARGUMENTS = {
    "Sigmoid": 0,
    "Tanh": 0,
    "Relu": 0,
    "Affine": 2,
    "LeakyRelu": 1,
    "ThresholdedRelu": 1,
    "ScaledTanh": 2,
    "HardSigmoid": 2,
    "Elu": 1,
    "Softsign": 0,
    "Softplus": 0,
}


def activations(attributes: Case, directions: int) -> list[list[Case]]:
    values = {key: list(attributes.get(f"activation_{key}", [])) for key in ("alpha", "beta")}
    every = []
    for kind in (name.decode() for name in attributes.get("activations", [])):
        keys = ("alpha", "beta")[: ARGUMENTS[kind]]
        every.append({"kind": kind} | {key: values[key].pop(0) for key in keys if values[key]})
    count = len(every) // directions
    return [every[index * count : (index + 1) * count] for index in range(directions)]


def describe(node: onnx.NodeProto, feeds: Case, results: Case) -> Case:
    """`feeds` and `results` are by the names that the node gives its inputs and outputs."""
    given = {role: feeds[name] for role, name in zip(INPUTS, node.input) if name}
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    directions, _, hidden = given["R"].shape
    config = {
        "cell": CELLS[node.op_type],
        "input_size": given["X"].shape[2],
        "hidden_size": hidden,
        "direction": attributes.get("direction", b"forward").decode(),
        "bias": "both" if "B" in given else "none",
        "peephole": "P" in given,
        "coupled_gates": bool(attributes.get("input_forget")),
        "gru_reset_before": node.op_type == "GRU" and not attributes.get("linear_before_reset"),
        "activations": activations(attributes, directions),
    }
    if "clip" in attributes:
        config["gate_clip"] = attributes["clip"]

    if attributes.get("layout"):  # Y is [N, T, D, H] and the states are [N, D, H].
        sequences, steps, _ = given["X"].shape
        layout: Case = {"layout": "batch_major", "state_strides": [hidden, directions * hidden]}
    else:  # Y is [T, D, N, H].
        steps, sequences, _ = given["X"].shape
        layout = {"y_strides": [directions * sequences * hidden, hidden, sequences * hidden]}
    roles = {"X": "x", "initial_h": "hx", "initial_c": "cx"}
    return cases.make_case(
        "onnx",
        config,
        {f"{role}_l0": given[role] for role in "WRBP" if role in given},
        {ours: given[role] for role, ours in roles.items() if role in given},
        seq_length=steps,
        batch_size=sequences,
        lengths=[int(length) for length in given.get("sequence_lens", [])],
        expected={ours: results[name] for ours, name in zip(OUTPUTS, node.output) if name},
        **layout,
    )
