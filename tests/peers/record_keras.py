"""Keras's SimpleRNN, LSTM and GRU layers. Run with KERAS_BACKEND=torch."""

from collections.abc import Iterator
from typing import Any

import cases
import keras
import numpy as np
from cases import Case, Sizes


def make_layer(config: Case, **options: Any) -> keras.Layer:
    options |= {
        "units": config["hidden_size"],
        "use_bias": config["bias"] != "none",
        "go_backwards": config.get("direction") == "reverse",
        "return_sequences": True,
        "return_state": True,
    }
    if config["cell"] == "lstm":
        layer = keras.layers.LSTM(**options)
    elif config["cell"] == "gru":
        layer = keras.layers.GRU(reset_after=not config.get("gru_reset_before"), **options)
    else:
        layer = keras.layers.SimpleRNN(activation=config["cell"], **options)
    return keras.layers.Bidirectional(layer) if cases.directions(config) == 2 else layer


def record(sizes: Sizes, config: Case, **options: Any) -> Case:
    inputs = cases.random_inputs(config)
    inputs["x"] = inputs["x"].swapaxes(0, 1)
    states = [inputs[name] for name in ("hx", "cx") if name in inputs]
    count = cases.directions(config)
    y = keras.ops.convert_to_tensor(inputs["x"], "float32")
    weights: Case = {}
    final_states = []
    for index in range(config.get("num_layers", 1)):
        layer = make_layer(config, **options)
        layer_directions = range(index * count, (index + 1) * count)
        initial = [
            keras.ops.convert_to_tensor(s[n], "float32") for n in layer_directions for s in states
        ]
        layer(y, initial_state=initial)  # Creates the weights.
        for variable in layer.weights:
            name = f"{variable.name}_l{index}" + ("_reverse" if "backward" in variable.path else "")
            weights[name] = cases.random_weights(sizes, *variable.shape)
            variable.assign(weights[name])
        y, *final = layer(y, initial_state=initial)
        final_states += [keras.ops.convert_to_numpy(state) for state in final]
        if config.get("direction") == "reverse":  # go_backwards leaves its output reversed.
            y = keras.ops.flip(y, 1)
    expected = {"y": keras.ops.convert_to_numpy(y)}
    for index, name in enumerate(("hy", "cy")[: len(states)]):
        expected[name] = np.stack(final_states[index :: len(states)])
    return cases.make_case(
        "keras", config, weights, inputs, layout="batch_major", expected=expected
    )


def generate(sizes: Sizes) -> Iterator[Case]:
    models = [cases.make_config(sizes, cell, bias="input") for cell in ("relu", "tanh", "lstm")]
    models.append(cases.make_config(sizes, "gru", bias="both"))
    models.append(cases.make_config(sizes, "gru", bias="input", gru_reset_before=True))
    for model in models:
        yield record(sizes, model | {"direction": "bidirectional", "num_layers": 2})
        yield record(sizes, model | {"direction": "reverse", "bias": "none"})
    gates = {"kind": "HardSigmoid", "alpha": 1 / 6, "beta": 0.5}
    activations = [[gates, {"kind": "Softsign"}, {"kind": "Softsign"}]]
    config = cases.make_config(sizes, "lstm", bias="both", activations=activations)
    yield record(sizes, config, activation="softsign", recurrent_activation="hard_sigmoid")


if __name__ == "__main__":
    cases.main("keras", keras.__version__, generate)
