#include "support/case.hpp"

#include <ostream>

namespace rnnkit::test {

Index Case::directions() const { return config.direction == Direction::kBidirectional ? 2 : 1; }

Index Case::gates() const {
  switch (config.cell) {
    case Cell::kLstm: return 4;
    case Cell::kGru: return 3;
    default: return 1;
  }
}

Index Case::input_width(Index layer) const {
  return layer == 0 ? config.input_size : directions() * config.hidden_size;
}

std::size_t Case::size(Input input) const {
  const Index rows = batch.seq_length * batch.batch_size;
  const Index units = directions() * config.hidden_size;
  Index count = 0;
  switch (input) {
    case kParams:
      for (Index layer = 0; layer < config.num_layers; ++layer) {
        count += gates() * units * (input_width(layer) + config.hidden_size + 2);
      }
      break;
    case kX: count = rows * config.input_size; break;
    case kDy: count = rows * units; break;
    default: count = config.num_layers * batch.batch_size * units;
  }
  return static_cast<std::size_t>(count);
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
  return std::array{"Inference", "Prepacked", "ForwardTraining", "Backward"}.at(
      static_cast<std::size_t>(pass));
}

const char* name(Input input) {
  return std::array{"params", "x", "hx", "cx", "dy", "dhy", "dcy"}.at(input);
}

const char* name(Output output) {
  return std::array{"y", "hy", "cy", "dx", "dhx", "dcx", "dparams"}.at(output);
}

std::ostream& operator<<(std::ostream& out, const Case& problem) {
  const Config& config = problem.config;
  return out << name(config.cell) << ' ' << name(config.direction)
             << " T=" << problem.batch.seq_length << " N=" << problem.batch.batch_size
             << " I=" << config.input_size << " H=" << config.hidden_size
             << " L=" << config.num_layers << " seed=" << problem.seed;
}

}  // namespace rnnkit::test
