// Into how many slices a call's work is cut: by direction, sequences and units, or else by
// layers. No choice made here changes a result.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "rnnkit/detail/gemm/gemm.hpp"
#include "rnnkit/detail/plan/intervals.hpp"
#include "rnnkit/detail/plan/model.hpp"
#include "rnnkit/detail/util/hash.hpp"
#include "rnnkit/types/batch.hpp"
#include "rnnkit/types/runtime.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A team's shared state lives on the caller's stack, a line and a half for each slice.
inline constexpr Index kMaxSlices = 64;

/// Multiply-adds that take about as long as starting and joining spinning threads.
inline constexpr Index kDefaultGrain = Index{3} << 17;

inline double grain_of(const Runtime& runtime) {
  return real(runtime.grain ? runtime.grain : kDefaultGrain);
}

/// A call of more multiply-adds than this repays waking threads, even on distant cores.
inline constexpr double kSureWork = 1 << 27;

/// There is a slice for each combination of a direction, some sequences and some units.
struct Partition {
  Index directions = 1;  ///< How many run at once. A lone one has the caches to itself.
  Index sequences = 1;
  Index units = 1;
  Index layers = 1;  ///< Groups that run as a wavefront, each in one slice.
  Index tasks = 1;
  Index slices_per_task = 1;
  /// For a call that is to be timed, since threads may lose on it: its multiply-adds, its pass, and
  /// a hash of its model.
  float timed_work = 0;
  Pass pass = Pass::kInference;
  std::uint64_t kind = 0;

  Index slices() const { return tasks * slices_per_task; }
};

template <class T>
class Partitioner {
 public:
  /// The runtime has an executor.
  Partitioner(const Model& model, const Batch& batch, Pass pass, const Runtime& runtime)
      : model_(model),
        runtime_(runtime),
        pass_(pass),
        may_run_wavefront_(suits_wavefront(model.config, batch, pass) &&
                           batch.batch_size <= kWavefrontSequences),
        steps_(batch.seq_length),
        sequences_(batch.batch_size) {
    for (const Index layer : {Index{0}, model.layers - 1}) measure(model.cell(layer));
    if (!batch.lengths || sequences_ == 0) return;
    steps_ = *std::max_element(batch.lengths, batch.lengths + sequences_);
    if (steps_ > 0) sequences_ = ceil_div(live_rows(batch), steps_);
  }

  Partition choose() const {
    Partition parts = fastest();
    const double step = step_work();
    const double all = step * real(steps_ * model_.layer_directions());
    const bool waits_often = parts.layers > 1 || (parts.units > 1 && step < kSureStep);
    if (parts.tasks == 1 || runtime_.grain != 0 || (all > kSureWork && !waits_often)) return parts;
    Hash kind;
    kind.add(pass_ == Pass::kPrepacked, model_.precision, input_weights_, recurrent_weights_,
             steps_ == 1);
    parts.timed_work = static_cast<float>(all);
    parts.pass = pass_;
    parts.kind = kind.value();
    return parts;
  }

 private:
  /// The partition whose step_time() is least.
  Partition fastest() const {
    Partition parts;
    const Index threads = useful_threads();
    if (threads == 1) return parts;
    if (runs_both_directions(threads)) parts.directions = 2;

    // For each number of slices of the sequences, the units take none or all of the other threads.
    // Any such choice must also repay starting the threads.
    double least = step_time(1, 1) - grain_of(runtime_) / real(steps_ * model_.layers);
    for (Index sequences = 1; sequences <= std::min(threads / parts.directions, sequences_);
         ++sequences) {
      const Index most = fewest_parts(lines_, threads / parts.directions / sequences);
      for (const Index units : {Index{1}, most}) {
        if (step_time(sequences, units) >= least) continue;
        least = step_time(sequences, units);
        parts.sequences = sequences;
        parts.units = units;
      }
    }
    if (const Index groups = fewest_parts(model_.layers, threads);
        may_run_wavefront_ && wavefront_step_time(groups) < least) {
      parts = {};
      parts.tasks = parts.layers = groups;
      return parts;
    }
    parts.tasks = parts.directions * parts.sequences * parts.units;
    if (parts.tasks == 1) return parts;

    const Index spare = recurrent_weights_ / (parts.units * kGrainsToSpare);
    const Index most = std::clamp<Index>(lines_ / parts.units, 1,
                                         std::min(kMaxSlicesPerTask, kMaxSlices / parts.tasks));
    parts.slices_per_task = grains(work(spare, sequences_ / parts.sequences), most);
    parts.units *= parts.slices_per_task;
    return parts;
  }

  /// A step of more multiply-adds than this repays passing h between any two cores.
  static constexpr double kSureStep = 1 << 23;
  /// So many waits for one other slice of a step cost as much as a grain. More slices take longer.
  static constexpr double kStepsPerGrain = 6;
  /// The waits that count for each step, if slices wait only once for a chunk.
  static constexpr double kLeastWaits = 0.1;
  /// The activations of any step take this long, one after another.
  static constexpr double kStepLatency = 4096;
  /// Cores differ in speed, by design or through their neighbours. So a task's part of a step is
  /// cut into up to this many slices, for another to take some.
  static constexpr Index kMaxSlicesPerTask = 4;
  /// A task's part is cut into slices only if each still has this many grains of work.
  static constexpr Index kGrainsToSpare = 4;
  /// With fewer rows than this, a product is bound by reading the weights and takes no less time.
  static constexpr Index kRowsAtFullSpeed = 4;
  /// With this many rows, it does not matter which cache the weights come from.
  static constexpr Index kRowsThatHideL3 = 24;
  /// Recurrent weights up to this size stay in any recent core's L2 from step to step.
  static constexpr double kResidentBytes = 384 << 10;
  /// Beyond this size, most cores' L2 holds only some of the recurrent weights.
  static constexpr double kSpillingBytes = 1536 << 10;
  /// Of this many threads or more, one can be left idle for the sake of an even number.
  static constexpr Index kThreadsToSpareOne = 5;

  /// Keeps the largest of each figure over the layers.
  void measure(const CellSpec& cell) {
    Index inputs = 0, recurrent = 0, waits = 0, units = 1, input_functions = 0, functions = 0;
    for (const Stage& stage : cell.inputs) {
      inputs += weights_of(stage);
      input_functions += stage.forward.work;
      units = std::max(units, stage.units);
    }
    for (const Stage& stage : cell.stages) {
      recurrent += weights_of(stage);
      functions += stage.forward.work;
      units = std::max(units, stage.units);
      waits += (stage.rows() > 0) + (stage.needs_whole_rows && stage.forward.kernel != 0);
    }
    input_weights_ = std::max(input_weights_, inputs);
    recurrent_weights_ = std::max(recurrent_weights_, recurrent);
    input_functions_ = std::max(input_functions_, input_functions);
    step_functions_ = std::max(step_functions_, functions);
    lines_ = std::max(lines_, ceil_div(units, kLine<T>));
    // One thread takes all the steps of a cell that has no recurrent product.
    waits_ = std::max(waits_, recurrent > 0 ? waits : 0);
  }

  /// Narrow weights count for less: a step is bound by reading them, or multiplies them faster.
  Index weights_of(const Stage& stage) const {
    return stage.rows() * model_.packing_of(stage).panel_lines(stage.k);
  }

  /// The time of a product whose weights are near. Times are counted in multiply-adds.
  static double work(Index weights, Index rows) {
    return real(weights) * real(std::max(rows, kRowsAtFullSpeed));
  }

  double step_work() const {
    return work(input_weights_ + recurrent_weights_, sequences_) +
           real(input_functions_ + step_functions_) * real(sequences_);
  }

  /// How many tasks, from 1 to `most`, that work is worth.
  Index grains(double multiply_adds, Index most) const {
    const double count = multiply_adds / grain_of(runtime_);
    return count >= real(most) ? most : std::max<Index>(static_cast<Index>(count), 1);
  }

  Index useful_threads() const {
    const Index all_steps = sequences_ > 0 ? steps_ * model_.layer_directions() : 0;
    Index threads = grains(step_work() * real(all_steps), kMaxSlices);
    if (runtime_.max_threads > 0) threads = std::min<Index>(threads, runtime_.max_threads);
    return threads == 1 ? 1 : std::clamp<Index>(runtime_.executor->concurrency(), 1, threads);
  }

  /// Running the directions one after another halves the weights that a core reads at each step.
  bool runs_both_directions(Index threads) const {
    const bool is_bound_by_l3 =
        sequences_ < kRowsThatHideL3 &&
        real(recurrent_weights_ * Index{sizeof(T)}) > kSpillingBytes * real(threads / 2);
    return model_.directions == 2 && !is_bound_by_l3 &&
           (threads % 2 == 0 || threads >= kThreadsToSpareOne || sequences_ == 1);
  }

  /// The fewest parts of `total` whose largest is no larger than it is with `most` parts.
  static Index fewest_parts(Index total, Index most) {
    return ceil_div(total, ceil_div(total, most));
  }

  /// The time of one layer direction's step, in its busiest task. Sharing out the sequences needs
  /// no waiting between steps, but every task then reads all the weights.
  double step_time(Index sequences, Index units) const {
    const double share = real(ceil_div(lines_, units)) / real(lines_);
    const bool is_resident = share * real(recurrent_weights_ * Index{sizeof(T)}) <= kResidentBytes;
    const Index least_rows = is_resident ? kRowsAtFullSpeed : kRowsThatHideL3;
    const Index rows = ceil_div(sequences_, sequences);
    const Index chunk_steps =
        std::clamp<Index>(forward_chunk_rows(sequences_, sequences) / rows, 1, steps_);
    const double products = real(recurrent_weights_) * real(std::max(rows, least_rows)) +
                            real(input_weights_) * real(std::max(rows, least_rows / chunk_steps));
    // Not std::max<double>, of which an unoptimised program may link a copy built for AVX.
    const double waits = waits_ > 0 ? real(waits_) : kLeastWaits;
    // A custom cell's functions are shared out by rows, of a chunk or of a step.
    const double functions =
        real(input_functions_) * real(rows) / real(units) +
        real(step_functions_) * real(waits_ > 0 ? ceil_div(rows, units) : rows);
    return kStepLatency + share * products + functions +
           std::log2(real(units)) * waits * grain_of(runtime_) / kStepsPerGrain;
  }

  /// The mean time of a layer's step in a wavefront, whose first and last waves leave groups idle.
  double wavefront_step_time(Index groups) const {
    const Index segments = ceil_div(steps_ * sequences_, kWavefrontRows);
    const double busiest = real(ceil_div(model_.layers, groups)) / real(model_.layers);
    return (step_time(1, 1) * busiest * real(steps_) / real(segments) +
            grain_of(runtime_) / kStepsPerGrain) *
           real(segments + groups - 1) / real(steps_);
  }

  const Model& model_;
  const Runtime& runtime_;
  const Pass pass_;
  const bool may_run_wavefront_;
  Index steps_;
  Index sequences_;  ///< How many are live at an average step.
  Index lines_ = 0;  ///< The lines of units, which are shared out whole.
  Index waits_ = 0;  ///< How often a step waits if its units are shared out.
  Index input_weights_ = 0;
  Index recurrent_weights_ = 0;
  Index input_functions_ = 0;  ///< The work of a custom cell's functions, for a row.
  Index step_functions_ = 0;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
