#include "support/random_cases.hpp"

#include <algorithm>
#include <functional>

#include "support/executors.hpp"

namespace rnnkit::test {
namespace {

// Exact in float, and narrow enough to clip a good share of the values.
constexpr double kGateClip = 0.5625;
constexpr double kCellClipMin = -0.3125;
constexpr double kCellClipMax = 0.4375;

void draw_lstm_options(Config& config, Dice& dice) {
  if (dice.one_in(3)) config.projection_size = dice.between(1, config.hidden_size + 2);
  config.peephole = dice.one_in(3);
  config.coupled_gates = dice.one_in(4);
  if (dice.one_in(4)) config.cell_clip_min = kCellClipMin;
  if (dice.one_in(4)) config.cell_clip_max = kCellClipMax;
}

void draw_cell_options(Case& problem, Dice& dice) {
  Config& config = problem.config;
  if (config.cell == Cell::kLstm) draw_lstm_options(config, dice);
  config.gru_reset_before = config.cell == Cell::kGru && dice.one_in(2);
  if (dice.one_in(3)) config.gate_clip = dice.pick(std::array{kGateClip, 2 * kGateClip});
  for (Index direction = 0; direction < problem.directions(); ++direction) {
    for (int place = 0; place < activation_places(config.cell); ++place) {
      if (dice.one_in(3)) config.activations[direction][place] = dice.pick(kActivations);
    }
  }
}

void draw_batch_options(Case& problem, Dice& dice) {
  constexpr Index kLargestOffset = 1000;
  problem.batch.layout = dice.pick(kLayouts);
  if (!dice.one_in(3)) draw_lengths(problem, dice);
  if (dice.one_in(3)) draw_resets(problem, dice);
  if (dice.one_in(3)) {
    problem.batch.dropout = {dice.pick(std::array{0.1, 0.3, 0.5, 0.5, 1.0}), dice.bits(),
                             dice.between(0, kLargestOffset), dice.between(0, kLargestOffset)};
  }
}

}  // namespace

int activation_places(Cell cell) { return cell == Cell::kLstm ? 3 : cell == Cell::kGru ? 2 : 1; }

std::vector<Case> with_each_option(const Case& plain) {
  std::vector<Case> cases;
  const auto another = [&]() -> Config& { return cases.emplace_back(plain).config; };
  another().bias = Bias::kNone;
  another().bias = Bias::kInput;
  another().gate_clip = kGateClip;
  if (plain.config.cell == Cell::kGru) another().gru_reset_before = true;
  if (plain.config.cell != Cell::kLstm) return cases;
  another().projection_size = (plain.config.hidden_size + 1) / 2;
  another().peephole = true;
  another().coupled_gates = true;
  another().cell_clip_min = kCellClipMin;
  another().cell_clip_max = kCellClipMax;
  return cases;
}

std::vector<Case> with_each_activation(const Case& plain) {
  std::vector<Case> cases;
  for (int place = 0; place < activation_places(plain.config.cell); ++place) {
    for (const Activation& activation : kActivations) {
      const Index direction = static_cast<Index>(cases.size()) % plain.directions();
      cases.emplace_back(plain).config.activations[direction][place] = activation;
    }
  }
  return cases;
}

void draw_lengths(Case& problem, Dice& dice) {
  problem.lengths.resize(static_cast<std::size_t>(problem.batch.batch_size));
  for (std::int32_t& length : problem.lengths) {
    length = static_cast<std::int32_t>(dice.between(0, problem.batch.seq_length));
  }
  if (problem.batch.layout != Layout::kPacked) return;
  std::sort(problem.lengths.begin(), problem.lengths.end(), std::greater());
}

void draw_resets(Case& problem, Dice& dice) {
  problem.resets.resize(
      static_cast<std::size_t>(problem.batch.seq_length * problem.batch.batch_size));
  for (std::uint8_t& flag : problem.resets) {
    flag = static_cast<std::uint8_t>(dice.one_in(5) ? dice.between(1, UINT8_MAX) : 0);
  }
}

void draw_mask(Case& problem, Dice& dice) {
  problem.mask.resize(
      static_cast<std::size_t>(problem.batch.seq_length * problem.batch.batch_size));
  // Any byte but 0 is a step.
  for (std::uint8_t& flag : problem.mask) flag = dice.pick(std::array<std::uint8_t, 3>{0, 1, 128});
}

void draw_batch(Case& problem, Dice& dice) {
  if (dice.one_in(2)) draw_lengths(problem, dice);
  if (dice.one_in(2)) std::sort(problem.lengths.rbegin(), problem.lengths.rend());
  if (dice.one_in(3)) draw_resets(problem, dice);
  if (dice.one_in(3)) draw_mask(problem, dice);
  if (dice.one_in(3)) problem.batch.dropout = {0.25, dice.bits()};
}

Case random_case(Cell cell, const Shape& largest, Dice& dice) {
  const auto size = [&](Index most) { return dice.one_in(40) ? 0 : dice.between(1, most); };
  Case problem =
      make_case(cell, {size(largest.seq_length), size(largest.batch_size),
                       dice.between(1, largest.input_size), dice.between(1, largest.hidden_size),
                       dice.between(1, largest.num_layers), dice.pick(kDirections)});
  problem.seed = static_cast<unsigned>(dice.bits());
  problem.config.bias = dice.pick(kBiases);
  // Plain cells have kernels of their own.
  if (!dice.one_in(4)) draw_cell_options(problem, dice);
  draw_batch_options(problem, dice);
  return problem;
}

Case with_several_segments(Case problem, Dice& dice) {
  const Index sequences = problem.batch.batch_size = dice.between(20, 140);
  const Index chunk = chunk_steps(sequences);
  problem.batch.seq_length = 2 * chunk + dice.between(1, chunk + 1);
  if (problem.batch.layout == Layout::kPacked || !problem.lengths.empty()) {
    draw_lengths(problem, dice);
  }
  if (!problem.resets.empty()) draw_resets(problem, dice);
  return problem;
}

Example random_example(Cell cell, const Shape& largest, Scalar scalar, unsigned seed) {
  Dice dice(seed);
  while (true) {
    const Case problem = random_case(cell, largest, dice);
    std::vector<Input> absent;
    for (const Input input : {kHx, kCx, kDy, kDhy, kDcy}) {
      if (dice.one_in(8)) absent.push_back(input);
    }
    if (auto example = try_example(problem, scalar, absent)) return *example;
  }
}

Options random_options(const Example& example, const Target& target, Dice& dice) {
  Options options{target};
  for (const Output output : kOutputs) {
    if (!dice.one_in(3)) continue;
    options.requests[output] = is_gradient(output) ? dice.pick(kRequests) : GradReq::kNull;
  }
  if (dice.one_in(2)) {
    options.tensor_requests.resize(example.problem.tensors().size());
    for (GradReq& request : options.tensor_requests) request = dice.pick(kRequests);
  }
  options.separate_params = dice.one_in(2);
  options.split = dice.one_in(2);
  options.relocate = dice.one_in(4);
  if (dice.one_in(2)) options.stride_seed = static_cast<unsigned>(dice.between(1, INT32_MAX));
  // An input can only be overwritten if there is one.
  const auto can_share = [&](Input input) { return !example.data[input].empty(); };
  options.in_place =
      dice.one_in(3) && can_share(kHx) && can_share(kCx) && can_share(kDhy) && can_share(kDcy);
  options.guard = dice.pick(std::array{Guard::kNone, Guard::kFront, Guard::kBack});
  return options;
}

Options any_other_way(Case& problem, const Options& like, Dice& dice) {
  static ThreadExecutor threads[] = {ThreadExecutor(2), ThreadExecutor(3), ThreadExecutor(4),
                                     ThreadExecutor(5)};
  Options options = Options{like.target}.in(like.precision);
  Batch& batch = problem.batch;
  const bool can_train = like.precision == Precision::kFull || like.precision == Precision::kInt16;
  const bool trains = can_train && (batch.dropout.rate > 0 || !dice.one_in(3));
  if (!trains) options.pass = dice.one_in(2) ? Pass::kInference : Pass::kPrepacked;
  options.split = trains && dice.one_in(3);
  if (!dice.one_in(5)) options.runtime = eager(threads[dice.between(0, 3)]);
  options.separate_params = dice.one_in(2);
  if (options.separate_params)
    options.tensor_requests.assign(problem.tensors().size(), GradReq::kWrite);
  if (dice.one_in(3)) options.stride_seed = static_cast<unsigned>(dice.between(1, INT32_MAX));
  options.sized_views = true;

  const bool can_pack =
      problem.mask.empty() && std::is_sorted(problem.lengths.rbegin(), problem.lengths.rend());
  batch.layout = static_cast<Layout>(dice.between(0, can_pack ? 2 : 1));
  batch.checkpoint_interval = trains && !options.split ? dice.between(0, 2) : 0;
  batch.max_rows = dice.one_in(3) ? problem.live_rows() : 0;
  return options;
}

}  // namespace rnnkit::test
