"""The authors' SRU in double, without rescaling: outputs and every gradient. It has no h to carry.

In two directions it gives each a half of an input of 2 H features, and projects one of H. The
bidirectional case here has an input of neither width.
"""

import importlib
import warnings
from collections.abc import Iterator

import cases
import torch
from cases import SEQUENCES, Case, Sizes

# sru decorates functions with TorchScript, which new releases of PyTorch lack. They run without it.
for decorator in ("script", "unused", "export", "ignore"):
    if not hasattr(torch.jit, decorator):
        setattr(torch.jit, decorator, lambda function: function)
sru = importlib.import_module("sru")


def record(sizes: Sizes, config: Case) -> Case:
    hidden, layers = config["hidden_size"], config.get("num_layers", 1)
    count = cases.directions(config)
    module = sru.SRU(config["input_size"], hidden, layers, bidirectional=count == 2, rescale=False)
    module.double()
    parameters = {
        f"{name}_l{layer}": parameter
        for layer, cell in enumerate(module.rnn_lst)
        for name, parameter in cell.named_parameters()
    }
    weights = {}
    for name, parameter in parameters.items():
        values = cases.random_weights(sizes, *parameter.shape)
        parameter.data = torch.tensor(values)
        # The module stores them with these axes merged.
        shape = (len(values), count, hidden, -1) if values.ndim == 2 else (2, count, hidden)
        weights[name] = values.reshape(shape)

    inputs = cases.random_inputs(config) | cases.random_inputs(config, ("dy", "dhy", "dcy"))
    inputs["cx"], inputs["dcy"] = inputs.pop("hx"), inputs.pop("dhy")
    x, cx = (torch.tensor(inputs[k], requires_grad=True) for k in ("x", "cx"))
    y, last = module(x, cx.view(layers, count, SEQUENCES, hidden).transpose(1, 2).flatten(2))
    cy = last.view(layers, SEQUENCES, count, hidden).transpose(1, 2).flatten(0, 1)
    torch.autograd.backward([y, cy], [torch.tensor(inputs[k]) for k in ("dy", "dcy")])

    expected: Case = {"y": y, "cy": cy, "dx": x.grad, "dcx": cx.grad}
    return cases.make_case(
        "sru",
        config,
        weights,
        inputs,
        is_double=True,
        expected={k: v.detach().numpy() for k, v in expected.items()},
        weight_grads=[parameter.grad.numpy() for parameter in parameters.values()],
    )


def generate(sizes: Sizes) -> Iterator[Case]:
    yield record(sizes, cases.make_config(sizes, "sru", num_layers=2))
    yield record(sizes, cases.make_config(sizes, "sru", direction="bidirectional"))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Running SRU on CPU")
    cases.main("sru", sru.__version__, generate)
