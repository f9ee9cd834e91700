"""The manual's Python runs."""

import re
from pathlib import Path

import onnx
import pytest
import torch
from onnx_graphs import model_of, random_node

import rnnkit

ROOT = Path(__file__).parents[3]
BLOCKS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for number, block in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8")))
]


@pytest.mark.parametrize("block", BLOCKS)
def test_block(block, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("README.md", "docs", "include"):
        (tmp_path / name).symlink_to(ROOT / name)
    node, values = random_node("GRU")
    onnx.save(model_of([node], values)[0], "model.onnx")
    exec(block, {"__name__": "manual", "model": torch.nn.LSTM(4, 6)})  # noqa: S102
    rnnkit.transformers.unregister()
    if "held-out loss" in block:
        theirs, ours = map(float, re.findall(r"held-out loss (\S+)", capsys.readouterr().out))
        assert theirs < 3 and ours == pytest.approx(theirs, abs=0.01)
