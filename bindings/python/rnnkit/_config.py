"""The description of a model."""

import math
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, Literal

from . import _native

Precision = Literal["full", "int16", "float16", "bfloat16", "int8"]
Direction = Literal["forward", "reverse", "bidirectional"]


@dataclass(frozen=True)
class Config:
    """Which cell, how large and how deep. The fields are those of C++'s rnnkit::Config.

    `cell` may also be a custom cell that load_model has read. `activations` has a tuple for each
    direction, of ONNX's f, g and h. Each is a name such as "hard_sigmoid", or (name, alpha, beta).
    """

    cell: Literal["lstm", "gru", "rnn_tanh", "rnn_relu"] | _native.Cell
    input_size: int
    hidden_size: int
    num_layers: int = 1
    _: KW_ONLY
    direction: Direction = "forward"
    bias: Literal["none", "input", "both"] = "both"
    projection_size: int = 0
    peephole: bool = False
    coupled_gates: bool = False
    gru_reset_before: bool = False
    gate_clip: float = math.inf
    cell_clip_min: float = -math.inf
    cell_clip_max: float = math.inf
    activations: tuple[tuple[Any, ...], ...] = ()
    precision: Precision = "full"
    skip_input: bool = False
    sum_directions: bool = False

    def __post_init__(self) -> None:
        _ = self._model  # It raises if the config is invalid.

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def param_count(self) -> int:
        """The length of the flat array of parameters."""
        return self._model.param_count

    @cached_property
    def output_width(self) -> int:
        """The features of y."""
        return self._model.output_width()

    @cached_property
    def state_widths(self) -> tuple[int, ...]:
        """Those of h, c and any further states."""
        return tuple(self._model.state_widths())

    @cached_property
    def _model(self) -> _native.Model:
        return _native.Model(self)

    @cached_property
    def _layer_directions(self) -> int:
        return self.num_layers * (2 if self.direction == "bidirectional" else 1)

    @cached_property
    def _side_inputs(self) -> list[tuple[str, int, bool]]:
        return self._model.side_inputs()
