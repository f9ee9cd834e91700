"""The sLSTM of FlashRNN's vanilla back end in double: outputs and every gradient.

FlashRNN takes the input's product ready made, so W here is a plain matrix for each gate and head.
"""

from collections.abc import Iterator
from importlib.metadata import version

import cases
import numpy as np
import torch
from cases import SEQUENCES, STEPS, Case, Sizes
from flashrnn import flashrnn

STATES = "hcnm"


def record(sizes: Sizes, heads: int, units: int, has_states: bool) -> Case:
    """`units` are those of one head."""
    config = cases.make_config(sizes, "slstm", hidden_size=heads * units, heads=heads)
    shapes = {"W_l0": (sizes.inputs,), "R_l0": (units,), "b_l0": ()}
    weights = {k: cases.random_weights(sizes, 4, heads, units, *v) for k, v in shapes.items()}
    inputs = {
        "x": cases.random(STEPS, SEQUENCES, sizes.inputs),
        "dy": cases.random(STEPS, SEQUENCES, heads, units),
    }
    inputs |= {f"d{name}y": cases.random(SEQUENCES, heads, units) for name in STATES}
    if has_states:
        inputs |= {f"{name}x": cases.random(SEQUENCES, heads, units) for name in STATES}
        inputs["nx"] = (inputs["nx"] + 1.01).round(3)  # Positive, and on both sides of 1.
    leaves = {
        k: torch.tensor(v, requires_grad=True) for k, v in (weights | inputs).items() if k[0] != "d"
    }
    zeros = torch.tensor(np.zeros((SEQUENCES, heads, units)))
    first = torch.stack([leaves.get(f"{name}x", zeros) for name in STATES])

    product = torch.einsum("tbi,ghdi->btghd", leaves["x"], leaves["W_l0"])
    every, last = flashrnn(
        product,
        leaves["R_l0"],
        leaves["b_l0"],
        first[:, :, None],
        function="slstm",
        backend="vanilla",
        dtype="float64",
    )
    outputs = {"y": every[0].transpose(0, 1)}
    outputs |= {f"{name}y": state[:, 0] for name, state in zip(STATES, last)}
    torch.autograd.backward(
        list(outputs.values()), [torch.tensor(inputs[f"d{k}"]) for k in outputs]
    )

    grads: Case = {k: v.grad for k, v in leaves.items()}
    expected = outputs | {f"d{k}": v for k, v in grads.items() if k in inputs}
    return cases.make_case(
        "flashrnn",
        config,
        weights,
        inputs,
        is_double=True,
        expected={k: v.detach().numpy() for k, v in expected.items()},
        weight_grads=[grads[k].numpy() for k in weights],
    )


def generate(sizes: Sizes) -> Iterator[Case]:
    for has_states in (False, True):
        yield record(sizes, 1, sizes.hidden, has_states)
        yield record(sizes, 2, sizes.projection, has_states)


if __name__ == "__main__":
    cases.main("flashrnn", version("flashrnn"), generate)
