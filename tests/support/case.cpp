#include "support/case.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ostream>

namespace rnnkit::test {

namespace {

void print_options(std::ostream& out, const Config& config) {
  if (config.bias != Bias::kBoth) out << " biases=" << static_cast<int>(config.bias);
  if (config.projection_size != 0) out << " P=" << config.projection_size;
  if (config.peephole) out << " peephole";
  if (config.coupled_gates) out << " coupled_gates";
  if (config.gru_reset_before) out << " gru_reset_before";
  if (!std::isinf(config.gate_clip)) out << " gate_clip=" << config.gate_clip;
  if (!std::isinf(config.cell_clip_min)) out << " cell_clip_min=" << config.cell_clip_min;
  if (!std::isinf(config.cell_clip_max)) out << " cell_clip_max=" << config.cell_clip_max;
  for (const int direction : {0, 1}) {
    for (const int place : {0, 1, 2}) {
      const auto& [kind, alpha, beta] = config.activations[direction][place];
      if (kind == ActivationKind::kDefault) continue;
      out << " activations[" << direction << "][" << place << "]={" << static_cast<int>(kind) << ','
          << alpha << ',' << beta << '}';
    }
  }
}

template <class Number>
void print_list(std::ostream& out, const char* label, const std::vector<Number>& numbers) {
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    out << (index == 0 ? label : ",") << +numbers[index];
  }
}

}  // namespace

bool Case::is_live(Index time, Index sequence) const {
  return time < (lengths.empty() ? batch.seq_length : lengths[static_cast<std::size_t>(sequence)]);
}

Index Case::live_rows() const {
  if (lengths.empty()) return batch.seq_length * batch.batch_size;
  return std::accumulate(lengths.begin(), lengths.end(), Index{0});
}

bool Case::resets_at(Index time, Index sequence) const {
  return !resets.empty() && is_live(time, sequence) &&
         resets[static_cast<std::size_t>(time * batch.batch_size + sequence)] != 0;
}

Index Case::directions() const { return config.direction == Direction::kBidirectional ? 2 : 1; }

Index Case::gates() const {
  switch (config.cell) {
    case Cell::kLstm: return 4;
    case Cell::kGru: return 3;
    default: return 1;
  }
}

std::vector<Tensor> Case::tensors() const {
  const Index units = config.hidden_size;
  std::vector<Tensor> all;
  Index offset = 0;
  const auto add = [&](Index layer_direction, Param param, Index rows, Index cols) {
    if (rows > 0)
      all.push_back({static_cast<std::size_t>(layer_direction), param, {offset, rows, cols}});
    offset += rows * cols;
  };
  for (Index layer_direction = 0; layer_direction < slabs(kHx); ++layer_direction) {
    add(layer_direction, Param::kInputWeight, gates() * units,
        input_width(layer_direction / directions()));
    add(layer_direction, Param::kRecurrentWeight, gates() * units, width(kHx));
    add(layer_direction, Param::kProjection, config.projection_size, units);
  }
  for (Index layer_direction = 0; layer_direction < slabs(kHx); ++layer_direction) {
    if (config.bias != Bias::kNone) add(layer_direction, Param::kInputBias, gates() * units, 1);
    if (config.bias == Bias::kBoth) add(layer_direction, Param::kRecurrentBias, gates() * units, 1);
  }
  for (Index layer_direction = 0; layer_direction < slabs(kHx); ++layer_direction) {
    if (config.peephole) add(layer_direction, Param::kPeephole, 3 * units, 1);
  }
  return all;
}

Index Case::slabs(Input input) const {
  return input == kX || input == kDy ? batch.seq_length : config.num_layers * directions();
}

Index Case::width(Input input) const {
  if (input == kX) return config.input_size;
  if (input == kCx || input == kDcy) return config.hidden_size;
  const Index of_h = config.projection_size > 0 ? config.projection_size : config.hidden_size;
  return input == kDy ? directions() * of_h : of_h;
}

Index Case::input_width(Index layer) const { return width(layer == 0 ? kX : kDy); }

std::size_t Case::size(Input input) const {
  if (input != kParams) {
    return static_cast<std::size_t>(slabs(input) * batch.batch_size * width(input));
  }
  const Tensor last = tensors().back();
  return static_cast<std::size_t>(last.block.offset + last.size());
}

std::size_t Case::size(Output output) const { return size(counterpart(output)); }

Case make_case(Cell cell, const Shape& shape) {
  return {{cell, shape.input_size, shape.hidden_size, shape.num_layers, shape.direction},
          {shape.seq_length, shape.batch_size}};
}

Input counterpart(Output output) {
  return std::array{kDy, kDhy, kDcy, kX, kHx, kCx, kParams}.at(output);
}

const char* name(Cell cell) {
  return std::array{"Unset", "Relu", "Tanh", "Lstm", "Gru"}.at(static_cast<std::size_t>(cell));
}

const char* name(Direction direction) {
  return std::array{"Forward", "Reverse", "Bidirectional"}.at(static_cast<std::size_t>(direction));
}

const char* name(Pass pass) {
  return std::array{"Inference", "Prepacked",    "ForwardTraining",
                    "Backward",  "BackwardData", "BackwardWeights"}
      .at(static_cast<std::size_t>(pass));
}

const char* name(Input input) {
  return std::array{"params", "x", "hx", "cx", "dy", "dhy", "dcy"}.at(input);
}

const char* name(Output output) {
  return std::array{"y", "hy", "cy", "dx", "dhx", "dcx", "dparams"}.at(output);
}

std::ostream& operator<<(std::ostream& out, const Case& problem) {
  const Config& config = problem.config;
  out << name(config.cell) << ' ' << name(config.direction) << " T=" << problem.batch.seq_length
      << " N=" << problem.batch.batch_size << " I=" << config.input_size
      << " H=" << config.hidden_size << " L=" << config.num_layers << " seed=" << problem.seed;
  print_options(out, config);
  out << std::array{"", " batch-major", " packed"}.at(
      static_cast<std::size_t>(problem.batch.layout));
  print_list(out, " lengths=", problem.lengths);
  print_list(out, " resets=", problem.resets);
  if (const auto& [rate, seed, first_sequence, first_step] = problem.batch.dropout; rate > 0) {
    out << " dropout={" << rate << ',' << seed << ',' << first_sequence << ',' << first_step << '}';
  }
  if (const Index interval = problem.batch.checkpoint_interval; interval != 0) {
    out << " checkpoint_interval=" << interval;
  }
  if (problem.batch.max_rows != 0) out << " max_rows=" << problem.batch.max_rows;
  return out;
}

double largest_magnitude(const Values& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

Values slice(const Values& values, Index outer, Index extent, Range range) {
  if (values.empty()) return {};
  const Index inner = static_cast<Index>(values.size()) / (outer * extent);
  Values kept;
  for (Index index = 0; index < outer; ++index) {
    const auto begin = values.begin() + (index * extent + range.first) * inner;
    kept.insert(kept.end(), begin, begin + range.count * inner);
  }
  return kept;
}

Values sequences_of(const Case& problem, Input like, const Values& values, Range range) {
  return slice(values, problem.slabs(like), problem.batch.batch_size, range);
}

}  // namespace rnnkit::test
