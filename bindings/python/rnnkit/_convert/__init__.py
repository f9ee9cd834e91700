"""rnnkit convert: from another framework's file to a model file."""

import dataclasses
import importlib.util
from collections.abc import Sequence
from pathlib import Path

from .._config import Config
from .._files import save_model
from . import checkpoint
from .layer import Layer, Source, printable


def _open(path: Path, cell: str | None) -> Source:
    """Files are told apart by their first bytes, since checkpoints have all sorts of suffixes."""
    with path.open("rb") as file:
        start = file.read(9)
    if start[8:] == b"{":
        return checkpoint.from_safetensors(path, cell)
    if start.startswith(b"version h"):
        raise ValueError(f"{path} is a Git LFS pointer, not the model: run git lfs pull")
    is_checkpoint = start.startswith((b"PK", b"\x80"))
    needed = "torch" if is_checkpoint else "onnx"
    if importlib.util.find_spec(needed) is None:
        raise ImportError(f"reading {path} needs the package {needed}: pip install {needed}")
    if is_checkpoint:
        return checkpoint.from_torch(path, cell)
    from . import onnx_model

    return onnx_model.OnnxModel(path)


def _describe(config: Config) -> str:
    options = [
        f"{field.name}={getattr(config, field.name)}"
        for field in dataclasses.fields(config)[1:]
        if getattr(config, field.name) != field.default
    ]
    return " ".join([str(config.cell), *options])


def _choose(layers: Sequence[Layer], wanted: Sequence[str]) -> list[int]:
    chosen = set()
    for word in wanted:
        found = [i for i, layer in enumerate(layers) if word == str(i)]
        found = found or [i for i, layer in enumerate(layers) if word == layer.name]
        if len(found) != 1:
            many = "several layers" if found else "no layer"
            raise ValueError(f"{word!r} names {many}: give --layer a number from the list")
        chosen.update(found)
    return sorted(chosen) or list(range(len(layers)))


def convert(model: Path, out: Path | None, wanted: Sequence[str], cell: str | None) -> None:
    if out and out.exists() and out.samefile(model):
        raise ValueError(f"{out} is the model itself")
    source = _open(model, cell)
    if not source.layers:
        raise ValueError(f"{model} has no LSTM, GRU or RNN")
    for number, layer in enumerate(source.layers):
        about = _describe(layer.config) if layer.config else f"cannot be converted: {layer.problem}"
        print(f"{number}  {printable(layer.name) or '(unnamed)'}  {printable(about)}", flush=True)
    if out is None:
        return

    chosen = _choose(source.layers, wanted)
    for number in chosen:
        if problem := source.layers[number].problem:
            raise ValueError(f"layer {number} cannot be converted: {printable(problem)}")
    config, params = source.read(chosen)
    save_model(out, config, params)
    print(f"Wrote {out}: {_describe(config)}")
    for number in chosen:
        if note := source.layers[number].note:
            print(f"Layer {number} {note}")
