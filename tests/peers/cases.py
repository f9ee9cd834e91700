"""What the peers' scripts share: sizes, random inputs and the file that peers_test.cpp reads.

Each script runs one peer, and writes one case a line: a model, its weights under the peer's names
and shapes, the inputs, and what the peer computed. No script knows rnnkit's own layout.
"""

import argparse
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Case = dict[str, Any]

CELLS = ("relu", "tanh", "lstm", "gru")
GATES = {"relu": 1, "tanh": 1, "lstm": 4, "gru": 3, "augru": 3}
STEPS = 5
LENGTHS = [2, 5, 1, 3]
SEQUENCES = len(LENGTHS)


@dataclass(frozen=True)
class Sizes:
    inputs: int
    hidden: int
    projection: int


SMALL = Sizes(2, 3, 2)  # For the fixtures.
LARGE = Sizes(19, 37, 21)  # Several vectors and a tail.

_generator = np.random.default_rng(0)


def random(*shape: int, scale: float = 1.0) -> np.ndarray:
    """Uniform in [-scale, scale], with few digits so that the fixtures stay small."""
    return _generator.uniform(-scale, scale, shape).round(3)


def random_weights(sizes: Sizes, *shape: int) -> np.ndarray:
    return random(*shape, scale=1.5 / sizes.hidden**0.5)


def directions(config: Case) -> int:
    return 2 if config.get("direction") == "bidirectional" else 1


def make_config(sizes: Sizes, cell: str, **options: Any) -> Case:
    """The keys are the members of rnnkit::Config. The cell may also be one of cells.hpp."""
    return {"cell": cell, "input_size": sizes.inputs, "hidden_size": sizes.hidden, **options}


def random_inputs(config: Case, names: tuple[str, str, str] = ("x", "hx", "cx")) -> Case:
    """A time-major sequence and the states: the inputs, or with other names the output gradients."""
    sequence, h, c = names
    layer_directions = config.get("num_layers", 1) * directions(config)
    width = config.get("projection_size") or config["hidden_size"]
    features = config["input_size"] if sequence == "x" else directions(config) * width
    inputs = {
        sequence: random(STEPS, SEQUENCES, features),
        h: random(layer_directions, SEQUENCES, width),
    }
    if config["cell"] == "lstm":
        inputs[c] = random(layer_directions, SEQUENCES, config["hidden_size"])
    return inputs


def make_case(form: str, config: Case, weights: Case, inputs: Case, **rest: Any) -> Case:
    """`rest` holds `expected`, and whatever else differs from a full time-major batch."""
    return {
        "format": form,
        "config": config,
        "seq_length": STEPS,
        "batch_size": SEQUENCES,
        "weights": [{"name": k, "shape": v.shape, "values": v} for k, v in weights.items()],
        "inputs": inputs,
        **rest,
    }


def to_json(case: Case) -> str:
    def flatten(array: np.ndarray) -> list[float]:
        # Through str, a float32 keeps only the digits that identify it.
        return [float(str(value)) for value in array.ravel()]

    return json.dumps(case, default=flatten, separators=(",", ":"), allow_nan=False)


def main(peer: str, version: str, generate: Callable[[Sizes], Iterable[Case]]) -> None:
    parser = argparse.ArgumentParser(description=f"Record what {peer} computes.")
    parser.add_argument("directory", type=Path, help=f"where to write {peer}.jsonl")
    parser.add_argument("--small", action="store_true", help="only the size of the fixtures")
    arguments = parser.parse_args()
    every_size = [SMALL] if arguments.small else [SMALL, LARGE]
    cases = [{"version": version, **case} for sizes in every_size for case in generate(sizes)]
    arguments.directory.mkdir(parents=True, exist_ok=True)
    (arguments.directory / f"{peer}.jsonl").write_text("".join(to_json(c) + "\n" for c in cases))
    print(f"{peer} {version}: {len(cases)} cases")
