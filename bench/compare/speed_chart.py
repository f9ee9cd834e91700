"""Draws the speed-ups as an SVG chart: a panel for each thread count and pass."""

from pathlib import Path

from contenders import Contender
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from measurement import PASSES, Matchup, Measurement, by_threads, threads_label

STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "rnnkit",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def draw_panel(axes: Axes, group: list[Measurement], colours: dict[Matchup, str]) -> None:
    present = [matchup for matchup in colours if any(map(matchup.speedups, group))]
    for index, matchup in enumerate(present):
        height = 0.8 / len(present)
        bars = {row: matchup.speedup(m) for row, m in enumerate(group) if matchup.speedups(m)}
        places = [row + (index + 0.5) * height - 0.4 for row in bars]
        drawn = axes.barh(places, list(bars.values()), height, color=colours[matchup])
        axes.bar_label(drawn, fmt="%.2f", padding=2, fontsize=7)
    axes.set_yticks(range(len(group)), [m.shape.name for m in group])
    axes.set_ylim(len(group) - 0.5, -0.5)
    axes.axvline(1, color="0.3", linewidth=0.8, linestyle="--", zorder=0)
    axes.margins(x=0.1)
    axes.tick_params(axis="y", length=0)


def legend_label(ours: Contender, measurements: list[Measurement]) -> str:
    error = max(m.errors[ours][0] for m in measurements if ours in m.errors)
    return f"{ours.name}: error of y up to {error:.1e}".replace("e-0", "e-")


@rc_context(STYLE)
def draw_chart(measurements: list[Measurement], matchups: list[Matchup], path: Path) -> None:
    """Shows each precision against the first class of peers."""
    shown = [matchup for matchup in matchups if matchup.bits == matchups[0].bits]
    colours = {matchup: f"C{index}" for index, matchup in enumerate(shown)}
    groups = by_threads(measurements)
    passes = [m.shape.training for m in groups[0]]
    columns = sorted(set(passes))
    panel_height = 0.8 + 0.13 * (len(shown) + 0.5) * max(map(passes.count, columns))
    figure = Figure((4.2 * len(columns), 0.4 + panel_height * len(groups)), layout="constrained")
    grid = figure.subplots(len(groups), len(columns), squeeze=False)
    for group, panels in zip(groups, grid, strict=True):
        for training, axes in zip(columns, panels, strict=True):
            draw_panel(axes, [m for m in group if m.shape.training == training], colours)
            axes.set_title(f"{PASSES[training]}, {threads_label(group[0].threads)}")
            axes.set_xlabel(f"Speed-up over the fastest {shown[0].peer_class}")
    keys = [
        Patch(color=colour, label=legend_label(matchup.ours, measurements))
        for matchup, colour in colours.items()
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    figure.savefig(path, metadata={"Date": None})
