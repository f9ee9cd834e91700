"""Times a whole training step of a small tagger, on torch.nn and on rnnkit_torch in turns.

A step is an embedding, the recurrent layers, a linear layer, the loss, backward and Adam.
"""

import argparse
import time
from collections.abc import Callable
from statistics import geometric_mean, median
from typing import Any

import rnnkit_torch
import torch
from torch import nn

CELLS = ("LSTM", "GRU", "RNN")
SHAPES = ((50, 8, 64, 1), (100, 32, 256, 2), (35, 64, 512, 1))  # Steps, batch, hidden, layers.
CLASSES = 64
WARM_UP_STEPS = 3


def training_step(module: Any, steps: int, batch: int, hidden: int, layers: int) -> Callable:
    """The same seed gives both contenders the same weights and data."""
    torch.manual_seed(0)
    embedding, head = nn.Embedding(CLASSES, hidden), nn.Linear(hidden, CLASSES)
    rnn = module(hidden, hidden, layers)
    optimizer = torch.optim.Adam(nn.ModuleList([embedding, rnn, head]).parameters())
    tokens, targets = torch.randint(CLASSES, (2, steps, batch))

    def step() -> float:
        optimizer.zero_grad()
        logits = head(rnn(embedding(tokens))[0])
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def milliseconds(step: Callable) -> float:
    start = time.perf_counter()
    step()
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=15, help="timed steps of each (default: 15)")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    torch.set_num_threads(arguments.threads)

    print(f"PyTorch {torch.__version__}, threads: {arguments.threads}, median ms a step")
    print("cell     T    N    H    L  torch.nn    rnnkit  speed-up")
    speed_ups = []
    for cell in CELLS:
        for shape in SHAPES:
            theirs, ours = (training_step(getattr(m, cell), *shape) for m in (nn, rnnkit_torch))
            for _ in range(WARM_UP_STEPS):
                torch.testing.assert_close(ours(), theirs(), rtol=1e-4, atol=0)
            rounds = [(milliseconds(theirs), milliseconds(ours)) for _ in range(arguments.rounds)]
            speed_ups.append(median(their_time / our_time for their_time, our_time in rounds))
            sizes = "".join(f"{size:5}" for size in shape)
            times = "".join(f"{median(column):10.2f}" for column in zip(*rounds))
            print(f"{cell:5}{sizes}{times}{speed_ups[-1]:10.2f}", flush=True)
    print(f"Geometric mean of the speed-ups: {geometric_mean(speed_ups):.2f}")


if __name__ == "__main__":
    main()
