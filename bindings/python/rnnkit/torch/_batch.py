"""What a call is given besides its differentiable tensors. Its layout is time-major, or packed."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    steps: int
    sequences: int
    lengths: Tensor | None = None  # [N]
    resets: Tensor | None = None  # [T, N] of bool.
    is_packed: bool = False  # Then x has only the real rows, and the lengths never rise.
    dropout: float = 0.0
    seed: int = 0
    checkpoint_interval: int = 0
    side_inputs: tuple[Tensor, ...] = ()  # Each is a dense [T, N, width].


def checked_lengths(given: Any, sequences: int) -> Tensor | None:
    """Their range is left to check_range, since that cannot be traced."""
    if given is None:
        return None
    lengths = given if isinstance(given, Tensor) else torch.as_tensor(given, device="cpu")
    if lengths.numel() and (lengths.is_floating_point() or lengths.dtype == torch.bool):
        raise TypeError(f"lengths is {lengths.dtype}, not an integer type")
    if lengths.shape != (sequences,):
        raise ValueError(f"lengths has the shape {tuple(lengths.shape)}, but needs ({sequences},)")
    return lengths


def checked_resets(given: Any, rows: tuple[int, ...]) -> Tensor | None:
    if given is None:
        return None
    resets = given if isinstance(given, Tensor) else torch.as_tensor(given, device="cpu")
    if resets.shape != rows:
        raise ValueError(f"resets has the shape {tuple(resets.shape)}, but needs {tuple(rows)}")
    return resets != 0


def check_range(lengths: Tensor, steps: int) -> None:
    """Does nothing if the values are not to be had."""
    if torch.compiler.is_compiling() or type(lengths) is not Tensor:
        return
    if lengths.is_meta or not torch._C._has_storage(lengths):
        return
    outside = lengths[(lengths < 0) | (lengths > steps)]
    if len(outside):
        raise ValueError(f"lengths has {int(outside[0])}, outside [0, {steps}]")


def lengths_of_packed(batch_sizes: Tensor, rows: int) -> Tensor:
    if batch_sizes.dim() != 1 or len(batch_sizes) == 0 or batch_sizes[-1] < 1:
        raise ValueError("batch_sizes must have a positive number for each of one or more steps")
    if (batch_sizes[1:] > batch_sizes[:-1]).any():
        raise ValueError("batch_sizes must never rise from one step to the next")
    if batch_sizes[0] > rows or batch_sizes.sum() != rows:
        raise ValueError(f"batch_sizes has {sum(batch_sizes.tolist())} rows, but data has {rows}")
    # A sequence is as long as the number of steps whose batch is larger than its index.
    return torch.searchsorted(-batch_sizes, -torch.arange(int(batch_sizes[0]), device="cpu"))
