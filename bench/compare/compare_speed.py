"""Times rnnkit beside oneDNN, ONNX Runtime and PyTorch, after checking that their results agree."""

import argparse
import os
import platform
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from shape_table import Shape, read_shapes
from speed_report import RNNKIT, Measurement, draw_chart, markdown
from worker_process import Worker, WorkerError

HERE = Path(__file__).resolve().parent
MIN_ROUNDS = 3


@dataclass(frozen=True)
class Contender:
    name: str
    program: str  # A script in this folder, or a compiled worker.
    variant: str = "default"
    runs: Callable[[Shape], bool] = lambda _: True

    @property
    def in_python(self) -> bool:
        return self.program.endswith(".py")

    def start(self, options: argparse.Namespace, threads: int) -> Worker:
        script = [sys.executable, str(HERE / self.program)]
        program = script if self.in_python else [str(options.workers / self.program)]
        return Worker(self.name, [*program, self.variant], options.shapes, threads)


@dataclass(frozen=True)
class Mode:
    description: str
    rnnkit_variant: str
    peers: list[Contender]
    training_peak: float = 1  # The FMA peak of the scalar that training uses, against float's.
    approximate: bool = False  # Errors against float are reported, and only gross ones fail.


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

    def infers(*cells: str) -> Callable[[Shape], bool]:
        return lambda s: not s.training and s.cell in cells

    ort_variants = ["int8", "int8 reduce-range", "int8 per-channel reduce-range", "uint8"]
    return [
        *(Contender(f"ONNX Runtime {v}", "ort_worker.py", v, infers("lstm")) for v in ort_variants),
        *(
            Contender(
                f"PyTorch {engine}", "torch_worker.py", f"int8 {engine}", infers("lstm", "gru")
            )
            for engine in ["x86", "fbgemm", "onednn"]
        ),
    ]


MODES = {
    "float": Mode(
        "Inference from prepacked weights and training from plain weights, in float",
        "float",
        [
            Contender("oneDNN", "onednn_worker"),
            Contender("ONNX Runtime", "ort_worker.py", runs=lambda s: not s.training),
            *pytorch(lambda _: True),
        ],
    ),
    "plain": Mode(
        "Inference from plain weights in float, and training in double",
        "plain",
        [
            *pytorch(lambda s: not s.training),
            Contender("PyTorch", "torch_worker.py", "double", lambda s: s.training),
        ],
        training_peak=0.5,
    ),
    "int8": Mode(
        "Inference from int8 weights, with activations quantised on the fly",
        "int8",
        int8_peers(),
        approximate=True,
    ),
}

Entry = tuple[Contender, Worker]


def load_and_check(index: int, entries: list[Entry], exact: Worker | None) -> dict[Worker, float]:
    """Checks against the first entry, rnnkit's; or, given `exact`, roughly against that, and then
    returns each worker's largest error."""
    reference = exact or entries[0][1]
    errors = {}
    with TemporaryDirectory() as inputs:
        reference.ask("load", index)
        reference.ask("export", inputs)
        for contender, worker in entries:
            if worker is reference:
                continue
            if contender.in_python:
                worker.ask("import", inputs)
            try:
                with TemporaryDirectory() as results:
                    worker.ask("load", index)
                    worker.ask("save", results)
                    if exact:
                        errors[worker] = reference.ask("error", results)
                    else:
                        reference.ask("check", results)
            except WorkerError as error:
                raise WorkerError(f"{worker.name}, threads={worker.threads}: {error}") from error
    return errors


def measure(
    shape: Shape, workers: list[Worker], errors: dict[Worker, float], options: argparse.Namespace
) -> list[Measurement]:
    """Every round gives each contender a turn at each thread count."""
    measurements = {threads: Measurement(shape, threads) for threads in options.threads}
    for worker, error in errors.items():
        measurements[worker.threads].errors[worker.name] = error
    relative_peak = MODES[options.mode].training_peak if shape.training else 1
    flops = workers[0].ask("flops")
    deadline = time.monotonic() + options.shape_seconds
    rounds = 0
    while rounds < options.rounds or time.monotonic() < deadline:
        for worker in workers[:: -1 if rounds % 2 else 1]:
            measurement = measurements[worker.threads]
            seconds = worker.ask("time", options.seconds)
            measurement.times.setdefault(worker.name, []).append(seconds)
            if worker.name == RNNKIT:
                measurement.times_at_peak.append(flops / (relative_peak * worker.ask("peak")))
        rounds += 1
    speedups = ", ".join(f"{m.speedup:.2f}x {m.fastest_peer}" for m in measurements.values())
    print(f"{shape.name}: {speedups} ({rounds} rounds)", file=sys.stderr)
    return list(measurements.values())


def processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} logical cores"


def compare(options: argparse.Namespace) -> None:
    mode = MODES[options.mode]
    ours = Contender(RNNKIT, "rnnkit_worker", mode.rnnkit_variant)
    ours.start(options, 1).close()  # It names any fault in the table.
    table = enumerate(read_shapes(options.shapes))
    shapes = {index: shape for index, shape in table if options.filter.search(shape.name)}
    if not shapes:
        sys.exit(f"compare: no name in {options.shapes} matches '{options.filter.pattern}'")
    left_out = [s for s in shapes.values() if not any(peer.runs(s) for peer in mode.peers)]
    shapes = {index: shape for index, shape in shapes.items() if shape not in left_out}
    note = f"Left out, as no peer runs them in this mode: {', '.join(s.name for s in left_out)}."
    if not shapes:
        sys.exit(f"compare: no shape remains. {note}")
    options.output.mkdir(parents=True, exist_ok=True)

    measurements = []
    with ExitStack() as stack:
        entries = [
            (contender, stack.enter_context(closing(contender.start(options, threads))))
            for threads in options.threads
            for contender in [ours, *mode.peers]
            if any(map(contender.runs, shapes.values()))
        ]
        exact = None
        if mode.approximate:
            in_float = Contender(RNNKIT, ours.program, "float")
            exact = stack.enter_context(closing(in_float.start(options, 1)))
        for index, shape in shapes.items():
            running = [
                (contender, worker) for contender, worker in entries if contender.runs(shape)
            ]
            errors = load_and_check(index, running, exact)
            measurements += measure(shape, [worker for _, worker in running], errors, options)

    versions = ", ".join(dict.fromkeys(f"{w.name} {w.version}" for _, w in entries))
    introduction = [f"{mode.description}.", f"{processor()}.", f"{versions}."]
    text = markdown(measurements, "\n".join(introduction + ([note] if left_out else [])))
    stem = options.output / f"compare-{options.mode}"
    stem.with_suffix(".md").write_text(text, encoding="utf-8")
    draw_chart(measurements, stem.with_suffix(".svg"))
    print(text)
    print(f"Wrote {stem}.md and {stem}.svg", file=sys.stderr)


def thread_list(text: str) -> list[int]:
    counts = sorted({int(count) for count in text.split(",")})
    if counts[0] < 1:
        raise argparse.ArgumentTypeError("thread counts must be positive")
    return counts


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./run compare", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    modes = "; ".join(f"{name}: {mode.description}" for name, mode in MODES.items())
    add("--mode", choices=MODES, default="float", help=modes)
    add("--shapes", type=Path, default=HERE.parent / "shapes.csv", help="a table of shapes")
    add("--filter", type=pattern, default=".", help="a regular expression for the shapes' names")
    add("--threads", type=thread_list, default="1,2", help="thread counts")
    add("--rounds", type=int, default=MIN_ROUNDS, help="the fewest rounds for a shape")
    add("--shape-seconds", type=float, default=4, help="add rounds until a shape has had this long")
    add("--seconds", type=float, default=0.01, help="the length of a timing, and of its warm-up")
    add("--output", type=Path, required=True, help="the folder for the table and the chart")
    add("--workers", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds < MIN_ROUNDS:
        parser.error(f"--rounds must be at least {MIN_ROUNDS}")
    if not 0 < options.seconds < float("inf"):
        parser.error("--seconds must be positive and finite")
    return options


def main() -> None:
    # A stopped worker cannot notice that this process has gone, so leave through the clean-up.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        compare(parse_options())
    except (WorkerError, OSError) as error:
        sys.exit(f"compare: {error}")


if __name__ == "__main__":
    main()
