"""Turns the measurements into Markdown tables."""

from statistics import geometric_mean, median

from contenders import Contender
from measurement import PASSES, Matchup, Measurement, by_threads, ratio_of_medians, threads_label

Row = dict[str, str]
LEGEND = """\
Speed-up is the fastest peer's time over rnnkit's. Peak is the share of the floating-point FMA peak,
measured in the same rounds. Times are medians over the rounds, and ratios are of those. In
brackets after a time is the error of y and, in training, of the worst gradient: the norm of the
difference from rnnkit's result in double, over that result's norm."""


def format_time(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def markdown_table(rows: list[Row]) -> str:
    """A row may lack some of the columns."""
    titles = list(dict.fromkeys(title for row in rows for title in row))
    lines = [titles, ["---"] + ["--:"] * (len(titles) - 1)]
    lines += [[row.get(title, "") for title in titles] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def summary_row(matchup: Matchup, measurements: list[Measurement]) -> Row:
    """For measurements at one thread count."""
    row = {
        "Contender": matchup.ours.name,
        "Against the fastest": matchup.peer_class,
        "Threads": str(measurements[0].threads),
    }
    for training, title in PASSES.items():
        if group := [m for m in measurements if m.shape.training == training]:
            worst = min(group, key=matchup.speedup)
            row[f"{title}, geometric mean"] = f"{geometric_mean(map(matchup.speedup, group)):.2f}x"
            row[f"{title}, worst shape"] = f"{matchup.speedup(worst):.2f}x ({worst.shape.name})"
    return row


def speedup_row(matchup: Matchup, m: Measurement, baseline: Measurement) -> Row:
    ours, peer = matchup.ours, matchup.fastest_peer(m)
    row = {
        "Shape": m.shape.name,
        "Pass": "train" if m.shape.training else "infer",
        "Time": format_time(median(m.times[ours])),
        "Fastest peer": peer.name,
        "Speed-up": f"{matchup.speedup(m):.2f}x",
        "Peak: rnnkit": f"{m.share_of_peak(ours):.0%}",
        "Peak: peer": f"{m.share_of_peak(peer):.0%}",
    }
    if baseline is not m:
        scaling = ratio_of_medians(baseline.times[ours], m.times[ours])
        row[f"rnnkit against {threads_label(baseline.threads)}"] = f"{scaling:.2f}x"
    return row


def time_row(m: Measurement) -> Row:
    def cell(contender: Contender) -> str:
        errors = ", ".join(f"{error:.1e}" for error in m.errors[contender])
        return f"{format_time(median(m.times[contender]))} ({errors})"

    return {"Shape": m.shape.name} | {contender.name: cell(contender) for contender in m.times}


def markdown(measurements: list[Measurement], matchups: list[Matchup], introduction: str) -> str:
    summary, sections = [], []
    for matchup in matchups:
        groups = by_threads([m for m in measurements if matchup.speedups(m)])
        for group in groups:
            summary.append(summary_row(matchup, group))
            title = f"{matchup.ours.name} against the fastest {matchup.peer_class}"
            rows = [speedup_row(matchup, *pair) for pair in zip(group, groups[0], strict=True)]
            sections += [f"### {title}, {threads_label(group[0].threads)}", markdown_table(rows)]
    for group in by_threads(measurements):
        for training, title in PASSES.items():
            if rows := [time_row(m) for m in group if m.shape.training == training]:
                heading = f"### {title}: times and errors, {threads_label(group[0].threads)}"
                sections += [heading, markdown_table(rows)]
    return "\n\n".join([introduction, LEGEND, markdown_table(summary), *sections]) + "\n"
