"""The manual's Python runs, and its links lead somewhere."""

import re
import runpy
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
def test_block(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    node, values = random_node("GRU")
    onnx.save(model_of([node], values)[0], "model.onnx")
    exec(block, {"__name__": "manual", "model": torch.nn.LSTM(4, 6)})  # noqa: S102
    rnnkit.transformers.unregister()


def test_mamba_example(capsys):
    runpy.run_path(str(ROOT / "examples/mamba/train.py"), run_name="__main__")
    rnnkit.transformers.unregister()
    theirs, ours = map(float, re.findall(r"held-out loss (\S+)", capsys.readouterr().out))
    assert theirs < 3 and ours == pytest.approx(theirs, abs=0.01)


def test_links():
    folders = ("docs", "examples", "tests")
    for page in (ROOT / "README.md", *(p for name in folders for p in (ROOT / name).rglob("*.md"))):
        for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page} links to {path}"
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page} links to {path}#{anchor}"
