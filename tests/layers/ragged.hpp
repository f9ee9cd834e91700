// Sequences as plain lists of their real rows, and the same laid out in memory for a call.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <rnnkit/layers.hpp>

namespace rnnkit::layer_tests {

using Values = std::vector<double>;
using Ragged = std::vector<std::vector<Values>>;  ///< [sequence][real step][feature]

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kUntouched = -77;
inline constexpr GradReq kRequests[] = {GradReq::kNull, GradReq::kWrite, GradReq::kAddTo};

template <class T>
inline constexpr double kTolerance = sizeof(T) == sizeof(float) ? 2e-5 : 1e-12;

class Draw {
 public:
  explicit Draw(unsigned seed) : engine_(seed) {}

  std::size_t below(std::size_t count) { return engine_() % count; }
  GradReq request() { return kRequests[below(3)]; }

  /// Within 2 of `centre`, and exact in float if that is small.
  Values values(std::size_t count, double centre = 0) {
    Values all(count);
    for (double& value : all) value = centre + static_cast<double>(below(1 << 16)) / (1 << 14) - 2;
    return all;
  }

 private:
  std::mt19937 engine_;
};

struct Shape {
  Batch batch() const {
    Batch made = {static_cast<Index>(steps), static_cast<Index>(lengths.size()), layout};
    if (has_lengths) made.lengths = lengths.data();
    if (!mask.empty()) made.mask = mask.data();
    return made;
  }

  bool is_real(std::size_t t, std::size_t n) const {
    const std::size_t row = layout == Layout::kBatchMajor ? n * steps + t : t * lengths.size() + n;
    return t < static_cast<std::size_t>(lengths[n]) && (mask.empty() || mask[row] != 0);
  }

  Ragged draw_rows(Draw& draw) const {
    Ragged rows(lengths.size());
    for (std::size_t n = 0; n < lengths.size(); ++n) {
      for (std::size_t t = 0; t < steps; ++t) {
        if (is_real(t, n)) rows[n].push_back(draw.values(features));
      }
    }
    return rows;
  }

  std::size_t steps;
  std::size_t features;
  Layout layout;
  std::vector<std::int32_t> lengths;
  bool has_lengths = true;
  std::vector<std::uint8_t> mask = {};
};

/// On both sides of a vector, of a block of features and of a run of summed rows.
inline Shape draw_shape(Draw& draw) {
  constexpr std::size_t kFeatures[] = {1, 2, 3, 4, 7, 16, 19, 259};
  Shape shape = {0, kFeatures[draw.below(8)], static_cast<Layout>(draw.below(3)), {}};
  shape.steps = draw.below(shape.features < 8 && draw.below(3) == 0 ? 80 : 9);
  shape.has_lengths = draw.below(4) > 0;
  shape.lengths.resize(draw.below(6));
  std::size_t longest = shape.steps;
  for (std::int32_t& length : shape.lengths) {
    const std::size_t drawn =
        !shape.has_lengths || draw.below(3) == 0 ? longest : draw.below(longest + 1);
    if (shape.layout == Layout::kPacked) longest = drawn;
    length = static_cast<std::int32_t>(drawn);
  }
  if (shape.layout != Layout::kPacked && draw.below(2) == 0) {
    shape.mask.resize(shape.steps * shape.lengths.size());
    for (std::uint8_t& byte : shape.mask) byte = static_cast<std::uint8_t>(draw.below(3));
  }
  return shape;
}

inline void expect_close(double actual, double expected, double tolerance, const char* name) {
  const bool close = std::isfinite(expected)
                         ? std::abs(actual - expected) <= tolerance * (1 + std::abs(expected))
                         : actual == expected || (std::isnan(actual) && std::isnan(expected));
  if (!close && !testing::Test::HasFailure())
    ADD_FAILURE() << name << " has " << actual << " for " << expected;
}

/// What a gradient's destination starts as.
inline double initial(GradReq req) { return req == GradReq::kWrite ? kNan : 3; }

inline double delivered(GradReq req, double gradient) {
  return req == GradReq::kWrite ? gradient : req == GradReq::kAddTo ? 3 + gradient : 3;
}

enum class Strides { kDense, kGaps, kReversed };

template <class T>
class Tensor {
 public:
  /// Every row, real or not, holds `fill`.
  Tensor(const Shape& shape, Strides strides, double fill)
      : features_(shape.features),
        strides_(strides),
        pitch_(features_ + (strides == Strides::kDense ? 0 : 3)),
        real_(shape.lengths.size()) {
    const std::size_t sequences = shape.lengths.size();
    const bool by_sequence = shape.layout == Layout::kBatchMajor;
    for (std::size_t index = 0; index < shape.steps * sequences; ++index) {
      const std::size_t t = by_sequence ? index % shape.steps : index / sequences;
      const std::size_t n = by_sequence ? index / shape.steps : index % sequences;
      if (shape.is_real(t, n)) real_[n].push_back(rows_);
      if (shape.is_real(t, n) || shape.layout != Layout::kPacked) ++rows_;
    }
    step_rows_ = by_sequence ? 1 : static_cast<Index>(sequences);
    batch_rows_ = by_sequence ? static_cast<Index>(shape.steps) : 1;
    memory_ = image<T>({}, fill);
  }

  /// With NaN in the padding.
  Tensor(const Shape& shape, Strides strides, const Ragged& rows) : Tensor(shape, strides, kNan) {
    memory_ = image<T>(rows, kNan);
  }

  Sequence<T> view() {
    if (strides_ == Strides::kDense || rows_ == 0) return memory_;
    const auto pitch = static_cast<Index>(pitch_);
    if (strides_ == Strides::kGaps) return {memory_, step_rows_ * pitch, batch_rows_ * pitch};
    return {&memory_[start(0)], -step_rows_ * pitch, -batch_rows_ * pitch};
  }

  void expect(const Ragged& rows, double padding, double tolerance, const char* name) const {
    const Values expected = image<double>(rows, padding);
    for (std::size_t index = 0; index < expected.size(); ++index)
      expect_close(memory_[index], expected[index], tolerance, name);
  }

  void expect_gradient(GradReq req, Ragged rows, double tolerance) const {
    for (auto& sequence : rows) {
      for (Values& row : sequence) {
        for (double& value : row) value = delivered(req, value);
      }
    }
    expect(rows, delivered(req, 0), tolerance, "dx");
  }

 private:
  std::size_t start(std::size_t row) const {
    return (strides_ == Strides::kReversed ? rows_ - 1 - row : row) * pitch_;
  }

  template <class U>
  std::vector<U> image(const Ragged& rows, double padding) const {
    std::vector<U> all(rows_ * pitch_);
    for (std::size_t index = 0; index < all.size(); ++index)
      all[index] = static_cast<U>(index % pitch_ < features_ ? padding : kUntouched);
    for (std::size_t n = 0; n < rows.size(); ++n) {
      for (std::size_t t = 0; t < rows[n].size(); ++t) {
        for (std::size_t f = 0; f < features_; ++f)
          all[start(real_.at(n).at(t)) + f] = static_cast<U>(rows[n][t][f]);
      }
    }
    return all;
  }

  std::size_t features_;
  Strides strides_;
  std::size_t pitch_;
  std::vector<std::vector<std::size_t>> real_;  ///< The numbers of each sequence's real rows.
  std::size_t rows_ = 0;
  Index step_rows_ = 0;
  Index batch_rows_ = 0;
  std::vector<T> memory_;
};

inline Strides draw_strides(Draw& draw) { return static_cast<Strides>(draw.below(3)); }

/// Compares a gradient with central differences of the sum of forward() times dy.
inline void expect_slopes(Values& input, const Values& gradient, const Values& dy,
                          const std::function<Values()>& forward, const char* name) {
  constexpr double kStep = 1e-6;
  for (std::size_t index = 0; index < input.size(); ++index) {
    const double value = input[index];
    input[index] = value + kStep;
    const Values above = forward();
    input[index] = value - kStep;
    const Values below = forward();
    input[index] = value;
    double change = 0;
    for (std::size_t row = 0; row < dy.size(); ++row) change += (above[row] - below[row]) * dy[row];
    expect_close(gradient[index], change / (2 * kStep), 1e-7, name);
  }
}

/// "ok", or the code's number and the message.
inline std::string outcome(const Status& status) {
  if (status.ok()) return "ok";
  return std::to_string(static_cast<int>(status.code())) + ": " + status.message();
}

inline std::string refusal(const char* message, Code code = Code::kInvalidArgument) {
  return outcome({code, message});
}

}  // namespace rnnkit::layer_tests
