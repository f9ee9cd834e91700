"""The tensors in a file from torch.save, read with none of the classes and functions that it names.

torch.load cannot do this: it either runs a file's code, or refuses many sound checkpoints.
"""

from __future__ import annotations

import io
import math
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from .layer import most_values

_MAGIC = 0x1950A86A20F9469CFC6C  # The first pickle of the format before PyTorch 1.6.
_FLOATS = {"Double": "F64", "Float": "F32", "Half": "F16", "BFloat16": "BF16"}
_ITEM_BYTES = {  # Any other kind of storage has items of one byte.
    **dict.fromkeys(["Half", "BFloat16", "Short"], 2),
    **dict.fromkeys(["Float", "Int", "QInt32"], 4),
    **dict.fromkeys(["Double", "Long", "ComplexFloat"], 8),
    "ComplexDouble": 16,
}


class _Inert:
    """Stands for a class, a function or an object, and only records what the pickle does to it."""

    maker: str  # The class or function that was called, such as "collections.deque".
    args: tuple[Any, ...]
    parts: dict[Any, Any]  # What it holds as a dict or a list.

    def __new__(cls: Any, /, *args: Any, **_: Any) -> _Inert:
        """Where the pickle means to pass a class, `cls` is the stand-in for that class."""
        self = object.__new__(_Inert)
        self.maker, self.args, self.parts = getattr(cls, "maker", ""), args, {}
        return self

    def __call__(self, *args: Any) -> _Inert:
        return _Inert.__new__(self, *args)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.parts[key] = value

    def append(self, value: Any) -> None:
        self.parts[len(self.parts)] = value

    add = append

    def __setstate__(self, _: Any) -> None:
        pass


class _Unpickler(pickle._Unpickler):
    """The unpickler in C takes only true classes, and allocates as much as a damaged index asks."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.item_bytes: dict[str, int] = {}  # By a storage's key.

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        found = _Inert()
        found.maker = f"{module}.{name}"
        return found

    def persistent_load(self, saved: Any) -> Any:
        if saved[0] != "storage":
            return saved[1]  # A module's class, which the old format saves with its source.
        kind = saved[1].maker.rpartition(".")[2].removesuffix("Storage")
        self.item_bytes[saved[2]] = _ITEM_BYTES.get(kind, 1)
        view = saved[5] if len(saved) > 5 else None
        return kind, saved[2], view[1] if view else 0


def _tensors_in(root: Any) -> Iterator[tuple[str, _Inert]]:
    """Training scripts nest a state dict among other things, which may refer to each other."""
    pending, seen = [("", root)], set()
    while pending:
        name, item = pending.pop()
        if isinstance(item, _Inert):
            if item.args and item.maker.startswith(("torch._utils._reb", "torch._tensor._reb")):
                yield name, item
            item = item.parts
        if isinstance(item, dict | list | tuple) and id(item) not in seen:
            seen.add(id(item))
            parts = item.items() if isinstance(item, dict) else enumerate(item)
            for index, (key, part) in reversed([*enumerate(parts)]):
                word = str(key if isinstance(key, str | int | float) else index)
                pending.append((f"{name}.{word}" if name else word, part))


def _view_of(tensor: _Inert) -> tuple[Any, ...] | None:
    """The storage, offset, shape and strides of a tensor, if they alone give its values."""
    maker, args = tensor.maker.rpartition("._rebuild_")[2], tensor.args
    if maker.startswith("from_type"):
        return _view_of(args[0](*args[2]))
    if maker.startswith(("parameter", "device_tensor_from_cpu")):
        return _view_of(args[0])
    is_negated = any(args[6:])
    return args[:4] if maker in ("tensor", "tensor_v2") and not is_negated else None


class TorchFile:
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._file, self._size = file, path.stat().st_size
        self._zip: zipfile.ZipFile | None = None
        self._spans: dict[str, tuple[int, int]] = {}  # Of each storage, in the old format.
        self._order = "<"
        try:
            is_zip = file.read(2) == b"PK"
            file.seek(0)
            unpickler, root = self._open_zip() if is_zip else self._open_old()
            self._views = {name: _view_of(tensor) for name, tensor in _tensors_in(root)}
            # Leaves out integer scalars, which count steps.
            self.names = [
                name
                for name, view in self._views.items()
                if view is None or view[2] or view[0][0] in _FLOATS
            ]
        except Exception:  # A bad pickle can raise nearly anything.
            raise ValueError(
                f"{path} is cut off or damaged, or is not a checkpoint from torch.save"
            ) from None
        words = [word for word in unpickler.memo.values() if isinstance(word, str)]
        if "weight_ih" in " ".join(words) and "weight_ih" not in " ".join(self.names):
            raise ValueError(
                f"{path} has its weights inside an object, such as a whole module or TorchScript, "
                "and only its code says what that computes: save the model's state_dict()"
            )

    def _open_zip(self) -> tuple[Any, Any]:
        self._zip = zipfile.ZipFile(self._file)
        self._records = {info.filename.partition("/")[2]: info for info in self._zip.infolist()}
        for info in self._records.values():
            if info.CRC == 0:  # torch.save can be told to leave the checksums out.
                del info.CRC
        if "byteorder" in self._records and self._record("byteorder") == b"big":
            self._order = ">"
        unpickler = _Unpickler(io.BytesIO(self._record("data.pkl")))
        return unpickler, unpickler.load()

    def _record(self, name: str) -> bytes:
        assert self._zip
        if self._records[name].file_size > most_values(self._size):
            raise ValueError("it is far larger than the file")
        return self._zip.read(self._records[name])

    def _open_old(self) -> tuple[Any, Any]:
        """Five pickles are followed by each storage's length and items."""
        magic, _version, _system = (_Unpickler(self._file).load() for _ in range(3))
        if magic != _MAGIC:
            raise pickle.UnpicklingError
        unpickler = _Unpickler(self._file)
        root = unpickler.load()
        for key in _Unpickler(self._file).load():
            start = self._file.tell() + 8
            size = int.from_bytes(self._file.read(8), "little") * unpickler.item_bytes[key]
            self._spans[key] = start, size
            if self._file.seek(start + size) > self._size:
                raise EOFError
        return unpickler, root

    def _storage(self, key: str) -> bytes:
        if self._zip:
            return self._record(f"data/{key}")
        start, size = self._spans[key]
        self._file.seek(start)
        return self._file.read(size)

    def read(self, name: str) -> tuple[str, tuple[int, ...], bytes]:
        """A tensor's type, shape and bytes, as safetensors has them."""
        view = self._views[name]
        if view is None or view[0][0] not in _FLOATS:
            raise ValueError(
                f"{name} has no plain float values: "
                "it is sparse, quantised or from the meta device, for example"
            )
        try:
            (kind, key, start), offset, shape, strides = view
            size, data = _ITEM_BYTES[kind], self._storage(key)
            if math.prod(shape) * size > len(data):
                raise ValueError("it has more values than the file stores")
            steps = [stride * size for stride in strides]
            items = np.ndarray(shape, f"{self._order}u{size}", data, (start + offset) * size, steps)
        except Exception as error:  # So can a bad archive, or a view that is out of bounds.
            raise ValueError(f"{name} cannot be read: {error}") from None
        return _FLOATS[kind], items.shape, items.astype(f"<u{size}").tobytes()
