"""Runs published models whole, on plain ONNX Runtime and with rnnkit's provider, in turns.

It reports speed-ups of the whole model and of its recurrent nodes, the largest error in the
model's output and in any recurrent node's, and how many predictions change.
"""

import argparse
import importlib.metadata
import json
import string
import tempfile
import wave
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from timing import median_ratio, take_turns

import rnnkit.onnxruntime

Feed = dict[str, NDArray[Any]]

RECURRENT = ("LSTM", "GRU", "RNN")
PRECISIONS: tuple[Any, ...] = ("full", "int16", "float16", "bfloat16", "int8")
RATE = 16_000
TIMED_FEEDS = 3


class Model(NamedTuple):
    path: Path
    feeds: list[Feed]
    predictions: Callable[[NDArray[Any]], list[Any]]  # From the first output.
    unit: str


def package_file(package: str, name: str) -> Path:
    """Without importing the package, whose own dependencies need not be installed."""
    return Path(str(importlib.metadata.distribution(package).locate_file(name)))


def conversations() -> list[NDArray[np.float32]]:
    """The half minute of two speakers that comes with pyannote.audio, and noisier copies."""
    with wave.open(str(package_file("pyannote.audio", "pyannote/audio/sample/sample.wav"))) as file:
        clean = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    noise = np.random.default_rng(0).standard_normal(len(clean)) * clean.std()
    return [(clean + level * noise).astype(np.float32) for level in (0, 0.03, 0.1, 0.3)]


def pyannote() -> Model:
    path = hf_hub_download("onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx")
    feeds = [
        {"input_values": sound[None, None, start : start + 10 * RATE]}
        for sound in conversations()
        for start in range(0, 21 * RATE, 5 * RATE)
    ]
    return Model(Path(path), feeds, lambda scores: [*scores.argmax(-1).flat], "frames")


def silero() -> Model:
    path = package_file("silero-vad", "silero_vad/data/silero_vad_16k_sequence.onnx")
    feeds = []
    for sound in conversations():
        # A frame has 512 new samples, after the last 64 of the one before.
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound, (64, 0)), 576)[::512]
        zeros = np.zeros((1, 1, 128), np.float32)
        feeds.append({"input": frames.copy(), "h": zeros, "c": zeros})
    return Model(path, feeds, lambda chances: [*(chances > 0.5).flat], "frames")


def captcha(random: np.random.Generator) -> NDArray[Any]:
    image = Image.new("L", (192, 64), 235)
    draw = ImageDraw.Draw(image)
    for place, letter in enumerate(random.choice([*string.ascii_lowercase, *string.digits], 5)):
        font = ImageFont.load_default(int(random.integers(34, 46)))
        draw.text(
            (12 + 34 * place, int(random.integers(12))), letter, int(random.integers(90)), font
        )
    for _ in range(3):
        draw.line([*map(int, random.integers([192, 64] * 2))], int(random.integers(160)))
    return np.asarray(image, np.float32)[None, None] / 255


def ddddocr() -> Model:
    def text(scores: NDArray[Any]) -> list[Any]:
        best = scores.argmax(-1).flatten()
        return [tuple(best[(best != 0) & (best != np.append(0, best[:-1]))])]

    random = np.random.default_rng(0)
    feeds = [{"input1": captcha(random)} for _ in range(300)]
    return Model(package_file("ddddocr", "ddddocr/common.onnx"), feeds, text, "texts")


MODELS = {"pyannote": pyannote, "ddddocr": ddddocr, "silero": silero}


def open_session(model: bytes, precision: Any, threads: int, profile: str = "") -> Any:
    """A precision of None is plain ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.enable_profiling, options.profile_file_prefix = bool(profile), profile
    # Its threads would otherwise go on spinning during another session's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if precision:
        rnnkit.onnxruntime.register(options, precision)
    return onnxruntime.InferenceSession(model, options)


def with_recurrent_outputs(model: bytes) -> tuple[bytes, int]:
    """Also returns where those start among the outputs."""
    proto = onnx.load_from_string(model)
    first = len(proto.graph.output)
    for node in proto.graph.node:
        if node.op_type in RECURRENT:
            proto.graph.output.add().name = node.output[0]
    return proto.SerializeToString(), first


def errors(model: Model, precisions: list[Any]) -> list[str]:
    exposed, first = with_recurrent_outputs(model.path.read_bytes())
    plain, *sessions = (open_session(exposed, p, 0) for p in (None, *precisions))
    largest, changed, count = np.zeros((len(sessions), 2)), [0] * len(sessions), 0
    for feed in model.feeds:
        expected = plain.run(None, feed)
        predictions = model.predictions(expected[0])
        count += len(predictions)
        for index, session in enumerate(sessions):
            found = session.run(None, feed)
            gaps = [np.abs(a - b).max() for a, b in zip(found, expected)]
            largest[index] = np.maximum(largest[index], [gaps[0], max(gaps[first:])])
            changed[index] += sum(a != b for a, b in zip(model.predictions(found[0]), predictions))
    return [
        f"{output:.1e} | {recurrent:.1e} | {changes} of {count:,} {model.unit}"
        for (output, recurrent), changes in zip(largest, changed)
    ]


def times_of(sessions: list[Any], feeds: list[Feed], rounds: int) -> list[list[float]]:
    """A turn is two passes over the feeds, of which the first warms the caches."""

    def run_feeds(session: Any) -> None:
        for feed in feeds:
            session.run(None, feed)

    return take_turns((partial(run_feeds, session) for session in sessions), rounds, seconds=0)


def recurrent_times(session: Any, rounds: int) -> list[float]:
    """For each round, from the session's profile."""
    events = json.loads(Path(session.end_profiling()).read_text("utf-8"))
    spans = [event["dur"] for event in events if event.get("args", {}).get("op_name") in RECURRENT]
    return [*np.reshape(spans, (rounds, 2, -1))[:, 1].sum(1)]


def speed_ups(
    model: Model, precisions: list[Any], threads: int, rounds: int
) -> tuple[float, list[str]]:
    contents, feeds, everyone = (
        model.path.read_bytes(),
        model.feeds[:TIMED_FEEDS],
        [None, *precisions],
    )
    whole = times_of([open_session(contents, p, threads) for p in everyone], feeds, rounds)
    with tempfile.TemporaryDirectory() as folder:
        sessions = [open_session(contents, p, threads, f"{folder}/{p}") for p in everyone]
        times_of(sessions, feeds, rounds)
        nodes = [recurrent_times(session, rounds) for session in sessions]
    return median(whole[0]) / len(feeds), [
        " | ".join(f"{median_ratio(times[0], times[index]):.2f}x" for times in (whole, nodes))
        for index in range(1, len(everyone))
    ]


def main() -> None:
    parser = argparse.ArgumentParser("./run compare onnx", description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="(default: all)")
    parser.add_argument("--precision", action="append", choices=PRECISIONS, help="(default: all)")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15, help="turns of each (default: 15)")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    precisions = arguments.precision or [*PRECISIONS]

    print(f"ONNX Runtime {onnxruntime.__version__}, threads: {arguments.threads}\n")
    print(
        "| Model | Precision | Whole | Recurrent nodes | Output's error | Nodes' error | Changed |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in arguments.model or MODELS:
        model = MODELS[name]()
        seconds, speeds = speed_ups(model, precisions, arguments.threads, arguments.rounds)
        for precision, speed, error in zip(precisions, speeds, errors(model, precisions)):
            print(
                f"| {name}, {seconds * 1e3:.1f} ms | {precision} | {speed} | {error} |", flush=True
            )


if __name__ == "__main__":
    main()
