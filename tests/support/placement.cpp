#include "support/placement.hpp"

#include <algorithm>
#include <utility>

#include "support/dice.hpp"

namespace rnnkit::test {
namespace {

constexpr Index kWidestGap = 5;

Placement place_params(const Case& problem, bool apart) {
  Placement placement;
  for (const Tensor& tensor : problem.tensors()) {
    placement.runs.push_back(
        {tensor.block.offset, apart ? placement.size : tensor.block.offset, tensor.size()});
    placement.size += tensor.size() + (apart ? kWidestGap : 0);
  }
  return placement;
}

struct Axis {
  Index count;
  Index* stride;
};

/// Gives each axis, the innermost first, a stride that steps over all those before it.
void nest(std::array<Axis, 3> axes, Index width, unsigned seed, Placement& placement) {
  Dice dice(seed);
  placement.strided = seed != 0;
  for (std::size_t last = axes.size() - 1; placement.strided && last > 0; --last) {
    std::swap(axes[last],
              axes[static_cast<std::size_t>(dice.between(0, static_cast<Index>(last)))]);
  }
  placement.size = width;
  for (const Axis& axis : axes) {
    const Index stride = placement.size + (placement.strided ? dice.between(0, kWidestGap) : 0);
    const bool backwards = placement.strided && dice.one_in(3);
    *axis.stride = backwards ? -stride : stride;
    if (backwards) placement.origin += stride * (axis.count - 1);
    placement.size = stride * axis.count;
  }
  if (placement.size == 0) placement.origin = 0;
}

/// Lays one copy after another.
Placement repeated(const Placement& once, Index copies, Index canonical_size) {
  Placement all;
  for (Index copy = 0; copy < copies; ++copy, all.size += once.size) {
    for (const Run& run : once.runs)
      all.runs.push_back({copy * canonical_size + run.canonical, all.size + run.stored, run.count,
                          run.is_padding});
  }
  return all;
}

}  // namespace

Placement place(const Case& problem, Input like, unsigned seed) {
  if (like == kParams) return place_params(problem, seed != 0);
  const bool has_steps = problem.has_steps(like);
  const Index slabs = has_steps ? problem.batch.seq_length : problem.slabs(like);
  const Layout layout = has_steps ? problem.batch.layout : Layout::kTimeMajor;
  const bool packed = layout == Layout::kPacked;
  const Index sequences = problem.batch.batch_size;
  const Index directions = like == kDy ? problem.width(kDy) / problem.width(kHx) : 1;
  const Index width = problem.width(like) / directions;

  Placement placement;
  Axis inner{packed ? problem.live_rows() : sequences, &placement.batch_stride};
  Axis outer{packed ? 1 : slabs, &placement.slab_stride};
  if (layout == Layout::kBatchMajor) std::swap(inner, outer);
  nest({Axis{directions, &placement.direction_stride}, inner, outer}, width,
       is_side(like) ? 0 : seed, placement);

  Index packed_rows = 0;
  for (Index slab = 0; slab < slabs; ++slab) {
    for (Index n = 0; n < sequences; ++n) {
      const bool is_padding = has_steps && !problem.is_live(slab, n);
      if (packed && is_padding) continue;
      const Index row = packed ? packed_rows++ * placement.batch_stride
                               : slab * placement.slab_stride + n * placement.batch_stride;
      for (Index direction = 0; direction < directions; ++direction) {
        placement.runs.push_back({((slab * sequences + n) * directions + direction) * width,
                                  placement.origin + row + direction * placement.direction_stride,
                                  width, is_padding});
      }
    }
  }
  // Zero stands for P, and is all that x takes.
  if (like != kDy || placement.direction_stride == width) placement.direction_stride = 0;
  if (!is_side(like) || !has_steps) return placement;
  return repeated(placement, problem.slabs(kHx), slabs * sequences * width);
}

std::vector<std::uint8_t> stored_flags(const Case& problem, const std::vector<std::uint8_t>& flags,
                                       bool set_padding) {
  if (flags.empty()) return {};
  const std::vector<Run> rows = place(problem, kX, 0).runs;
  std::vector<std::uint8_t> stored(rows.size());
  for (const Run& row : rows) {
    stored[static_cast<std::size_t>(row.stored / row.count)] =
        set_padding && row.is_padding ? 1
                                      : flags[static_cast<std::size_t>(row.canonical / row.count)];
  }
  return stored;
}

}  // namespace rnnkit::test
