"""Who takes part in each mode of the comparison."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shape_table import Shape

HERE = Path(__file__).resolve().parent
RNNKIT_WORKER = "rnnkit_worker"
FLOAT_BITS = 32


def always(_: Shape) -> bool:
    return True


def infers(shape: Shape) -> bool:
    return not shape.training


@dataclass(frozen=True)
class Contender:
    name: str
    program: str  # A script in this folder, or a compiled worker.
    variant: str = "default"
    runs: Callable[[Shape], bool] = always
    bits: int = FLOAT_BITS  # Of the operands of its products. Double counts as float.

    @property
    def ours(self) -> bool:
        return self.program == RNNKIT_WORKER

    @property
    def in_python(self) -> bool:
        return self.program.endswith(".py")

    def command(self, compiled_workers: Path) -> list[str]:
        if self.in_python:
            return [sys.executable, str(HERE / self.program), self.variant]
        return [str(compiled_workers / self.program), self.variant]


@dataclass(frozen=True)
class Mode:
    description: str
    contenders: list[Contender]  # rnnkit's come first.
    training_peak: float = 1  # The FMA peak of the scalar that training uses, against float's.


# Each variant is what rnnkit::name calls a Precision.
PRECISIONS = [
    Contender("rnnkit float", RNNKIT_WORKER, "full"),
    Contender("rnnkit int16", RNNKIT_WORKER, "int16", bits=16),
    Contender("rnnkit int8", RNNKIT_WORKER, "int8", infers, bits=8),
]
REFERENCE = Contender("rnnkit double", RNNKIT_WORKER, "double")
BFLOAT16_PEERS = [
    Contender("oneDNN bfloat16", "onednn_worker", "bfloat16", bits=16),
    Contender("OpenVINO bfloat16", "openvino_worker.py", "bf16", infers, bits=16),
]


def pytorch(runs: Callable[[Shape], bool]) -> list[Contender]:
    """Its float LSTM goes through oneDNN by default, which is not always the faster way."""
    return [
        Contender("PyTorch", "torch_worker.py", "default", runs),
        Contender(
            "PyTorch native", "torch_worker.py", "native", lambda s: runs(s) and s.cell == "lstm"
        ),
    ]


def int8_peers() -> list[Contender]:
    """Without VNNI, ONNX Runtime's plain int8 saturates; reduce-range and uint8 do not. PyTorch's
    qnnpack engine is meant for Arm."""

    def peer(name: str, program: str, variant: str, *cells: str) -> Contender:
        return Contender(name, program, variant, lambda s: infers(s) and s.cell in cells, bits=8)

    ort_variants = ["int8", "int8 reduce-range", "int8 per-channel reduce-range", "uint8"]
    return [
        *(peer(f"ONNX Runtime {v}", "ort_worker.py", v, "lstm") for v in ort_variants),
        *(
            peer(f"PyTorch {engine}", "torch_worker.py", f"int8 {engine}", "lstm", "gru")
            for engine in ["x86", "fbgemm", "onednn"]
        ),
    ]


MODES = {
    "float": Mode(
        "Inference from prepacked weights and training from unpacked weights, in each of rnnkit's "
        "precisions, beside peers in floating point",
        [
            *PRECISIONS,
            Contender("oneDNN", "onednn_worker", "float"),
            Contender("ONNX Runtime", "ort_worker.py", runs=infers),
            Contender("OpenVINO", "openvino_worker.py", "f32", infers),
            *pytorch(always),
            *BFLOAT16_PEERS,
        ],
    ),
    "plain": Mode(
        "Inference from unpacked weights in float, and training in double",
        [
            Contender("rnnkit", RNNKIT_WORKER, "plain"),
            *pytorch(infers),
            Contender("PyTorch", "torch_worker.py", "double", lambda s: s.training),
        ],
        training_peak=0.5,
    ),
    "int8": Mode(
        "Inference from int8 weights, with activations quantised on the fly",
        [*(ours for ours in PRECISIONS if ours.bits == 8), *int8_peers()],
    ),
}
