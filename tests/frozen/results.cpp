// The library still gives the results that release 1.0 gave.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

#include <gmock/gmock.h>

#include "frozen/cases.hpp"
#include "support/call.hpp"
#include "support/compare.hpp"

namespace rnnkit::test {
namespace {

/// Tensors by name, each in its batch's layout.
using Record = std::map<std::string, Values>;

/// Each line of a file in data/ is a record's name, a tensor's name, and then hexadecimal words:
/// the IEEE 754 bits of each value.
template <class T>
std::map<std::string, Record> read_records(const std::string& stem) {
  std::ifstream file(RNNKIT_FROZEN_DATA "/" + stem + ".txt");
  std::map<std::string, Record> records;
  for (std::string line, record, key; std::getline(file, line);) {
    std::istringstream fields(line);
    fields >> record >> key >> std::hex;
    for (std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t> word = 0;
         fields >> word;) {
      T value = 0;
      std::memcpy(&value, &word, sizeof value);
      records[record][key].push_back(value);
    }
  }
  return records;
}

/// From the start of a stored tensor.
Values canonical(const Case& problem, Input like, const Values& stored) {
  Values values(problem.size(like));
  for (const Run& run : place(problem, like, 0).runs) {
    for (Index index = 0; index < run.count; ++index)
      values[static_cast<std::size_t>(run.canonical + index)] =
          stored.at(static_cast<std::size_t>(run.stored + index));
  }
  return values;
}

/// Calls check(example, isa) for each case, with the results of one file, on each instruction set.
template <class T, class Check>
void for_each_record(const std::string& stem, bool has_gradients, const Check& check) {
  const Record inputs = read_records<double>("inputs").at("shared");
  const auto records = read_records<T>(stem);
  ASSERT_EQ(records.size(), recorded_cases().size());
  for (const NamedCase& problem : recorded_cases()) {
    SCOPED_TRACE(problem.name);
    Example example;
    example.problem = static_cast<const Case&>(problem);
    for (const Output output : kOutputs) {
      const Input like = counterpart(output);
      if (!problem.computes(output)) continue;
      example.data[like] = canonical(problem, like, inputs.at(like == kParams ? "w" : name(like)));
      if (is_gradient(output) && !has_gradients) continue;
      const Values& stored = records.at(problem.name).at(like == kParams ? "dw" : name(output));
      ASSERT_EQ(static_cast<Index>(stored.size()), place(problem, like, 0).size) << name(output);
      example.expected[output] = canonical(problem, like, stored);
    }
    for (const Isa isa : {Isa::kBest, Isa::kPortable, Isa::kAvx2, Isa::kAvx512}) {
      if (supported(isa)) check(example, isa);
    }
  }
}

template <class T>
void expect_stored_values(const char* stem, Scalar scalar) {
  for_each_record<T>(stem, true, [&](const Example& example, Isa isa) {
    const Batch& batch = example.problem.batch;
    Options options{{isa, scalar}};
    EXPECT_TRUE(batch.dropout.rate == 0 ? matches_reference_in_every_pass(example, options)
                                        : matches_reference(example, options));
    options.split = batch.checkpoint_interval == 0;
    EXPECT_TRUE(matches_reference(example, options));
  });
}

void expect_stored_outputs(Precision precision, double bound) {
  for_each_record<float>(rnnkit::name(precision), false, [&](const Example& example, Isa isa) {
    // No bound on int8's error holds across a jump.
    if (precision == Precision::kInt8 && allowed_int8_error(example) == kInfinity) return;
    const Results results = run(example, Options{{isa}}.prepacked_in(precision));
    for (const Output output : kForwardOutputs) {
      if (!example.problem.computes(output)) continue;
      EXPECT_THAT(results[output],
                  testing::Pointwise(testing::DoubleNear(bound), example.expected[output]))
          << name(output) << " on " << rnnkit::name(isa);
    }
  });
}

TEST(FrozenValues, Float) { expect_stored_values<float>("float", Scalar::kFloat); }
TEST(FrozenValues, Double) { expect_stored_values<double>("double", Scalar::kDouble); }
TEST(FrozenValues, Float16) { expect_stored_outputs(Precision::kFloat16, 4e-6); }
TEST(FrozenValues, BFloat16) { expect_stored_outputs(Precision::kBFloat16, 4e-6); }
// Wide enough for another scheme of rounding.
TEST(FrozenValues, Int8) { expect_stored_outputs(Precision::kInt8, 0.025); }

}  // namespace
}  // namespace rnnkit::test
