"""The table of shapes, and the tensors of each shape in rnnkit's layouts."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

GATES = {"lstm": 4, "gru": 3, "tanh": 1, "relu": 1}


@dataclass(frozen=True)
class Shape:
    name: str
    training: bool
    cell: str
    layers: int
    directions: int
    steps: int
    sequences: int
    inputs: int
    units: int

    @property
    def states(self) -> str:
        """The letters of the cell's states."""
        return "hc" if self.cell == "lstm" else "h"


def read_shapes(path: Path) -> list[Shape]:
    """Expects a table that a C++ worker has accepted; they name any fault."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        table = [
            [field.strip() for field in row] for row in csv.reader(file, skipinitialspace=True)
        ]
    header, *rows = filter(any, table)
    records = (dict(zip(map(str.lower, header), row)) for row in rows)
    return [
        Shape(
            record["name"],
            record["pass"].lower() == "train",
            record["cell"].lower(),
            *(int(record[column]) for column in "ldtnih"),
        )
        for record in records
    ]


class Problem:
    """The inputs that rnnkit's worker exported."""

    def __init__(self, shape: Shape, folder: Path) -> None:
        def read(name: str, *dims: int) -> np.ndarray:
            return np.fromfile(folder / name, np.float32).reshape(dims)

        layer_directions = shape.layers * shape.directions
        rows = (shape.steps, shape.sequences)
        self.shape = shape
        self.x = read("x", *rows, shape.inputs)
        self.dy = read("dy", *rows, -1) if shape.training else None
        self.states = [
            read(f"{s}x", layer_directions, shape.sequences, shape.units) for s in shape.states
        ]

        width = GATES[shape.cell] * shape.units
        inputs = [shape.inputs] + [shape.directions * shape.units] * (shape.layers - 1)
        depths = [k for size in inputs for k in [size, shape.units] * shape.directions]
        sizes = [width * depth for depth in depths] + [width] * 2 * layer_directions
        tensors = np.split(read("params", -1), np.cumsum(sizes)[:-1])
        # For each layer and direction: w_ih and w_hh, and b_ih and b_hh.
        self.matrices = [tensor.reshape(width, -1) for tensor in tensors[: 2 * layer_directions]]
        self.biases = tensors[2 * layer_directions :]

    def params(self, layer_direction: int, gate_order: list[int]) -> list[np.ndarray]:
        """w_ih, w_hh, b_ih and b_hh of one layer and direction, with the gates in that order."""
        tensors = (
            self.matrices[2 * layer_direction : 2 * layer_direction + 2]
            + self.biases[2 * layer_direction : 2 * layer_direction + 2]
        )
        by_gate = [np.split(tensor, len(gate_order)) for tensor in tensors]
        return [np.concatenate([gates[g] for g in gate_order]) for gates in by_gate]
