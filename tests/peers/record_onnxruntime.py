"""ONNX Runtime's LSTM, GRU and RNN, with each attribute and optional input.

It has no layout=1, which ONNX's backend tests cover. No length is 0, for which it returns zeros
where rnnkit passes the state through.
"""

from collections.abc import Iterator
from typing import Any

import cases
import numpy as np
import onnx
import onnx_nodes
import onnxruntime
from cases import Case, Sizes
from onnx import helper

OPSET = 14
IR_VERSION = 8
OPTIONAL = ("B", "sequence_lens", "initial_h", "initial_c")
FORMS: list[tuple[str, Case]] = [
    ("RNN", {}),
    ("LSTM", {}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
]


def record(sizes: Sizes, op: str, optional: tuple[str, ...] = OPTIONAL, **attributes: Any) -> Case:
    config = cases.make_config(sizes, onnx_nodes.CELLS[op], direction=attributes.get("direction"))
    count, rows = cases.directions(config), cases.GATES[config["cell"]] * sizes.hidden
    arrays = dict(zip(("X", "initial_h", "initial_c"), cases.random_inputs(config).values()))
    shapes = {
        "W": (rows, sizes.inputs),
        "R": (rows, sizes.hidden),
        "B": (2 * rows,),
        "P": (3 * sizes.hidden,),
    }
    arrays |= {name: cases.random_weights(sizes, count, *shape) for name, shape in shapes.items()}
    arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
    arrays["sequence_lens"] = np.array(cases.LENGTHS, np.int32)
    feeds = {name: array for name, array in arrays.items() if name in ("X", "W", "R", *optional)}

    is_lstm = op == "LSTM"
    inputs = [name if name in feeds else "" for name in onnx_nodes.INPUTS[: 8 if is_lstm else 6]]
    outputs = onnx_nodes.OUTPUTS[: 3 if is_lstm else 2]
    node = helper.make_node(op, inputs, outputs, hidden_size=sizes.hidden, **attributes)
    graph = helper.make_graph(
        [node],
        op,
        [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for k, v in feeds.items()
        ],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return onnx_nodes.describe(node, feeds, dict(zip(outputs, session.run(None, feeds))))


def with_activations(kinds: list[str]) -> Case:
    """The attributes that choose `kinds`, with a different alpha and beta for each."""
    attributes: Case = {"activations": kinds}
    for index, kind in enumerate(kinds):
        values = {"alpha": 0.25 + index / 16, "beta": 0.625 - index / 16}
        for key in list(values)[: onnx_nodes.ARGUMENTS[kind]]:
            attributes.setdefault(f"activation_{key}", []).append(values[key])
    return attributes


def generate(sizes: Sizes) -> Iterator[Case]:
    for op, form in FORMS:
        yield record(sizes, op, (), **form)
        yield record(sizes, op, direction="reverse", **form)
        yield record(sizes, op, direction="bidirectional", **form)
        yield record(sizes, op, clip=0.375, **form)
    peepholes = (*OPTIONAL, "P")
    yield record(sizes, "LSTM", peepholes, direction="bidirectional")
    yield record(sizes, "LSTM", input_forget=1)
    yield record(sizes, "LSTM", peepholes, input_forget=1, clip=0.375)

    kinds = list(onnx_nodes.ARGUMENTS)
    for index, kind in enumerate(kinds):
        # ONNX Runtime's RNN reads one alpha and one beta for each direction, needed or not.
        arguments: Case = {"activation_alpha": [0.25], "activation_beta": [0.625]}
        yield record(sizes, "RNN", activations=[kind], **arguments)
        # Each kind takes each place in turn.
        run = (kinds * 2)[index:]
        for op, form in FORMS[1:]:
            count = 3 if op == "LSTM" else 2
            if sizes is cases.SMALL:
                yield record(sizes, op, **form, **with_activations(run[:count]))
            else:
                chosen = with_activations(run[: 2 * count])
                yield record(sizes, op, direction="bidirectional", **form, **chosen)
    yield record(sizes, "LSTM", activations=["HardSigmoid", "LeakyRelu", "Elu"])


if __name__ == "__main__":
    cases.main("onnxruntime", onnxruntime.__version__, generate)
