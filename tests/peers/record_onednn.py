"""oneDNN's RNN primitives, through the program that ONEDNN_LAYER names (onednn_layer.cpp).

A bidirectional stack in oneDNN keeps its directions apart, so each layer is its own primitive.
"""

import json
import os
import subprocess
from collections.abc import Iterator

import cases
import numpy as np
from cases import Case, Sizes


def run_program(text: str, *arguments: str) -> str:
    command = [os.environ["ONEDNN_LAYER"], *arguments]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def weight_shapes(config: Case, features: int) -> dict[str, tuple[int, ...]]:
    """Without the leading axes, of the layer and the direction."""
    gates, hidden = cases.GATES[config["cell"]], config["hidden_size"]
    width: int = config.get("projection_size") or hidden
    shapes: dict[str, tuple[int, ...]] = {
        "weights_layer": (features, gates, hidden),
        "weights_iter": (width, gates, hidden),
    }
    is_linear_before_reset = config["cell"] == "gru" and not config.get("gru_reset_before")
    shapes["bias"] = (gates + is_linear_before_reset, hidden)
    if "projection_size" in config:
        shapes["weights_projection"] = (hidden, width)
    if config.get("peephole"):
        shapes["weights_peephole"] = (3, hidden)
    return shapes


def record(sizes: Sizes, config: Case) -> Case:
    inputs = cases.random_inputs(config)
    if config["cell"] == "augru":
        inputs["attention"] = abs(cases.random(cases.STEPS, cases.SEQUENCES, 1))
    count = cases.directions(config)
    states = {k: v for k, v in {"hx": "iter", "cx": "iter_c"}.items() if k in inputs}
    y = inputs["x"]
    weights: Case = {}
    final: Case = {name: [] for name in states}
    for layer in range(config.get("num_layers", 1)):
        shapes = weight_shapes(config, y.shape[2])
        tensors = {k: cases.random_weights(sizes, 1, count, *v) for k, v in shapes.items()}
        weights |= {f"{name}_l{layer}": tensor for name, tensor in tensors.items()}
        tensors["src_layer"] = y
        if "attention" in inputs:
            tensors["attention"] = inputs["attention"]
        tensors["dst_layer"] = np.zeros((*y.shape[:2], count * inputs["hx"].shape[2]))
        for ours, theirs in states.items():
            state = inputs[ours][None, layer * count : (layer + 1) * count]
            tensors |= {f"src_{theirs}": state, f"dst_{theirs}": np.zeros_like(state)}
        request = {k: {"shape": v.shape, "values": v} for k, v in tensors.items()}
        reply = json.loads(run_program(cases.to_json({"config": config, "tensors": request})))
        y = np.array(reply["dst_layer"], np.float32).reshape(tensors["dst_layer"].shape)
        for ours, theirs in states.items():
            final[ours] += reply[f"dst_{theirs}"]
    expected = {"y": y} | {k.replace("x", "y"): np.array(v, np.float32) for k, v in final.items()}
    return cases.make_case("onednn", config, weights, inputs, expected=expected)


def generate(sizes: Sizes) -> Iterator[Case]:
    models = [cases.make_config(sizes, cell) for cell in cases.CELLS]
    models.append(cases.make_config(sizes, "gru", gru_reset_before=True, bias="input"))
    models.append(cases.make_config(sizes, "lstm", peephole=True, projection_size=sizes.projection))
    for model in models:
        yield record(sizes, model | {"direction": "bidirectional", "num_layers": 2})
        yield record(sizes, model | {"direction": "reverse"})
    for layers in (1, 2):
        yield record(
            sizes, cases.make_config(sizes, "augru", direction="forward", num_layers=layers)
        )


if __name__ == "__main__":
    cases.main("onednn", run_program("", "--version").strip(), generate)
