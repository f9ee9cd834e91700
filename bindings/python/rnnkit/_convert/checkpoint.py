"""The recurrent modules of a PyTorch checkpoint. The library reads each, as it does for C++."""

import json
import pickle
import re
import tempfile
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import _native
from .._arrays import Array
from .._config import Config
from .layer import Layer

_WEIGHT = re.compile(
    r"(?s)(|.*\.)(?:parametrizations\.)?(?:weight|bias)_(?:ih|hh|hr)(?:_l\d+)?[\w.]*"
)


def _prefix(name: str) -> str | None:
    """That of the recurrent module whose tensor this is."""
    match = _WEIGHT.fullmatch(name)
    return match[1].removesuffix("parametrizations.") if match else None


class Checkpoint:
    def __init__(self, path: Path, names: Iterable[str], cell: str | None) -> None:
        self.layers: list[Layer] = []
        self._params: dict[int, Array] = {}
        prefixes = dict.fromkeys(prefix for name in names if (prefix := _prefix(name)) is not None)
        for prefix in prefixes:
            name = prefix.removesuffix(".") or "."
            try:
                config, self._params[len(self.layers)] = self._load(path, name, cell)
                self.layers.append(Layer(name, config))
            except ValueError as error:
                is_vanilla = "kRnnTanh" in str(error)
                problem = "say with --cell which vanilla RNN it is" if is_vanilla else str(error)
                self.layers.append(Layer(name, None, problem))

    @staticmethod
    def _load(path: Path, prefix: str, cell: str | None) -> tuple[Config, Array]:
        try:
            fields, params = _native.load_float(path, prefix, "", False)
        except ValueError as error:
            if not cell or "kRnnTanh" not in str(error):
                raise
            fields, params = _native.load_float(path, prefix, cell, False)
        return Config(**fields), params

    def read(self, chosen: Sequence[int]) -> tuple[Config, Array]:
        config = self.layers[chosen[0]].config
        if len(chosen) > 1 or config is None:
            raise ValueError("a model file holds one module: choose it with --layer")
        return config, self._params[chosen[0]]


def from_safetensors(path: Path, cell: str | None) -> Checkpoint:
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        try:
            names = json.loads(file.read(min(size, path.stat().st_size)))
        except (ValueError, RecursionError):
            raise ValueError(f"{path} is cut off, or is not a safetensors file") from None
    return Checkpoint(path, names, cell)


def _tensors_in(item: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Training scripts nest a state dict among other things."""
    if isinstance(item, Mapping | list | tuple):
        for key, part in item.items() if isinstance(item, Mapping) else enumerate(item):
            yield from _tensors_in(part, f"{name}.{key}" if name else str(key))
    elif hasattr(item, "is_floating_point") and item.is_floating_point():
        yield name, item


class _Ignored:
    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


class _PlainDict:
    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()


def _stand_ins(path: Path) -> list[Any]:
    """Training scripts save NumPy scalars, paths and their settings beside the weights. Each class
    or function that PyTorch would refuse is replaced with one that does nothing.
    """
    import torch

    if not zipfile.is_zipfile(path):
        return []
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    return [(_PlainDict if name.lower().endswith("dict") else _Ignored, name) for name in names]


def from_torch(path: Path, cell: str | None) -> Checkpoint:
    import torch

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with torch.serialization.safe_globals(stand_ins := _stand_ins(path)):
                loaded = torch.load(path, map_location="cpu", weights_only=True)
        tensors = {n: t for n, t in _tensors_in(loaded) if _prefix(n) is not None}
        if not tensors and any(name.startswith("torch.nn.") for _, name in stand_ins):
            raise pickle.UnpicklingError  # A whole module.
    except pickle.UnpicklingError:
        raise ValueError(
            f"{path} is damaged, or PyTorch would load it only by running its code: "
            "save the model's state_dict() with a current torch.save"
        ) from None
    except (
        RuntimeError,
        EOFError,
        IndexError,
        KeyError,
        TypeError,
        AttributeError,
        ValueError,
    ) as error:
        cause = str(error).partition(". ")[0] or "it is cut off"
        raise ValueError(f"{path} is not a checkpoint that PyTorch can load: {cause}") from None

    header, end = {}, 0
    for name, tensor in tensors.items():
        if tensor.is_meta:
            raise ValueError(f"{path} has no values, since it was saved from the meta device")
        span = [end, end := end + 4 * tensor.numel()]
        header[name] = {"dtype": "F32", "shape": [*tensor.shape], "data_offsets": span}
    with tempfile.TemporaryDirectory() as folder:
        copy, text = Path(folder) / "recurrent.safetensors", json.dumps(header).encode()
        with copy.open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for tensor in tensors.values():
                file.write(tensor.detach().float().numpy().tobytes())
        return Checkpoint(copy, tensors, cell)
