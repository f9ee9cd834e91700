#include "sweeps.hpp"

#include <array>
#include <functional>
#include <string>

#include <rnnkit/cells.hpp>

#include "alternate.hpp"
#include "custom_cells.hpp"

namespace bench {
namespace {

constexpr int kRounds = 5;

struct Axis {
  std::string name;
  Index tile;  ///< A size may cost as much as the next multiple of this.
  std::vector<Index> sizes;
};

struct Series {
  Axis axis;
  std::string name;
  std::function<Shape(Index size)> shape;
};

/// Powers of two and multiples of the tile, the sizes beside them, and odd ones between.
std::vector<Series> all_series() {
  const Axis units{"H", 8, {4,   5,   7,   8,   9,   12,  15,  16,  17,  23,   24,   25,   31,  32,
                            33,  40,  47,  48,  49,  63,  64,  65,  96,  100,  127,  128,  129, 191,
                            255, 256, 257, 383, 511, 512, 513, 640, 777, 1023, 1024, 1025, 1100}};
  const Axis rows{"N", 6, {1,  2,  3,  4,  5,  6,  7,  8,  9,  11, 12,  13,  16,  17,  23,
                           24, 25, 32, 33, 48, 49, 64, 65, 96, 97, 128, 129, 256, 257, 512}};
  const Axis steps{"T", 1, {1, 2, 3, 5, 10, 16, 24, 25, 50, 100, 256, 257, 1000, 3000, 10000}};

  std::vector<Series> series = {
      {units, "infer,T=32,N=1", [](Index size) { return lstm_shape(false, 32, 1, size, size); }}};
  for (const bool training : {false, true}) {
    const std::string pass = training ? "train" : "infer";
    series.push_back({units, pass + ",T=8,N=12",
                      [=](Index size) { return lstm_shape(training, 8, 12, size, size); }});
    series.push_back({rows, pass + ",T=16,H=128",
                      [=](Index size) { return lstm_shape(training, 16, size, 128, 128); }});
    series.push_back({steps, pass + ",N=4,H=64",
                      [=](Index size) { return lstm_shape(training, size, 4, 64, 64); }});
  }
  return series;
}

void register_series(const Series& series, int threads) {
  const Axis& axis = series.axis;
  const std::string prefix =
      "sweep/" + axis.name + "/" + series.name + "/threads:" + std::to_string(threads) + "/size:";
  Shape previous = series.shape(axis.sizes.front());
  for (const Index size : axis.sizes) {
    const Shape shape = series.shape(size);
    const Index padded_size = (size + axis.tile - 1) / axis.tile * axis.tile;
    const double padding = static_cast<double>(padded_size) / static_cast<double>(size);
    Alternation alternation{prefix + std::to_string(size),
                            {shape, Usage{threads}},
                            {previous, Usage{threads}},
                            {{"allowed", padding * flop_count(shape) / flop_count(previous)}}};
    alternation.rounds = kRounds;
    register_alternation(alternation);
    previous = shape;
  }
}

struct ScaledModel {
  const char* name;
  rnnkit::Precision precision;
  bool is_custom;
};

/// The factors are of T, N, H and L.
Shape scaled_shape(const ScaledModel& model, bool training, const std::array<Index, 4>& factors) {
  const Index units = 128 * factors[2];
  Shape shape = lstm_shape(training, 100 * factors[0], 16 * factors[1], units, units);
  shape.config.num_layers = 2 * factors[3];
  shape.config.precision = model.precision;
  return model.is_custom ? with_custom_cell(shape, rnnkit::cells::layer_norm_lstm) : shape;
}

void register_scale(const ScaledModel& model, bool training, std::size_t axis) {
  std::array<Index, 4> factors = {1, 1, 1, 1};
  const Shape usual = scaled_shape(model, training, factors);
  factors[axis] = 10;
  const Shape large = scaled_shape(model, training, factors);
  Usage usage;
  usage.precision = model.precision;
  Alternation alternation{
      std::string("scale/") + model.name + (training ? "/train/" : "/infer/") + "TNHL" [axis],
      { large, usage },
      {usual, usage},
      {{"work", flop_count(large) / flop_count(usual)},
       {"memory", buffer_bytes(large) / buffer_bytes(usual)}}};
  alternation.rounds = 3;
  register_alternation(alternation);
}

}  // namespace

void register_scales() {
  constexpr ScaledModel kModels[] = {{"float", rnnkit::Precision::kFull, false},
                                     {"int16", rnnkit::Precision::kInt16, false},
                                     {"custom", rnnkit::Precision::kFull, true}};
  for (const ScaledModel& model : kModels) {
    for (const bool training : {false, true}) {
      for (std::size_t axis = 0; axis < 4; ++axis) register_scale(model, training, axis);
    }
  }
}

void register_sweeps(const std::vector<int>& thread_counts) {
  for (const Series& series : all_series()) {
    for (const int threads : thread_counts) register_series(series, threads);
  }
}

}  // namespace bench
