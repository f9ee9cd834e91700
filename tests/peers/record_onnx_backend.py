"""Every LSTM, GRU and RNN case of ONNX's backend tests. The data is ONNX's: do not commit it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cases
import onnx
import onnx_nodes
from cases import Case, Sizes


def load(data_set: Path, prefix: str, values: Iterable[onnx.ValueInfoProto]) -> Case:
    return {
        value.name: onnx.numpy_helper.to_array(onnx.load_tensor(data_set / f"{prefix}_{index}.pb"))
        for index, value in enumerate(values)
    }


def generate(sizes: Sizes) -> Iterator[Case]:
    if sizes is not cases.SMALL:  # These cases bring their own sizes, so once is enough.
        return
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*/model.onnx")):
        graph = onnx.load(path).graph
        if len(graph.node) != 1 or graph.node[0].op_type not in onnx_nodes.CELLS:
            continue
        for data_set in sorted(path.parent.glob("test_data_set_*")):
            feeds = load(data_set, "input", graph.input)
            yield onnx_nodes.describe(graph.node[0], feeds, load(data_set, "output", graph.output))


if __name__ == "__main__":
    cases.main("onnx_backend", onnx.__version__, generate)
