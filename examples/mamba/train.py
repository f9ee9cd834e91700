"""Trains a small Mamba on rnnkit's own headers and docs, without rnnkit and then with it."""

import time
from pathlib import Path

import torch
import transformers

import rnnkit.transformers

ROOT = Path(__file__).parents[2]
STEPS, SEQUENCES, LENGTH = 100, 8, 64


def train(lines: torch.Tensor, uses_rnnkit: bool) -> str:
    torch.manual_seed(0)
    config = transformers.MambaConfig(
        vocab_size=256, hidden_size=64, num_hidden_layers=2, use_cache=False
    )
    model = transformers.MambaForCausalLM(config)
    if uses_rnnkit:
        rnnkit.transformers.register(model)
    optimizer = torch.optim.AdamW(model.parameters(), 5e-3)
    shuffled = lines[torch.randperm(len(lines))]
    held_out, batches = shuffled[:256], shuffled[256:].split(SEQUENCES)[:STEPS]

    start = time.perf_counter()
    for batch in batches:
        optimizer.zero_grad()
        model(batch, labels=batch).loss.backward()
        optimizer.step()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        return f"{seconds:.1f} s, held-out loss {model(held_out, labels=held_out).loss:.3f}"


def main() -> None:
    files = [*ROOT.glob("docs/*.md"), *ROOT.glob("include/**/*.hpp")]
    text = torch.tensor(list(b"".join(file.read_bytes() for file in sorted(files))))
    lines = text[: len(text) // LENGTH * LENGTH].view(-1, LENGTH)
    print("transformers:", train(lines, uses_rnnkit=False))
    print("rnnkit:", train(lines, uses_rnnkit=True))


if __name__ == "__main__":
    main()
