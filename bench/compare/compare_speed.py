"""Times rnnkit beside oneDNN, ONNX Runtime, OpenVINO and PyTorch, after checking their results."""

import argparse
import os
import platform
import re
import signal
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from contenders import BFLOAT16_PEERS, FLOAT_BITS, HERE, MODES, REFERENCE, Contender
from measurement import Measurement, matchups
from shape_table import Shape, read_shapes
from speed_chart import draw_chart
from speed_report import markdown
from worker_process import Worker, WorkerError

MIN_ROUNDS = 3
MOST_DISCARDED_SECONDS = 300

Entry = tuple[Contender, Worker]


def load_and_check(
    index: int, entries: list[Entry], reference: Worker
) -> dict[Worker, list[float]]:
    """Returns each worker's errors against the reference."""
    errors = {}
    with TemporaryDirectory() as inputs:
        reference.ask("load", index)
        reference.ask("export", inputs)
        for contender, worker in entries:
            check = "check" if contender.bits == FLOAT_BITS else "check-roughly"
            if contender.in_python:
                worker.ask("import", inputs)
            try:
                with TemporaryDirectory() as results:
                    worker.ask("load", index)
                    worker.ask("save", results)
                    errors[worker] = reference.ask(check, results)
            except WorkerError as error:
                raise WorkerError(f"{worker.name}, threads={worker.threads}: {error}") from error
    return errors


class CoreWatch:
    """Notices when the host withholds a core: the FMA peak then falls well below its usual rate."""

    LEAST_SHARE = 0.8
    FIRST_SAMPLES = 9

    def __init__(self, entries: list[Entry]) -> None:
        self.workers = {w.threads: w for contender, w in entries if contender is entries[0][0]}
        self.samples: dict[int, list[float]] = {threads: [] for threads in self.workers}
        self.discarded = 0

    def peaks(self) -> dict[int, float] | None:
        """By thread count, or None if a core is missing."""
        for threads, seen in self.samples.items():
            for _ in range(1 if seen else self.FIRST_SAMPLES):
                seen += self.workers[threads].ask("peak")
        peaks = {threads: seen[-1] for threads, seen in self.samples.items()}
        # The upper quartile stays usual even through a long bad spell.
        usual = {n: sorted(seen)[len(seen) * 3 // 4] for n, seen in self.samples.items()}
        return peaks if all(peaks[n] >= self.LEAST_SHARE * usual[n] for n in peaks) else None


def measure(
    shape: Shape,
    entries: list[Entry],
    errors: dict[Worker, list[float]],
    watch: CoreWatch,
    options: argparse.Namespace,
) -> list[Measurement]:
    """Every round gives each contender a turn at each thread count."""
    measurements = {threads: Measurement(shape, threads) for threads in options.threads}
    for contender, worker in entries:
        measurements[worker.threads].errors[contender] = errors[worker]
        measurements[worker.threads].times[contender] = []
    relative_peak = MODES[options.mode].training_peak if shape.training else 1
    [flops] = entries[0][1].ask("flops")

    deadline = time.monotonic() + options.shape_seconds
    rounds, discarded, after = 0, 0.0, watch.peaks()
    while rounds < options.rounds or time.monotonic() < deadline:
        start = time.monotonic()
        order = entries[:: -1 if rounds % 2 else 1]
        times = [worker.ask("time", options.seconds) for _, worker in order]
        before, after = after, watch.peaks()
        if not before or not after:
            watch.discarded += 1
            discarded += time.monotonic() - start
            if discarded > MOST_DISCARDED_SECONDS:
                raise WorkerError(f"the host withheld a core for {discarded:.0f} s of {shape.name}")
            continue
        for (contender, worker), seconds in zip(order, times, strict=True):
            measurements[worker.threads].times[contender] += seconds
        for threads, measurement in measurements.items():
            measurement.times_at_peak.append(flops / (relative_peak * after[threads]))
        rounds += 1

    first = matchups([contender for contender, _ in entries])[0]
    speedups = [
        f"{first.speedup(m):.2f}x {first.fastest_peer(m).name}" for m in measurements.values()
    ]
    print(
        f"{shape.name}: {first.ours.name} {', '.join(speedups)} ({rounds} rounds)", file=sys.stderr
    )
    return list(measurements.values())


def cpu_info(key: str) -> str:
    """Empty where the system does not tell."""
    info = Path("/proc/cpuinfo")
    match = re.search(rf"^{key}\s*: (.*)", info.read_text() if info.exists() else "", re.MULTILINE)
    return match[1] if match else ""


def choose_contenders(options: argparse.Namespace, notes: list[str]) -> list[Contender]:
    chosen = [c for c in MODES[options.mode].contenders if options.contenders.search(c.name)]
    if "avx512_bf16" not in cpu_info("flags").split():
        if names := [c.name for c in chosen if c in BFLOAT16_PEERS]:
            notes.append(f"Left out, as this CPU has no bfloat16: {', '.join(names)}.")
        chosen = [c for c in chosen if c not in BFLOAT16_PEERS]
    return chosen


def choose_shapes(
    options: argparse.Namespace, contenders: list[Contender], notes: list[str]
) -> dict[int, Shape]:
    """By their rows in the table."""
    table = enumerate(read_shapes(options.shapes))
    shapes = {index: shape for index, shape in table if options.filter.search(shape.name)}
    if not shapes:
        sys.exit(f"compare: no name in {options.shapes} matches '{options.filter.pattern}'")
    left_out = [s for s in shapes.values() if not matchups([c for c in contenders if c.runs(s)])]
    if left_out:
        names = ", ".join(shape.name for shape in left_out)
        notes.append(f"Left out, as these contenders give nothing to compare on them: {names}.")
    if len(left_out) == len(shapes):
        sys.exit(f"compare: no shape remains. {' '.join(notes)}")
    return {index: shape for index, shape in shapes.items() if shape not in left_out}


def compare(options: argparse.Namespace) -> None:
    notes: list[str] = []
    measurements = []
    with ExitStack() as stack:

        def start(contender: Contender, threads: int) -> Worker:
            command = contender.command(options.workers)
            return stack.enter_context(
                closing(Worker(contender.name, command, options.shapes, threads))
            )

        reference = start(REFERENCE, max(options.threads))  # It names any fault in the table.
        contenders = choose_contenders(options, notes)
        shapes = choose_shapes(options, contenders, notes)
        contenders = [c for c in contenders if any(map(c.runs, shapes.values()))]
        options.output.mkdir(parents=True, exist_ok=True)
        entries = [(c, start(c, threads)) for threads in options.threads for c in contenders]
        watch = CoreWatch(entries)
        for index, shape in shapes.items():
            running = [(c, worker) for c, worker in entries if c.runs(shape)]
            errors = load_and_check(index, running, reference)
            measurements += measure(shape, running, errors, watch, options)
    notes.append(f"Rounds that were repeated, since a core was withheld: {watch.discarded}.")

    processor = f"{cpu_info('model name') or platform.machine()}, {os.cpu_count()} logical cores"
    versions = ", ".join(dict.fromkeys(f"{w.name} {w.version}" for _, w in entries))
    introduction = [f"{MODES[options.mode].description}.", f"{processor}.", f"{versions}.", *notes]
    text = markdown(measurements, matchups(contenders), "\n".join(introduction))
    stem = options.output / f"compare-{options.mode}"
    stem.with_suffix(".md").write_text(text, encoding="utf-8")
    print(text)
    draw_chart(measurements, matchups(contenders), stem.with_suffix(".svg"))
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
    add("--contenders", type=pattern, default=".", help="likewise for the contenders' names")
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
