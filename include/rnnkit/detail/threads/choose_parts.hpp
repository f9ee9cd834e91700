// Into how many parts a call's work is cut: by direction, then by sequences, then by units.
// No choice made here changes a result.
#pragma once

#include <algorithm>

#include "rnnkit/detail/kernels/panels.hpp"
#include "rnnkit/detail/model/model.hpp"
#include "rnnkit/detail/rows/schedule.hpp"
#include "rnnkit/detail/threads/team.hpp"
#include "rnnkit/runtime.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// There is a slice for each combination of a direction, a part of the rows and one of the units.
struct Parts {
  Index directions = 1;  ///< That run at once. Otherwise each in turn has the caches to itself.
  Index rows = 1;
  Index units = 1;
  Index tasks = 1;
  Index slices_each = 1;
};

template <class T>
class PartsChooser {
 public:
  /// The runtime has an executor.
  PartsChooser(const Model& model, const Schedule& schedule, const Runtime& runtime)
      : model_(model),
        runtime_(runtime),
        steps_(schedule.steps()),
        sequences_(schedule.slots()),
        recurrent_weights_(weights_for(model.output_size)),
        weights_(recurrent_weights_ + weights_for(model.max_input_size())) {}

  Parts choose() const {
    Parts parts;
    Index threads = useful_threads();
    if (threads == 1) return parts;
    if (runs_both_directions(threads)) parts.directions = 2;
    threads /= parts.directions;

    // Sharing out rows needs no waiting between steps, but every task reads all the weights. So
    // rows go first as far as they are cheap, units take up the rest, and rows what is still left.
    const Index cheap = cheap_row_parts(threads);
    const Index blocks = ceil_div(model_.hidden_size, kPanelWidth<T>);
    parts.units = grains(work(weights_, sequences_ / cheap) * kStepsPerGrain,
                         std::min(threads / cheap, blocks));
    parts.rows = std::clamp<Index>(sequences_, 1, threads / parts.units);
    parts.tasks = parts.directions * parts.rows * parts.units;
    if (parts.tasks == 1) return parts;

    const Index spare = recurrent_weights_ / (parts.units * kGrainsToSpare);
    const Index pieces =
        model_.precision == Precision::kInt8 ? model_.hidden_size / kInt8UnitsAtOnce : blocks;
    const Index most = std::clamp<Index>(pieces / parts.units, 1,
                                         std::min(kMaxSlicesEach, kMaxSlices / parts.tasks));
    parts.slices_each = grains(work(spare, sequences_ / parts.rows), most);
    parts.units *= parts.slices_each;
    return parts;
  }

 private:
  /// Multiply-adds that take about as long as starting and joining spinning threads.
  static constexpr Index kDefaultGrain = Index{1} << 18;
  /// Waiting for the other slices of a step costs this much less than that.
  static constexpr double kStepsPerGrain = 8;
  /// Cores differ in speed, by design or through their neighbours. So a task's part of a step is
  /// cut into up to this many slices, for another to take some,
  static constexpr Index kMaxSlicesEach = 4;
  /// if each still has this many grains of work.
  static constexpr Index kGrainsToSpare = 4;
  /// With fewer rows than this, a product is bound by reading the weights and takes no less time.
  static constexpr Index kRowsAtFullSpeed = 4;
  /// With this many, it does not matter which cache the weights come from.
  static constexpr Index kRowsThatHideL3 = 24;
  /// Recurrent weights up to this size stay in any recent core's L2 from step to step.
  static constexpr Index kResidentBytes = Index{384} << 10;
  /// Of this many threads or more, one can be left idle for the sake of an even number.
  static constexpr Index kThreadsToSpareOne = 5;

  /// Narrow weights count for less: a step is bound by reading them, or multiplies them faster.
  Index weights_for(Index depth) const {
    return model_.gate_width * panel_lines(model_.precision, depth);
  }

  /// The multiply-adds that a product is as slow as. In double, which cannot overflow.
  static double work(Index weights, Index rows) {
    return static_cast<double>(weights) * static_cast<double>(std::max(rows, kRowsAtFullSpeed));
  }

  /// How many tasks, from 1 to `most`, that work is worth.
  Index grains(double multiply_adds, Index most) const {
    const double count =
        multiply_adds / static_cast<double>(runtime_.grain ? runtime_.grain : kDefaultGrain);
    return count >= static_cast<double>(most) ? most
                                              : std::max<Index>(static_cast<Index>(count), 1);
  }

  Index useful_threads() const {
    Index threads = grains(
        work(weights_, sequences_) * static_cast<double>(steps_ * model_.lanes()), kMaxSlices);
    if (runtime_.max_threads > 0) threads = std::min<Index>(threads, runtime_.max_threads);
    return threads == 1 ? 1 : std::clamp<Index>(runtime_.executor->concurrency(), 1, threads);
  }

  bool runs_both_directions(Index threads) const {
    return model_.directions == 2 &&
           (threads % 2 == 0 || threads >= kThreadsToSpareOne || sequences_ == 1);
  }

  /// A divisor of `threads` that leaves each part enough rows to repay reading the weights.
  Index cheap_row_parts(Index threads) const {
    const bool resident = recurrent_weights_ * Index{sizeof(T)} <= kResidentBytes;
    Index parts =
        std::clamp<Index>(sequences_ / (resident ? kRowsAtFullSpeed : kRowsThatHideL3), 1, threads);
    while (threads % parts != 0) --parts;
    return parts;
  }

  const Model& model_;
  const Runtime& runtime_;
  Index steps_;
  Index sequences_;
  Index recurrent_weights_;
  Index weights_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
