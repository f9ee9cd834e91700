"""From the shapes of a scan's inputs to its native call, for NumPy and PyTorch alike."""

from functools import lru_cache
from typing import Any, NamedTuple

from . import _native

Shape = tuple[int, ...]

# Each kernel's inputs in the library's order, with their axes. R is the two axes of the rows.
INPUTS = {
    "selective_scan": {"x": "RD", "dt": "RD", "a": "DS", "b": "RGS", "c": "RGS", "d": "D", "z": "RD", "dt_bias": "D", "state": "NDS"},
    "matrix_state": {"q": "RGK", "k": "RGK", "v": "RHV", "log_decay": "RH", "beta": "RH", "a": "RHK", "b": "RHK", "state": "NHKV"},
    "causal_conv": {"x": "RD", "weight": "DW", "bias": "D", "state": "NDP"},
}  # fmt: skip
# Which input has the shape of y.
VALUES = {"selective_scan": 0, "matrix_state": 2, "causal_conv": 0}
_REQUIRED = {"selective_scan": 5, "matrix_state": 3, "causal_conv": 2}


class Call(NamedTuple):
    native: _native.Scan
    state_shape: Shape


def state_shape(kernel: str, shapes: Any, sequences: Any) -> tuple[Any, ...]:
    if kernel == "matrix_state":
        return sequences, shapes[2][2], shapes[0][3], shapes[2][3]
    if kernel == "selective_scan":
        return sequences, *shapes[2]
    return sequences, shapes[1][0], shapes[1][1] - 1


def sizes_of(shapes: dict[str, tuple[Any, str]]) -> dict[str, Any]:
    """Takes each tensor's shape and axes by its name. The first that has an axis gives its size."""
    sizes: dict[str, Any] = {}
    for name, (shape, axes) in shapes.items():
        if len(shape) != len(axes):
            raise ValueError(
                f"{name} has the shape {tuple(shape)}, but needs the axes {', '.join(axes)}"
            )
        for axis, size in zip(axes, shape):
            if sizes.setdefault(axis, size) != size:
                needed = tuple(sizes.get(*pair) for pair in zip(axes, shape))
                raise ValueError(f"{name} has the shape {tuple(shape)}, but needs {needed}")
        if axes == "DW":
            sizes["P"] = sizes["W"] - 1  # A convolution's past steps.
    return sizes


@lru_cache(maxsize=1024)
def call_for(
    kernel: str,
    shapes: tuple[Shape | None, ...],
    options: tuple[Any, ...],
    is_double: bool,
    batch_first: bool,
) -> Call:
    """The options are softplus; delta_rule, scale, unit_norm and eps; or silu."""
    axes = dict(INPUTS[kernel])
    given = {name: tuple(shape) for name, shape in zip(axes, shapes) if shape is not None}
    for name in list(axes)[: _REQUIRED[kernel]]:
        if name not in given:
            raise TypeError(f"{name} is required")
    decay = 0 if "log_decay" not in given else 2 if len(given["log_decay"]) > 3 else 1
    if decay == 2:
        axes["log_decay"] = "RHK"
    rows = "NT" if batch_first else "TN"
    size = sizes_of({name: (shape, axes[name].replace("R", rows)) for name, shape in given.items()})
    if kernel == "selective_scan":
        layer = _native.selective_scan(size["D"], size["S"], size["G"], *options)
    elif kernel == "causal_conv":
        layer = _native.causal_conv(size["D"], size["W"], *options)
    else:
        delta_rule, *rest = options
        if ("a" in given) != ("b" in given) or ("a" in given and delta_rule):
            raise ValueError("give both a and b, or the delta rule, or none of them")
        if size["G"] == 0:
            raise ValueError("q and k have no heads")
        correction = 2 if "a" in given else int(delta_rule)
        layer = _native.matrix_state(
            size["H"], size["K"], size["V"], decay, correction, size["G"], *rest
        )
    swapped = sum(
        1 << n for n, letters in enumerate(axes.values()) if batch_first and "R" in letters
    )
    native = _native.Scan(layer, is_double, size["T"], size["N"], swapped)
    return Call(native, state_shape(kernel, shapes, size["N"]))


def is_readable(strides: Shape) -> bool:
    """Whether the library takes a tensor with these strides, in elements."""
    return len(strides) < 4 or 1 in strides or 0 in strides
