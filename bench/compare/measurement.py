"""What the rounds of the comparison give, and the speed-ups that follow."""

from dataclasses import dataclass, field
from statistics import median

from contenders import Contender
from shape_table import Shape

PASSES = {False: "Inference", True: "Training"}
# Peers, by the bits of the narrowest format among them.
PEER_CLASSES = {32: "float peer", 16: "16- or 32-bit peer", 8: "int8 peer"}


def ratio_of_medians(numerators: list[float], denominators: list[float]) -> float:
    """So every ratio in a table is that of the times which it prints."""
    return median(numerators) / median(denominators)


@dataclass
class Measurement:
    """One shape at one thread count. Times are in seconds, one value a round."""

    shape: Shape
    threads: int
    times: dict[Contender, list[float]] = field(default_factory=dict)
    times_at_peak: list[float] = field(default_factory=list)
    errors: dict[Contender, list[float]] = field(default_factory=dict)  # y, then worst gradient.

    def share_of_peak(self, contender: Contender) -> float:
        return ratio_of_medians(self.times_at_peak, self.times[contender])


def by_threads(measurements: list[Measurement]) -> list[list[Measurement]]:
    counts = sorted({m.threads for m in measurements})
    return [[m for m in measurements if m.threads == threads] for threads in counts]


def threads_label(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


@dataclass(frozen=True)
class Matchup:
    """One of rnnkit's precisions against the fastest peer whose format has at least `bits`."""

    ours: Contender
    bits: int

    @property
    def peer_class(self) -> str:
        return PEER_CLASSES[self.bits]

    def speedups(self, m: Measurement) -> dict[Contender, float]:
        """Over each of those peers. Empty if either side did not run the shape."""
        if self.ours not in m.times:
            return {}
        peers = [c for c in m.times if not c.ours and c.bits >= self.bits]
        return {peer: ratio_of_medians(m.times[peer], m.times[self.ours]) for peer in peers}

    def speedup(self, m: Measurement) -> float:
        return min(self.speedups(m).values())

    def fastest_peer(self, m: Measurement) -> Contender:
        speedups = self.speedups(m)
        return min(speedups, key=speedups.__getitem__)


def matchups(contenders: list[Contender]) -> list[Matchup]:
    """Each precision meets each class of peers that is no narrower than itself, widest first."""
    widths = sorted({c.bits for c in contenders if not c.ours}, reverse=True)
    return [Matchup(c, bits) for bits in widths for c in contenders if c.ours and c.bits <= bits]
