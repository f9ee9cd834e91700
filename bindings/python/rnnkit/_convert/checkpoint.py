"""The recurrent modules of a PyTorch checkpoint. The library reads each, as it does for C++."""

import functools
import json
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from .. import _native
from .._arrays import Array
from .._config import Config
from .layer import Layer
from .torch_file import TorchFile

_WEIGHT = re.compile(
    r"(?s)(|.*\.)(?:parametrizations\.)?(?:weight|bias)_(?:ih|hh|hr)(?:_l\d+)?[\w.]*"
)
_PLAIN_WEIGHT = re.compile(r"(weight_(ih|hh|hr)|bias_(ih|hh))(_l\d+(_reverse)?)?")


def _prefix(name: str) -> str | None:
    """That of the recurrent module whose tensor this is."""
    match = _WEIGHT.fullmatch(name)
    return match[1].removesuffix("parametrizations.") if match else None


def _load(path: Path, prefix: str, cell: str | None) -> tuple[Config, Array]:
    """Only a vanilla RNN is given `cell`, since the library refuses it for any other."""
    try:
        fields, params = _native.load_float(path, prefix or ".", "", True)
    except ValueError as error:
        if "kRnnTanh" not in str(error):
            raise
        if not cell:
            raise ValueError("say with --cell which vanilla RNN it is") from None
        fields, params = _native.load_float(path, prefix or ".", cell, True)
    return Config(**fields), params


def _load_copy(
    names: Sequence[str],
    read: Callable[[str], tuple[str, Sequence[int], bytes]],
    prefix: str,
    cell: str | None,
) -> tuple[Config, Array]:
    """Shows the library a module's weights alone. A name such as weight_hh_g is among them only if
    there is no weight_hh, so that the library can say what has replaced that.
    """
    header: dict[str, Any] = {}
    data = bytearray()
    for name in names:
        if _prefix(name) != prefix:
            continue
        stem = _PLAIN_WEIGHT.match(name, len(prefix))
        if not stem or prefix + stem[0] == name or prefix + stem[0] not in names:
            dtype, shape, values = read(name)
            span = [len(data), len(data) + len(values)]
            header[name] = {"dtype": dtype, "shape": shape, "data_offsets": span}
            data += values
    with tempfile.TemporaryDirectory() as folder:
        copy, text = Path(folder) / "module.safetensors", json.dumps(header).encode()
        copy.write_bytes(len(text).to_bytes(8, "little") + text + data)
        return _load(copy, prefix, cell)


class Checkpoint:
    def __init__(self, names: Sequence[str], load: Callable[[str], tuple[Config, Array]]) -> None:
        """`load` takes a module's prefix. A name in a module that is no plain weight is a loss."""
        self.layers: list[Layer] = []
        self.other_files: set[Path] = set()
        self._load = load
        self._prefixes = [*dict.fromkeys(p for name in names if (p := _prefix(name)) is not None)]
        for prefix in self._prefixes:
            name = prefix.removesuffix(".") or "."
            own = (each.removeprefix(prefix) for each in names if each.startswith(prefix))
            extras = ", ".join(each for each in own if not _PLAIN_WEIGHT.fullmatch(each))
            loss = extras and f"has tensors that a plain cell has no place for ({extras})"
            try:
                self.layers.append(Layer(name, load(prefix)[0], loss=loss))
            except ValueError as error:
                self.layers.append(Layer(name, None, str(error)))

    def feeds(self, below: int, above: int) -> bool:
        raise ValueError("a model file holds one module: choose it with --layer")

    def read(self, chosen: Sequence[int], config: Config) -> Array:
        return self._load(self._prefixes[chosen[0]])[1]


def from_safetensors(path: Path, file: IO[bytes], cell: str | None) -> Checkpoint:
    size, start = path.stat().st_size, 8 + int.from_bytes(file.read(8), "little")
    try:
        header = json.loads(file.read(min(start, size) - 8))
        is_saved = any(key.startswith("rnnkit.") for key in header.pop("__metadata__", None) or ())
        spans = {name: range(*tensor["data_offsets"]) for name, tensor in header.items()}
        ordered = sorted(spans.values(), key=lambda span: (span.start, span.stop))
        if [0, *(span.stop for span in ordered)] != [*(s.start for s in ordered), size - start]:
            raise EOFError  # The tensors must cover the data exactly.
        # Leaves out integer scalars, which count steps.
        names = [name for name, each in header.items() if each["shape"] or "F" in each["dtype"]]
    except (ValueError, LookupError, TypeError, EOFError, RecursionError):
        raise ValueError(f"{path} is cut off, or is not a safetensors file") from None
    if is_saved:  # Its metadata describes the whole cell, so other tensors are no part of that.
        names = [name for name in names if _prefix(name) is not None]
        return Checkpoint(names, functools.partial(_load, path, cell=cell))

    def read(name: str) -> tuple[str, Sequence[int], bytes]:
        file.seek(start + spans[name].start)
        return header[name].get("dtype"), header[name]["shape"], file.read(len(spans[name]))

    return Checkpoint(names, functools.partial(_load_copy, names, read, cell=cell))


def from_torch(path: Path, file: IO[bytes], cell: str | None) -> Checkpoint:
    saved = TorchFile(path, file)
    names = saved.names
    return Checkpoint(names, functools.partial(_load_copy, names, saved.read, cell=cell))
