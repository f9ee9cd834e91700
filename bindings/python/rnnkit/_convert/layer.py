"""What rnnkit convert needs of a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from .._arrays import Array
from .._config import Config


class Layer(NamedTuple):
    """An ONNX node, or a PyTorch module."""

    name: str
    config: Config | None
    problem: str = ""  # Why it has no config.
    loss: str = ""  # What a model file would not compute of it. Follows the words "layer 0".


class Source(Protocol):
    layers: list[Layer]
    other_files: set[Path]  # The files that hold an ONNX model's external data.

    def feeds(self, below: int, above: int) -> bool:
        """Whether two layers that are alike compute what a stack of them does."""

    def read(self, chosen: Sequence[int], config: Config) -> Array:
        """The parameters of those layers, which form a model of that config."""


def most_values(file_bytes: int) -> int:
    """How many values may be made from a file. A few bytes can describe a tensor of any size."""
    return 16 * file_bytes + 2**23


def printable(text: str) -> str:
    """A name from a file must not control the terminal."""
    return text if text.isprintable() else ascii(text)
