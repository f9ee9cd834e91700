"""Draws the sweeps of rnnkit_bench, and lists the sizes that lose more than their padding."""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

NAME = re.compile(r"sweep/(\w+)/([^/]+)/threads:(\d+)/size:(\d+)")
NOISE = 0.1  # A smaller loss is not listed.


@dataclass(frozen=True)
class Point:
    size: int
    gigaflops: float
    loss: float  # The time beyond what its padding explains, beside the size before it.


Sweeps = dict[str, dict[tuple[str, int], list[Point]]]  # [axis][series, threads]


def read_sweeps(path: Path) -> Sweeps:
    sweeps: Sweeps = {}
    for run in json.loads(path.read_text())["benchmarks"]:
        if run["run_type"] == "iteration" and (match := NAME.match(run["name"])):
            axis, series, threads, size = match.groups()
            point = Point(int(size), run["GFLOP/s"], run["ratio"] / run["allowed"] - 1)
            sweeps.setdefault(axis, {}).setdefault((series, int(threads)), []).append(point)
    return sweeps


@rc_context({"svg.fonttype": "none", "svg.hashsalt": "sweeps", "font.size": 9})
def draw(sweeps: Sweeps, path: Path) -> None:
    counts = sorted({threads for lines in sweeps.values() for _, threads in lines})
    figure = Figure(figsize=(3.2 * len(sweeps), 2.6 * len(counts)), layout="constrained")
    grid = figure.subplots(len(counts), len(sweeps), sharey="row", squeeze=False)
    for column, (axis, lines) in enumerate(sweeps.items()):
        for (series, threads), points in lines.items():
            axes = grid[counts.index(threads), column]
            label = series.replace(",", ", ")
            axes.plot([p.size for p in points], [p.gigaflops for p in points], ".-", label=label)
            axes.set(xscale="log", xlabel=axis)
            axes.legend(fontsize=7, frameon=False)
    for row, threads in zip(grid, counts, strict=True):
        row[0].set(ylabel=f"GFLOP/s, threads: {threads}", ylim=(0, None))
    for axes in grid.flat:
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.9")
    figure.savefig(path, metadata={"Date": None})


def list_cliffs(sweeps: Sweeps) -> str:
    rows = [
        f"| {axis}={point.size} | {series} | {threads} | {point.loss:.0%} |\n"
        for axis, lines in sweeps.items()
        for (series, threads), points in lines.items()
        for point in points
        if point.loss > NOISE
    ]
    claim = f"over {NOISE:.0%} longer than the size before and the padding explain"
    if not rows:
        return f"No size takes {claim}.\n"
    header = "| Size | Series | Threads | Extra time |\n|---|---|--:|--:|\n"
    return f"These sizes take {claim}:\n\n{header}{''.join(rows)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="JSON; the .svg and .md are written beside it")
    path = parser.parse_args().results
    sweeps = read_sweeps(path)
    if not sweeps:
        sys.exit(f"plot_sweeps: {path} holds no sweep")
    draw(sweeps, path.with_suffix(".svg"))
    cliffs = list_cliffs(sweeps)
    path.with_suffix(".md").write_text(cliffs)
    print(cliffs)
    print(f"Wrote {path.with_suffix('.md')} and {path.with_suffix('.svg')}", file=sys.stderr)


if __name__ == "__main__":
    main()
