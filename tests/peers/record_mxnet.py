"""MXNet's fused RNN operator on its flat array: outputs and gradients."""

from collections.abc import Iterator

import cases
import mxnet as mx
from cases import Case, Sizes

MODES = {"relu": "rnn_relu", "tanh": "rnn_tanh", "lstm": "lstm", "gru": "gru"}


def record(sizes: Sizes, config: Case, with_gradients: bool) -> Case:
    options = {
        "mode": MODES[config["cell"]],
        "state_size": config["hidden_size"],
        "num_layers": config.get("num_layers", 1),
        "bidirectional": cases.directions(config) == 2,
        "projection_size": config.get("projection_size"),
        "state_outputs": True,
    }
    inputs = cases.random_inputs(config)
    symbol = mx.sym.RNN(mx.sym.var("x"), **options)
    weights = cases.random_weights(sizes, *symbol.infer_shape(x=inputs["x"].shape)[0][1])
    leaves = {name: mx.nd.array(array) for name, array in (inputs | {"w": weights}).items()}
    for leaf in leaves.values():
        leaf.attach_grad()
    arguments = [leaves[name] for name in ("x", "w", "hx", "cx") if name in leaves]
    with mx.autograd.record() if with_gradients else mx.autograd.pause():
        outputs = mx.nd.RNN(*arguments, **options)
    expected = {name: output.asnumpy() for name, output in zip(("y", "hy", "cy"), outputs)}
    rest = {}
    if with_gradients:
        output_grads = cases.random_inputs(config, ("dy", "dhy", "dcy"))
        mx.autograd.backward(list(outputs), [mx.nd.array(grad) for grad in output_grads.values()])
        expected |= {f"d{name}": leaves[name].grad.asnumpy() for name in inputs}
        inputs |= output_grads
        rest["weight_grads"] = [leaves["w"].grad.asnumpy()]
    return cases.make_case("mxnet", config, {"weights": weights}, inputs, expected=expected, **rest)


def generate(sizes: Sizes) -> Iterator[Case]:
    stack: Case = {"num_layers": 2, "direction": "bidirectional"}
    for cell in cases.CELLS:
        yield record(sizes, cases.make_config(sizes, cell), with_gradients=True)
        yield record(sizes, cases.make_config(sizes, cell, **stack), with_gradients=True)
    # On a CPU, MXNet has the projection only for inference.
    projected = cases.make_config(sizes, "lstm", projection_size=sizes.projection, **stack)
    yield record(sizes, projected, with_gradients=False)


if __name__ == "__main__":
    cases.main("mxnet", mx.__version__, generate)
