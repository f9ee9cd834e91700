"""The manual's Python runs."""

import re
from pathlib import Path

import onnx
import pytest
import torch
from onnx_graphs import model_of, random_node

ROOT = Path(__file__).parents[3]
BLOCKS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for number, block in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8")))
]


@pytest.mark.parametrize("block", BLOCKS)
def test_block(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    node, values = random_node("GRU")
    onnx.save(model_of([node], values)[0], "model.onnx")
    exec(block, {"__name__": "manual", "model": torch.nn.LSTM(4, 6)})  # noqa: S102
