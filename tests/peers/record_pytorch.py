"""torch.nn.RNN, LSTM and GRU in double: outputs and every gradient."""

from collections.abc import Iterator

import cases
import torch
from cases import Case, Sizes
from torch.nn.utils import rnn


def make_module(config: Case, batch_first: bool) -> torch.nn.Module:
    sizes = config["input_size"], config["hidden_size"], config.get("num_layers", 1)
    options = {
        "bias": config.get("bias") != "none",
        "bidirectional": cases.directions(config) == 2,
        "batch_first": batch_first,
        "dtype": torch.float64,
    }
    if config["cell"] == "lstm":
        return torch.nn.LSTM(*sizes, proj_size=config.get("projection_size", 0), **options)
    if config["cell"] == "gru":
        return torch.nn.GRU(*sizes, **options)
    return torch.nn.RNN(*sizes, nonlinearity=config["cell"], **options)


def record(sizes: Sizes, config: Case, layout: str, lengths: list[int] | None = None) -> Case:
    module = make_module(config, layout == "batch_major")
    weights = {k: cases.random_weights(sizes, *v.shape) for k, v in module.state_dict().items()}
    module.load_state_dict({k: torch.tensor(v) for k, v in weights.items()})

    arrays = cases.random_inputs(config) | cases.random_inputs(config, ("dy", "dhy", "dcy"))
    given = {k: torch.tensor(v) for k, v in arrays.items()}
    for name in ("x", "dy"):
        if layout == "batch_major":
            given[name] = given[name].transpose(0, 1)
        elif layout == "packed":
            packed = rnn.pack_padded_sequence(given[name], lengths)
            given[name] = packed.data
    leaves = {k: given[k].requires_grad_() for k in ("x", "hx", "cx") if k in given}

    x = given["x"]
    if layout == "packed":
        x = rnn.PackedSequence(x, packed.batch_sizes)
    elif lengths:
        x = rnn.pack_padded_sequence(x, lengths, module.batch_first, enforce_sorted=False)
    y, state = module(x, (given["hx"], given["cx"]) if "cx" in given else given["hx"])
    if layout == "packed":
        y = y.data
    elif lengths:
        y, _ = rnn.pad_packed_sequence(y, module.batch_first, total_length=cases.STEPS)
    outputs = {"y": y, "hy": state[0], "cy": state[1]} if "cx" in given else {"y": y, "hy": state}
    torch.autograd.backward(list(outputs.values()), [given[f"d{k}"] for k in outputs])

    expected = outputs | {f"d{k}": v.grad for k, v in leaves.items()}
    return cases.make_case(
        "pytorch",
        config,
        weights,
        {k: v.detach().numpy() for k, v in given.items()},
        layout=layout,
        lengths=lengths or [],
        is_double=True,
        expected={k: v.detach().numpy() for k, v in expected.items()},
        weight_grads=[parameter.grad.numpy() for parameter in module.parameters()],
    )


def generate(sizes: Sizes) -> Iterator[Case]:
    models: list[Case] = [cases.make_config(sizes, cell) for cell in cases.CELLS]
    models.append(cases.make_config(sizes, "lstm", projection_size=sizes.projection))
    for model in models:
        both = model | {"direction": "bidirectional"}
        yield record(sizes, both | {"num_layers": 2}, "time_major", cases.LENGTHS)
        yield record(sizes, model | {"bias": "none"}, "packed", [5, 3, 3, 1])
        if sizes is cases.LARGE or model["cell"] == "gru":
            yield record(sizes, model | {"num_layers": 3}, "batch_major")
        if sizes is cases.LARGE:
            yield record(sizes, model, "time_major")
            yield record(sizes, both, "batch_major", [3, 2, 4, 2])
            yield record(sizes, both | {"num_layers": 2}, "packed", [5, 4, 2, 2])


if __name__ == "__main__":
    cases.main("pytorch", torch.__version__, generate)
