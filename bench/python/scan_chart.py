"""Draws the speed-ups of scan_speed.py as an SVG chart: a bar for each contest and peer."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure


@rc_context({"svg.fonttype": "none", "svg.hashsalt": "scans", "font.size": 9})
def draw_chart(speed_ups: dict[str, dict[str, float]], path: Path) -> None:
    bars = [(name, *bar) for name in sorted(speed_ups) for bar in speed_ups[name].items()]
    figure = Figure((8.4, 0.9 + 0.19 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for peer in dict.fromkeys(who for _, who, _ in bars):
        own = {row: ratio for row, (_, who, ratio) in enumerate(bars) if who == peer}
        drawn = axes.barh(list(own), [ratio - 1 for ratio in own.values()], left=1, label=peer)
        axes.bar_label(drawn, [f"{ratio:.1f}" for ratio in own.values()], padding=2, fontsize=8)
    names = [name for name, _, _ in bars]
    axes.set_yticks([names.index(name) for name in sorted(speed_ups)], sorted(speed_ups))
    axes.set(xscale="log", xlabel="Speed-up over each peer", ylim=(len(bars) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, metadata={"Date": None})
