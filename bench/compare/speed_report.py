"""Turns the rounds of the comparison into a Markdown table and an SVG chart."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median

from matplotlib import rc_context
from matplotlib.figure import Figure
from shape_table import Shape

RNNKIT = "rnnkit"
PASSES = {False: "Inference", True: "Training"}
CHART_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": RNNKIT,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
BAR_COLOURS = ["#1f5fa8", "#8dbbe8", "#d98324", "#f0c48f"]


def median_ratio(numerators: list[float], denominators: list[float]) -> float:
    return median(a / b for a, b in zip(numerators, denominators, strict=True))


@dataclass
class Measurement:
    """One shape at one thread count. Each list holds seconds, one value a round."""

    shape: Shape
    threads: int
    times: dict[str, list[float]] = field(default_factory=dict)
    times_at_peak: list[float] = field(default_factory=list)
    errors: dict[str, float] = field(default_factory=dict)  # Empty unless results are approximate.

    def speedup_over(self, peer: str) -> float:
        return median_ratio(self.times[peer], self.times[RNNKIT])

    @property
    def fastest_peer(self) -> str:
        return min((name for name in self.times if name != RNNKIT), key=self.speedup_over)

    @property
    def speedup(self) -> float:
        return self.speedup_over(self.fastest_peer)

    def share_of_peak(self, name: str) -> float:
        return median_ratio(self.times_at_peak, self.times[name])


def thread_counts(measurements: list[Measurement]) -> list[int]:
    return sorted({m.threads for m in measurements})


def threads_label(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def format_time(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def markdown_table(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] + ["--:"] * (len(rows[0]) - 1)]
    lines += [list(row.values()) for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def summary_row(measurements: list[Measurement]) -> dict[str, str]:
    """For measurements at one thread count."""
    row = {"Threads": str(measurements[0].threads)}
    for training, title in PASSES.items():
        if speedups := [m.speedup for m in measurements if m.shape.training == training]:
            row[f"{title}, geometric mean"] = f"{geometric_mean(speedups):.2f}x"
    worst = min(measurements, key=lambda m: m.speedup)
    return row | {"Worst shape": f"{worst.speedup:.2f}x ({worst.shape.name})"}


def shape_row(m: Measurement, names: list[str], baseline: Measurement) -> dict[str, str]:
    row = {"Shape": m.shape.name, "Pass": "train" if m.shape.training else "infer"}
    row |= {name: format_time(median(m.times[name])) if name in m.times else "" for name in names}
    row |= {
        "Fastest peer": m.fastest_peer,
        "Speed-up": f"{m.speedup:.2f}x",
        "Peak: rnnkit": f"{m.share_of_peak(RNNKIT):.0%}",
        "Peak: peer": f"{m.share_of_peak(m.fastest_peer):.0%}",
    }
    if baseline is not m:
        scaling = median_ratio(baseline.times[RNNKIT], m.times[RNNKIT])
        row[f"rnnkit against {threads_label(baseline.threads)}"] = f"{scaling:.2f}x"
    return row


def error_row(measurements: list[Measurement], names: list[str]) -> dict[str, str]:
    """For one shape: the worst of its thread counts."""
    row = {"Shape": measurements[0].shape.name}
    for name in names:
        errors = [m.errors[name] for m in measurements if name in m.errors]
        row[name] = f"{max(errors):.2g}" if errors else ""
    return row


def markdown(measurements: list[Measurement], introduction: str) -> str:
    names = list(dict.fromkeys(name for m in measurements for name in m.times))
    groups = [[m for m in measurements if m.threads == t] for t in thread_counts(measurements)]
    parts = [
        introduction,
        "Speed-up is the fastest peer's time over rnnkit's. Peak is the share of the FMA peak,\n"
        "measured in the same rounds. Times are medians; ratios are medians of each round's ratio.",
        markdown_table([summary_row(group) for group in groups]),
    ]
    for group in groups:
        rows = [shape_row(m, names, first) for m, first in zip(group, groups[0], strict=True)]
        parts += [f"### {threads_label(group[0].threads)}", markdown_table(rows)]
    if measurements[0].errors:
        rows = [error_row(list(same_shape), names) for same_shape in zip(*groups, strict=True)]
        parts += ["### Largest error in y, against rnnkit in float", markdown_table(rows)]
    return "\n\n".join(parts) + "\n"


@rc_context(CHART_STYLE)
def draw_chart(measurements: list[Measurement], path: Path) -> None:
    counts = thread_counts(measurements)
    panels = {
        title: group
        for training, title in PASSES.items()
        if (group := [m for m in measurements if m.shape.training == training])
    }
    bars = max(len(group) for group in panels.values())
    figure = Figure(figsize=(4.2 * len(panels), 1.3 + 0.14 * bars), layout="constrained")
    height = 0.8 / len(counts)
    for column, (title, group) in enumerate(panels.items()):
        axes = figure.add_subplot(1, len(panels), column + 1)
        for index, threads in enumerate(counts):
            speedups = [m.speedup for m in group if m.threads == threads]
            places = [row + (index + 0.5) * height - 0.4 for row in range(len(speedups))]
            colour = BAR_COLOURS[index % len(BAR_COLOURS)]
            drawn = axes.barh(places, speedups, height, color=colour, label=threads_label(threads))
            axes.bar_label(drawn, fmt="%.2f", padding=2, fontsize=7)
        names = [m.shape.name for m in group if m.threads == counts[0]]
        axes.set_yticks(range(len(names)), names)
        axes.set(
            title=title, xlabel="Speed-up over the fastest peer", ylim=(len(names) - 0.5, -0.5)
        )
        axes.axvline(1, color="0.3", linewidth=0.8, linestyle="--", zorder=0)
        axes.margins(x=0.1)
        axes.tick_params(axis="y", length=0)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(counts))
    figure.savefig(path, metadata={"Date": None})
