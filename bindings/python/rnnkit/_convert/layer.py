"""What rnnkit convert needs of a file."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from .._arrays import Array
from .._config import Config


class Layer(NamedTuple):
    """An ONNX node, or a PyTorch module."""

    name: str
    config: Config | None
    problem: str = ""  # Why it has no config.
    note: str = ""  # What a model file cannot hold of it.


class Source(Protocol):
    layers: list[Layer]

    def read(self, chosen: Sequence[int]) -> tuple[Config, Array]:
        """Raises ValueError if those layers do not form one model."""


def printable(text: str) -> str:
    """A name from a file must not control the terminal."""
    return text if text.isprintable() else ascii(text)
