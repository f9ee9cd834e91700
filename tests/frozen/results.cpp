// The library still gives the results that release 1.0 gave.
#include <algorithm>
#include <cmath>

#include <gtest/gtest.h>

#include "records.hpp"

namespace rnnkit::frozen {
namespace {

/// Absolute for outputs, and relative to the largest element for gradients.
struct Bounds {
  double output;
  double gradient;
};

template <class T>
constexpr Bounds kBounds = std::is_same_v<T, float> ? Bounds{4e-6, 5e-6} : Bounds{1e-12, 1e-12};

/// Wide enough for another scheme of rounding.
constexpr Bounds kInt8Bounds{0.025, 0};

Records stored(const std::string& stem) { return read_records(RNNKIT_FROZEN_DATA, stem); }

template <class T>
Tensors<T> stored_inputs(const Case& which) {
  static const Tensors<double> shared = from_words<double>(stored("inputs").at("shared"));
  return inputs_from<T>(shared, which);
}

std::vector<Isa> every_isa() {
  std::vector<Isa> isas;
  for (const Isa isa : {Isa::kBest, Isa::kPortable, Isa::kAvx2, Isa::kAvx512}) {
    if (supported(isa)) isas.push_back(isa);
  }
  return isas;
}

/// Calls verdict(call, results) for each way to compute what run_training() recorded.
template <class T, class Verdict>
void for_each_call(const Case& which, const Tensors<T>& in, Isa isa, const Verdict& verdict) {
  SCOPED_TRACE(which.name + " on " + name(isa));
  verdict("training", run_training(which, in, isa));
  if (which.shape.checkpoint_interval == 0) {
    verdict("split backward", run_training(which, in, isa, Backward::kSplit));
  }
  if (which.shape.dropout.rate == 0) {
    verdict("inference", run_inference(which, in, isa));
    verdict("prepacked", run_prepacked(which, in, isa, Precision::kFull));
  }
}

template <class T>
void expect_within(Bounds bounds, const char* call, const Tensors<T>& got, const Words& record) {
  const Tensors<T> expected = from_words<T>(record);
  for (const auto& [key, values] : got) {
    const std::vector<T>& wanted = expected.at(key);
    ASSERT_EQ(values.size(), wanted.size()) << call << ": " << key;
    double largest = 0;
    for (const double value : wanted) largest = std::max(largest, std::abs(value));
    const double bound = key[0] == 'd' ? bounds.gradient * largest : bounds.output;
    for (std::size_t i = 0; i < values.size(); ++i) {
      ASSERT_NEAR(values[i], wanted[i], bound) << call << ": " << key << "[" << i << "]";
    }
  }
}

template <class T>
void expect_stored_values() {
  const Records records = stored(kScalarName<T>);
  ASSERT_EQ(records.size(), recorded_cases().size());
  for (const Case& which : recorded_cases()) {
    for (const Isa isa : every_isa()) {
      for_each_call(which, stored_inputs<T>(which), isa, [&](const char* call, const auto& got) {
        expect_within(kBounds<T>, call, got, records.at(which.name));
      });
    }
  }
}

void expect_stored_outputs(Precision precision, Bounds bounds) {
  const Records records = stored(name(precision));
  ASSERT_EQ(records.size(), recorded_cases().size());
  for (const Case& which : recorded_cases()) {
    // No bound on int8's error holds across a jump.
    const bool jumps = which.config.activations[0][0].kind == ActivationKind::kThresholdedRelu;
    if (jumps && precision == Precision::kInt8) continue;
    for (const Isa isa : every_isa()) {
      SCOPED_TRACE(which.name + " on " + name(isa));
      const Tensors<float> got = run_prepacked(which, stored_inputs<float>(which), isa, precision);
      expect_within(bounds, "prepacked", got, records.at(which.name));
    }
  }
}

TEST(FrozenValues, Float) { expect_stored_values<float>(); }
TEST(FrozenValues, Double) { expect_stored_values<double>(); }
TEST(FrozenValues, Float16) { expect_stored_outputs(Precision::kFloat16, kBounds<float>); }
TEST(FrozenValues, BFloat16) { expect_stored_outputs(Precision::kBFloat16, kBounds<float>); }
TEST(FrozenValues, Int8) { expect_stored_outputs(Precision::kInt8, kInt8Bounds); }

}  // namespace
}  // namespace rnnkit::frozen
