"""ONNX Runtime's dynamic int8, which covers LSTM but not GRU or RNN.

A variant is "int8" or "uint8", the weights' type, and then any of "per-channel" and "reduce-range".
"""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import quantize_dynamic

# The inputs of DynamicQuantizeLSTM that hold integers: W, R and their zero points.
INTEGER_INPUTS = (1, 2, 9, 11)


def quantise(model: onnx.ModelProto, variant: str) -> onnx.ModelProto:
    weight_type, *flags = variant.split()
    layers = sum(node.op_type in ("LSTM", "GRU", "RNN") for node in model.graph.node)
    logging.disable(logging.WARNING)  # It advises fusing operators first; there are none to fuse.
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        quantize_dynamic(
            model, path, per_channel="per-channel" in flags, reduce_range="reduce-range" in flags
        )
        model = onnx.load(path)

    nodes = [node for node in model.graph.node if node.op_type == "DynamicQuantizeLSTM"]
    if len(nodes) != layers:
        raise RuntimeError(f"ONNX Runtime quantised {len(nodes)} of {layers} layers")

    # The operator takes unsigned weights, but quantize_dynamic ignores weight_type for an LSTM.
    if weight_type == "uint8":
        names = {node.input[index] for node in nodes for index in INTEGER_INPUTS}
        for tensor in model.graph.initializer:
            if tensor.name in names:
                shifted = numpy_helper.to_array(tensor).astype(np.int16) + 128
                tensor.CopyFrom(numpy_helper.from_array(shifted.astype(np.uint8), tensor.name))
        for info in [info for info in model.graph.value_info if info.name in names]:
            model.graph.value_info.remove(info)
    return model
