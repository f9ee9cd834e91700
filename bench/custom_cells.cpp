#include "custom_cells.hpp"

#include <stdexcept>
#include <string>

#include <rnnkit/cells.hpp>

#include "alternate.hpp"

namespace bench {
namespace {

struct Pair {
  const char* name;
  void (*definition)(rnnkit::CellBuilder&);
  rnnkit::Cell builtin;
  bool is_the_same;
};

constexpr Pair kPairs[] = {
    {"lstm", rnnkit::cells::lstm, rnnkit::Cell::kLstm, true},
    {"gru", rnnkit::cells::gru, rnnkit::Cell::kGru, true},
    {"layer-norm-lstm", rnnkit::cells::layer_norm_lstm, rnnkit::Cell::kLstm, false},
    {"min-gru", rnnkit::cells::min_gru, rnnkit::Cell::kGru, false}};

/// H, which is also I, and N.
constexpr Index kSizes[][2] = {{32, 16}, {128, 1},  {128, 16}, {128, 64},
                               {256, 1}, {256, 32}, {512, 4},  {512, 32}};

double reserve_of(const Shape& shape) {
  return static_cast<double>(rnnkit::reserve_bytes<float>(shape.config, shape.batch));
}

void register_pair(const Pair& pair, Shape builtin, int threads) {
  builtin.config.cell = pair.builtin;
  const Shape custom = with_custom_cell(builtin, pair.definition);
  Alternation alternation{
      std::string("custom/") + pair.name + (builtin.training ? "/train" : "/infer") +
          "/H:" + std::to_string(builtin.config.hidden_size) +
          "/N:" + std::to_string(builtin.batch.batch_size) + "/threads:" + std::to_string(threads),
      {custom, Usage{threads}},
      {builtin, Usage{threads}}};
  if (builtin.training) alternation.counters["reserve"] = reserve_of(custom) / reserve_of(builtin);
  if (pair.is_the_same) alternation.tolerance = kWithinRounding;
  register_alternation(alternation);
}

}  // namespace

Shape with_custom_cell(Shape shape, void (*definition)(rnnkit::CellBuilder&)) {
  shape.config.cell = rnnkit::Cell::kCustom;
  const rnnkit::Status status = rnnkit::CustomCell::define(shape.config, definition);
  if (!status.ok()) throw std::runtime_error(status.message());
  return shape;
}

void register_custom_cells(const std::vector<int>& thread_counts) {
  constexpr Index kSteps = 64;
  for (const Pair& pair : kPairs) {
    for (const bool training : {false, true}) {
      for (const auto& [units, sequences] : kSizes) {
        for (const int threads : thread_counts)
          register_pair(pair, lstm_shape(training, kSteps, sequences, units, units), threads);
      }
    }
  }
}

}  // namespace bench
