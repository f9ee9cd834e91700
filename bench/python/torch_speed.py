"""Times rnnkit's PyTorch modules and PyTorch's own in turns, after checking that they agree.

modules   a call of LSTM, GRU and RNN, in inference and with backward
packed    forward and backward of a small PackedSequence, against the same batch padded
training  a whole training step of a tagger: embedding, recurrent layers, linear, loss and Adam
cells     forward and backward of each cell of torchrecurrent, in Recurrent and in a Python loop
matrices  likewise for cells whose values are small matrices, and in inference too
single    a call of LSTMCell and GRUCell, in inference and with backward
keras     Keras's fit, with and without rnnkit.keras.register
"""

import argparse
import copy
import importlib
import inspect
import itertools
import os
from collections.abc import Callable, Iterator
from statistics import geometric_mean, median
from typing import Any

import matrix_cells
import torch
from timing import median_ratio, take_turns
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils._pytree import tree_leaves

import rnnkit.torch

Step = Callable[[], Tensor]
Contest = tuple[str, list[Step]]  # Its name, and its contenders with PyTorch's first.

CELLS = ("LSTM", "GRU", "RNN")
CALL_SHAPES = [(1, 1, 16), (1, 1, 128), (1, 1, 512), (1, 1, 1024), (1, 8, 128), (1, 32, 512)]
CALL_SHAPES += [(4, 1, 512), (100, 1, 128), (50, 16, 64), (50, 32, 256)]  # T, N and H.
TRAINING_SHAPES = ((50, 8, 64, 1), (100, 32, 256, 2), (35, 64, 512, 1))  # T, N, H and L.
CELL_SHAPE = (64, 16, 64)
KERAS_SHAPE = (100, 32, 128)
PACKED_SHAPE = (10, 16, 64)
CLASSES = 64


def call_step(module: nn.Module, x: Any, state: Any, is_training: bool) -> Step:
    module.train(is_training)

    def step() -> Tensor:
        with torch.set_grad_enabled(is_training):
            output = module(x, state)[0]
        y: Tensor = output if isinstance(output, Tensor) else output.data
        if is_training:
            module.zero_grad()
            y.sum().backward()
        return y

    return step


def module_contests(options: dict[str, Any], is_training: bool) -> Iterator[Contest]:
    for cell, (steps, sequences, hidden) in itertools.product(CELLS, CALL_SHAPES):
        theirs = getattr(nn, cell)(hidden, hidden)
        ours = getattr(rnnkit.torch, cell)(hidden, hidden, **options)
        ours.load_state_dict(theirs.state_dict())
        x, h = torch.randn(steps, sequences, hidden), torch.randn(1, sequences, hidden)
        state = (h, h) if cell == "LSTM" else h
        yield (
            f"{cell} T={steps} N={sequences} H={hidden}",
            [call_step(module, x, state, is_training) for module in (theirs, ours)],
        )


def report_packed(options: dict[str, Any], rounds: int) -> None:
    """Every sequence is full, so packing saves no work. The target is at most 1.15."""
    steps, sequences, hidden = PACKED_SHAPE
    x, lengths = torch.randn(PACKED_SHAPE), torch.full((sequences,), steps)
    batches = [x, *(pack_padded_sequence(x, lengths, enforce_sorted=s) for s in (True, False))]
    print(f"\n{'Time over padded':18}{'Sorted':>10}{'Unsorted':>10}")
    for cell in CELLS:
        module = getattr(rnnkit.torch, cell)(hidden, hidden, **options)
        contenders = [call_step(module, batch, None, True) for batch in batches]
        padded, *packed = take_turns(contenders, rounds)
        print(f"{cell:18}" + "".join(f"{median_ratio(times, padded):10.2f}" for times in packed))


def training_step(kind: Any, shape: tuple[int, ...], options: dict[str, Any]) -> Step:
    """The same seed gives both contenders the same weights and data."""
    steps, sequences, hidden, layers = shape
    torch.manual_seed(0)
    embedding, head = nn.Embedding(CLASSES, hidden), nn.Linear(hidden, CLASSES)
    rnn = kind(hidden, hidden, layers, **options)
    optimizer = torch.optim.Adam(nn.ModuleList([embedding, rnn, head]).parameters())
    tokens, targets = torch.randint(CLASSES, (2, steps, sequences))

    def step() -> Tensor:
        optimizer.zero_grad()
        logits = head(rnn(embedding(tokens))[0])
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
        loss.backward()
        optimizer.step()
        return loss

    return step


def training_contests(options: dict[str, Any]) -> Iterator[Contest]:
    for cell, shape in itertools.product(CELLS, TRAINING_SHAPES):
        theirs = training_step(getattr(nn, cell), shape, {})
        ours = training_step(getattr(rnnkit.torch, cell), shape, options)
        yield "{} T={} N={} H={} L={}".format(cell, *shape), [theirs, ours]


class Loop(nn.Module):
    def __init__(self, cell: Any, has_output: bool) -> None:
        super().__init__()
        self.cell, self.has_output = cell, has_output

    def forward(self, x: Tensor, state: Any) -> tuple[Tensor, Any]:
        outputs = []
        for row in x:
            result = self.cell(row, state)
            state = result[1] if self.has_output else result
            outputs.append(tree_leaves(result)[0])
        return torch.stack(outputs), state


def cell_contests(options: dict[str, Any], compiled: int) -> Iterator[Contest]:
    """With `compiled`, that many of the cells, evenly spaced, have a third contender."""
    members = inspect.getmembers(importlib.import_module("torchrecurrent"))
    kinds = [(name, kind) for name, kind in members if name.endswith("Cell")]
    to_compile = {index * len(kinds) // compiled for index in range(compiled)}
    x = torch.randn(CELL_SHAPE) * 0.3
    for index, (name, kind) in enumerate(kinds):
        loop = Loop(kind(CELL_SHAPE[2], CELL_SHAPE[2]), "Decoupled" in kind.__mro__[1].__name__)
        modules: list[Any] = [loop, rnnkit.torch.Recurrent(copy.deepcopy(loop.cell), **options)]
        if index in to_compile:
            torch.compiler.reset()
            modules.append(torch.compile(copy.deepcopy(loop)))
        yield name, [call_step(module, x, None, True) for module in modules]


def matrix_contests(options: dict[str, Any], is_training: bool) -> Iterator[Contest]:
    for sequences in (1, 16):
        x = torch.randn(CELL_SHAPE[0], sequences, matrix_cells.INPUTS)
        for name, cell, shape in matrix_cells.examples():
            has_output = not isinstance(cell, matrix_cells.Stack)
            modules = Loop(cell, has_output), rnnkit.torch.Recurrent(cell, **options)
            state = torch.zeros(sequences, *shape)
            yield f"{name} N={sequences}", [call_step(m, x, state, is_training) for m in modules]


def single_contests(options: dict[str, Any], is_training: bool) -> Iterator[Contest]:
    for cell, sequences, hidden in itertools.product(CELLS[:2], (1, 8, 64), (16, 64, 256, 1024)):
        theirs = getattr(nn, f"{cell}Cell")(hidden, hidden)
        ours = rnnkit.torch.convert(copy.deepcopy(theirs), **options)
        x = torch.randn(sequences, hidden)
        state = (x, x) if cell == "LSTM" else x
        yield (
            f"{cell}Cell N={sequences} H={hidden}",
            [call_step(module, x, state, is_training) for module in (theirs, ours)],
        )


def keras_contests(options: dict[str, Any]) -> Iterator[Contest]:
    os.environ["KERAS_BACKEND"] = "torch"
    keras, ours = (importlib.import_module(name) for name in ("keras", "rnnkit.keras"))
    steps, sequences, hidden = KERAS_SHAPE
    words = torch.randint(1, CLASSES, (8 * sequences, steps))
    padded = words * (torch.arange(steps) >= torch.randint(steps // 2, (len(words), 1)))

    def fit(cell: str, is_masked: bool, switch: Callable[[], None]) -> Step:
        keras.utils.set_random_seed(0)
        layer = getattr(keras.layers, cell)(hidden)
        embedding = keras.layers.Embedding(CLASSES, hidden, mask_zero=is_masked)
        layer = keras.layers.Bidirectional(layer) if is_masked else layer
        model = keras.Sequential([embedding, layer, keras.layers.Dense(CLASSES, "softmax")])
        model.compile("adam", "sparse_categorical_crossentropy")
        data = (padded if is_masked else words).numpy(), words[:, -1].numpy()

        def step() -> Tensor:
            switch()
            return torch.tensor(
                model.fit(*data, sequences, shuffle=False, verbose=0).history["loss"]
            )

        return step

    switches = ours.unregister, lambda: ours.register(**options)
    for is_masked, cell in itertools.product((False, True), CELLS[:2]):
        name = cell + ", masked, bidirectional" * is_masked
        yield name, [fit(cell, is_masked, switch) for switch in switches]


def report(title: str, contests: Iterator[Contest], rounds: int) -> None:
    print(f"\n{title:32}{'PyTorch, µs':>12}{'Speed-up':>10}")
    all_speed_ups = []
    for name, steps in contests:
        for _ in range(2):  # Also the warm-up. A chaotic cell agrees only on the first steps.
            expected, *results = (torch.atleast_1d(step().detach())[:8] for step in steps)
            for result in results:
                if not (result - expected).norm() <= 2e-2 * expected.norm():
                    raise SystemExit(f"{name}: the contenders disagree")
        theirs, *others = take_turns(steps, rounds)
        ratios = [median_ratio(theirs, times) for times in others]
        all_speed_ups.append(ratios)
        columns = "".join(f"{ratio:10.2f}" for ratio in ratios)
        print(f"{name:32}{median(theirs) * 1e6:12.0f}{columns}", flush=True)
    ours = [ratios[0] for ratios in all_speed_ups]
    print(f"Geometric mean {geometric_mean(ours):.2f}, worst {min(ours):.2f}")
    if both := [ratios for ratios in all_speed_ups if len(ratios) > 1]:
        means = [geometric_mean(column) for column in zip(*both)]
        print(f"On the compiled cells: rnnkit {means[0]:.2f}, torch.compile {means[1]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        "./run compare torch",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    passes = {"modules": module_contests, "matrices": matrix_contests, "single": single_contests}
    parser.add_argument("what", choices=[*passes, "packed", "training", "cells", "keras"])
    parser.add_argument("--precision", help="of rnnkit's modules (default: full)")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=15, help="turns of each (default: 15)")
    parser.add_argument(
        "--compiled",
        type=int,
        default=0,
        help="how many cells also to time under torch.compile, which takes minutes for each",
    )
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    options = {"precision": arguments.precision} if arguments.precision else {}

    print(f"PyTorch {torch.__version__}, threads: {arguments.threads}")
    if contests := passes.get(arguments.what):
        report("Inference", contests(options, False), arguments.rounds)
        report("Forward and backward", contests(options, True), arguments.rounds)
    elif arguments.what == "keras":
        report("An epoch of eight batches", keras_contests(options), arguments.rounds)
    elif arguments.what == "packed":
        report_packed(options, arguments.rounds)
    elif arguments.what == "training":
        report("Training step", training_contests(options), arguments.rounds)
    else:
        report("Cell", cell_contests(options, arguments.compiled), arguments.rounds)


if __name__ == "__main__":
    main()
