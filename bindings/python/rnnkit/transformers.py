"""Puts transformers' Mamba, delta-rule and convolution layers on rnnkit's scans, for CPU tensors.

    rnnkit.transformers.register(model)

transformers marks each function for which a GPU package has a kernel with that kernel's name. Those
functions are replaced in the modules that define the model's layers, and so for its whole family.
"""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .torch import _kernels, scans

__all__ = ["register", "unregister"]

Function = Callable[..., Any]


def _selective_scan(
    u: Tensor, use_mambapy: bool = False, use_associative_scan: bool = False, **rest: Any
) -> Any:
    """The flags choose between ways to the same result, which is never in a half type."""
    return scans.selective_scan_fn(_kernels.widened(u), **rest)


def _chunk_scan(x: Tensor, **rest: Any) -> Any:
    return scans.mamba_chunk_scan_combined(_kernels.widened(x), **rest)


def _convolve(
    function: Function, activation: str | None = None, dilation: int = 1, **rest: Any
) -> Any:
    if dilation != 1 or activation not in (None, "silu", "swish"):
        return NotImplemented
    return function(activation=activation, **rest)


class _Kernel(NamedTuple):
    """Returns NotImplemented for a call that it leaves to transformers."""

    function: Function
    # Its names for transformers' arguments, where they differ.
    renames: dict[str, str]
    # Small calls, by transformers' names for the arguments. A tuple is a tensor's shape.
    probes: list[dict[str, Any]]


def _delta_rule(function: Function, *key_axis: int) -> _Kernel:
    probe = {"query": (2, 3, 2, 4), "key": (2, 3, 2, 4), "value": (2, 3, 2, 5), "g": (2, 3, 2, *key_axis),
             "beta": (2, 3, 2), "initial_state": (2, 2, 4, 5), "output_final_state": True}  # fmt: skip
    probes = [probe | {"use_qk_l2norm_in_kernel": flag} for flag in (False, True)]
    return _Kernel(function, {"query": "q", "key": "k", "value": "v"}, probes)


# fmt: off
_CONV = {"hidden_states": (2, 3, 5), "weight": (3, 4), "bias": (3,), "activation": "silu"}
_KERNELS = {
    "causal_conv1d_fn": _Kernel(
        partial(_convolve, scans.causal_conv1d_fn), {"hidden_states": "x"},
        [_CONV | {"dilation": 1}]),
    "causal_conv1d_update": _Kernel(
        partial(_convolve, scans.causal_conv1d_update), {"hidden_states": "x"},
        [_CONV | {"conv_state": (2, 3, 4)}]),
    "selective_scan_fn": _Kernel(
        _selective_scan, {"hidden_states": "u", "dt": "delta"},
        [{"hidden_states": (2, 3, 5), "dt": (2, 3, 5), "A": (3, 4), "B": (2, 4, 5), "C": (2, 4, 5),
          "D": (3,), "z": (2, 3, 5), "delta_bias": (3,), "delta_softplus": True,
          "return_last_state": True, "use_mambapy": False, "use_associative_scan": False}]),
    "selective_state_update": _Kernel(
        scans.selective_state_update, {"hidden_states": "x"},
        [{"state": (2, *x, 5), "hidden_states": (2, *x), "dt": (2, *x), "A": (*x, 5), "B": b,
          "C": b, "D": x, "z": (2, *x), "dt_bias": x, "dt_softplus": True}
         for x, b in (((3,), (2, 5)), ((4, 3), (2, 2, 5)))]),
    "mamba_chunk_scan_combined": _Kernel(
        _chunk_scan, {"hidden_states": "x"},
        [{"hidden_states": (2, 3, 4, 5), "dt": (2, 3, 4), "A": (4,), "B": (2, 3, 2, 6),
          "C": (2, 3, 2, 6), "chunk_size": 2, "D": (4,), "dt_bias": (4,),
          "initial_states": (2, 4, 5, 6), "dt_softplus": True, "dt_limit": (0.2, 0.4),
          "return_final_states": True}]),
    "chunk_gated_delta_rule": _delta_rule(scans.chunk_gated_delta_rule),
    "fused_recurrent_gated_delta_rule": _delta_rule(scans.fused_recurrent_gated_delta_rule),
    "chunk_kda": _delta_rule(scans.chunk_kda, 4),
    "fused_recurrent_kda": _delta_rule(scans.fused_recurrent_kda, 4),
}
# fmt: on

# What was there before, by its holder and its name.
_replaced: dict[tuple[Any, str], Function] = {}


def _place_of(module: ModuleType, name: str) -> tuple[Any, str]:
    """With the package `kernels`, each function is the forward of a torch.nn.Module of its own class.
    Pickles of a model refer to that module, so it must stay."""
    value = vars(module)[name]
    return (type(value), "forward") if isinstance(value, torch.nn.Module) else (module, name)


def _marked(value: Any) -> tuple[str, Function] | None:
    """The kernel's name, and transformers' own PyTorch function."""
    if not inspect.isfunction(value):
        return None
    if value.__name__ == "forward":
        return _marked(inspect.getclosurevars(inspect.unwrap(value)).nonlocals.get("func"))
    if not hasattr(value, "__wrapped__"):
        return None
    name = inspect.getclosurevars(value).nonlocals.get("func_name")
    return (name, inspect.unwrap(value)) if name in _KERNELS else None


def _replacement(kernel: _Kernel, original: Function, own: Function, is_method: bool) -> Function:
    parameters = inspect.signature(own).parameters.values()
    names = {
        p.name: kernel.renames.get(p.name, p.name)
        for p in parameters
        if p.kind is not p.VAR_KEYWORD
    }
    in_order = list(names.values())

    def replacement(*args: Any, **kwargs: Any) -> Any:
        # Like transformers' function, it drops the other keywords that a model passes down.
        given = dict(zip(in_order, args[1:] if is_method else args))
        for name in kwargs:
            if name in names:
                given[names[name]] = kwargs[name]
        first = given.get(in_order[0])
        # transformers refuses packed sequences, which only some of a layer's functions are told of.
        is_packed = kwargs.get("cu_seqlens") is not None or kwargs.get("seq_idx") is not None
        if (
            isinstance(first, Tensor)
            and first.is_cpu
            and not is_packed
            and not _must_see_operations()
        ):
            result = kernel.function(**given)
            if result is not NotImplemented:
                return result
        return original(*args, **kwargs)

    return replacement


def _must_see_operations() -> bool:
    """An exported model should not need rnnkit, and the scans have no rules for torch.func."""
    if torch.compiler.is_compiling():
        return _kernels.is_exporting()
    return torch.jit.is_tracing() or _kernels.is_transformed()


def _results(function: Function, probe: dict[str, Any]) -> list[Tensor]:
    """What a call returns, and its arguments afterwards."""
    generator = torch.Generator().manual_seed(0)
    arguments = {
        name: -torch.rand(value, generator=generator, dtype=torch.float32, device="cpu")
        if isinstance(value, tuple) and isinstance(value[0], int)
        else value
        for name, value in probe.items()
    }
    result = function(**arguments)
    every = *(result if isinstance(result, tuple) else [result]), *arguments.values()
    return [value for value in every if isinstance(value, Tensor)]


def _problem(kernel: _Kernel, own: Function, replacement: Function) -> str | None:
    """How transformers' function differs from what the kernel stands for, if it does."""
    for name in inspect.signature(own).parameters:
        if name not in kernel.probes[0] and name not in ("chunk_size", "kwargs"):
            return f"it has an unknown argument, {name}"
    problem: str | None = "it takes other arguments"
    for probe in kernel.probes:
        try:
            theirs = _results(own, probe)
        except (RuntimeError, TypeError, ValueError):
            continue  # Mamba and Mamba-2 each take only one of the shapes of a step.
        try:
            torch.testing.assert_close(_results(replacement, probe), theirs, rtol=1e-2, atol=1e-3)
        except (AssertionError, TypeError, ValueError):
            return "it gives other results"
        problem = None
    return problem


def register(model: torch.nn.Module) -> list[str]:
    """Returns the full names of the functions that now run on rnnkit, in this process.

    Raises ValueError if the model has none, and RuntimeError if one is not what rnnkit knows it as.
    Either way nothing is replaced.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"register takes a model, not {type(model).__name__}")
    names = {base.__module__ for layer in model.modules() for base in type(layer).__mro__}
    found, full_names = {}, []
    for module in (sys.modules[name] for name in sorted(names) if name in sys.modules):
        for name in vars(module):
            holder, attribute = place = _place_of(module, name)
            original: Any = _replaced.get(place, vars(holder).get(attribute))
            if marked := _marked(original):
                kernel, own = _KERNELS[marked[0]], marked[1]
                with torch.no_grad(), torch.autocast("cpu", enabled=False), torch.device("cpu"):
                    problem = _problem(kernel, own, _replacement(kernel, own, own, False))
                if problem:
                    raise RuntimeError(f"rnnkit does not know {module.__name__}.{name}: {problem}")
                found[place] = original, _replacement(kernel, original, own, holder is not module)
                full_names.append(f"{module.__name__}.{name}")
    if not found:
        raise ValueError(
            f"{type(model).__name__} has no function that rnnkit can replace. It needs a Mamba, "
            "delta-rule or short convolution layer, from transformers 5.27 or later"
        )
    for place, (original, replacement) in found.items():
        _replaced[place] = original
        setattr(*place, replacement)
    return full_names


def unregister() -> None:
    """Puts back every function that register replaced."""
    while _replaced:
        place, original = _replaced.popitem()
        setattr(*place, original)
