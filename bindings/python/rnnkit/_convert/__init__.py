"""rnnkit convert: from another framework's file to a model file."""

import dataclasses
import importlib.util
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from .._config import Config
from .._files import save_model
from . import checkpoint
from .layer import Layer, Source, printable


def _open(path: Path, file: IO[bytes], cell: str | None) -> Source:
    """Files are told apart by their first bytes, since checkpoints have all sorts of suffixes."""
    start = file.read(9)
    file.seek(0)
    if start[4:] == b"\0\0\0\0{":  # The high half of a header's length, and its first byte.
        return checkpoint.from_safetensors(path, file, cell)
    if start.startswith(b"version h"):
        raise ValueError(f"{path} is a Git LFS pointer, not the model: run git lfs pull")
    if start.startswith((b"PK", b"\x80")):
        return checkpoint.from_torch(path, file, cell)
    if importlib.util.find_spec("onnx") is None:
        raise ImportError(f"reading {path} needs the package onnx: pip install onnx")
    from . import onnx_model

    return onnx_model.OnnxModel(path)


def _describe(config: Config) -> str:
    options = [
        f"{field.name}={getattr(config, field.name)}"
        for field in dataclasses.fields(config)[1:]
        if getattr(config, field.name) != field.default
    ]
    return " ".join([str(config.cell), *options])


def _list(layers: Sequence[Layer]) -> list[str]:
    """Prints the layers and returns their numbers, which are marked if a name could be one."""
    mark = "@" if any(layer.name.isdecimal() for layer in layers) else ""
    numbers = [f"{mark}{index}" for index in range(len(layers))]
    for number, layer in zip(numbers, layers):
        about = _describe(layer.config) if layer.config else f"cannot be converted: {layer.problem}"
        about += layer.loss and f", but it {layer.loss}"
        print(f"{number}  {printable(layer.name) or '(unnamed)'}  {printable(about)}", flush=True)
    return numbers


def _choose(layers: Sequence[Layer], numbers: Sequence[str], wanted: Sequence[str]) -> list[int]:
    chosen = set()
    for word in wanted:
        found = [i for i, layer in enumerate(layers) if word in (numbers[i], layer.name)]
        if len(found) != 1:
            many = "several layers" if found else "no layer"
            raise ValueError(f"{word!r} names {many}: give --layer a number from the list")
        chosen.update(found)
    return sorted(chosen) or list(range(len(layers)))


def _stack(source: Source, numbers: Sequence[str], chosen: list[int]) -> tuple[Config, list[str]]:
    """The model that the chosen layers form, and each way in which it differs from them."""
    configs: Any = [layer.config for layer in source.layers]
    losses = []
    for index in chosen:
        layer = source.layers[index]
        if layer.problem:
            raise ValueError(f"layer {numbers[index]} cannot be converted: {layer.problem}")
        if layer.loss:
            losses.append(f"layer {numbers[index]} {layer.loss}")
    for below, above in itertools.pairwise(chosen):
        if not source.feeds(below, above):
            losses.append(f"layer {numbers[above]} is not fed straight by layer {numbers[below]}")
        lower = configs[below]
        if configs[above] != dataclasses.replace(lower, input_size=lower.output_width):
            raise ValueError(
                f"layer {numbers[above]} differs from layer {numbers[below]}, "
                "so they form no stack: choose with --layer"
            )
    depth = sum(configs[index].num_layers for index in chosen)
    return dataclasses.replace(configs[chosen[0]], num_layers=depth), losses


def convert(
    model: Path,
    out: Path | None,
    *,
    layer: Sequence[str],
    cell: str | None,
    force: bool,
    only_weights: bool,
) -> None:
    """The keywords are the command's options."""
    with model.open("rb") as file:
        source = _open(model, file, cell)
        if out and out.exists() and any(map(out.samefile, (model, *source.other_files))):
            raise ValueError(f"{out} is the model itself, or holds its weights")
        if out and os.path.lexists(out) and not force:
            raise FileExistsError(f"the output {out} exists: give --force to replace it")
        if not source.layers:
            raise ValueError(f"{model} has no LSTM, GRU or RNN")
        numbers = _list(source.layers)
        if out is None:
            return
        try:
            chosen = _choose(source.layers, numbers, layer)
            config, losses = _stack(source, numbers, chosen)
            if losses and not only_weights:
                raise ValueError(
                    f"{'; '.join(losses)}. A model file would compute something else: "
                    "give --only-weights to write the weights anyway"
                    + (", or choose with --layer" if len(chosen) > 1 else "")
                )
            params = source.read(chosen, config)
        except ValueError as error:
            raise ValueError(f"{model}: {printable(str(error))}") from None
    save_model(out, config, params)
    print(f"Wrote {out}: {_describe(config)}")
    for loss in losses:
        print(f"It has only the weights: {printable(loss)}")
