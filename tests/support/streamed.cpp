#include "support/streamed.hpp"

#include <algorithm>

#include "support/call.hpp"
#include "support/compare.hpp"
#include "support/executors.hpp"

namespace rnnkit::test {
namespace {

/// Calls visit(state, value) for the values of each state, in the order of a dense tensor.
template <class T, class Visit>
void visit_states(Stream<T>& stream, const Case& problem, const Visit& visit) {
  const Index sequences = problem.batch.batch_size;
  for (std::size_t state = 0; state < problem.state_count(); ++state) {
    for (Index row = 0; row < problem.config.num_layers * sequences; ++row) {
      const Span<T> values =
          stream.state(static_cast<Index>(state), row / sequences, row % sequences);
      ASSERT_EQ(static_cast<Index>(values.count), problem.width(nth(kHx, state)));
      for (std::size_t unit = 0; unit < values.count; ++unit) visit(state, values.data[unit]);
    }
  }
}

template <class T>
void expect_bits_in(const Example& example, Options options, Dice& dice) {
  SCOPED_TRACE(testing::Message() << example.problem << ", " << options);
  Config config = example.problem.config;
  config.precision = options.precision;
  options.runtime.isa = options.target.isa;
  Stream<T> stream;
  ASSERT_STREQ(stream
                   .open(config, converted<T>(example.data[kParams]),
                         {example.problem.batch.batch_size, options.runtime})
                   .message(),
               "");
  // Training never takes the fused kernels.
  if (options.precision == Precision::kFull) options.pass = Pass::kForwardTraining;
  for (const SideRows rows : {SideRows::kShared, SideRows::kEmpty}) {
    EXPECT_TRUE(same_bits(feed(stream, example, rows, dice), run(example, options.with(rows))));
    if (example.problem.side_inputs.empty()) break;
  }
}

}  // namespace

template <class T>
Results feed(Stream<T>& stream, const Example& example, SideRows side_rows, Dice& dice) {
  const Case& problem = example.problem;
  std::array<std::vector<T>, kInputCount> given;
  for (const Input input : problem.inputs()) given[input] = converted<T>(example.data[input]);
  std::array<std::size_t, kMostOfAKind> next{};
  visit_states(stream, problem,
               [&](std::size_t state, T& value) { value = given[nth(kHx, state)][next[state]++]; });

  std::vector<T>& y = given[problem.width(kX) == problem.width(kDy) ? kX : kDy];
  const Index steps = problem.batch.seq_length;
  for (Index step = 0, count = 0; step < steps; step += count) {
    count = std::min(steps - step, dice.between(0, dice.one_in(3) ? steps : 3));
    const Index row = step * problem.batch.batch_size;
    const auto rows_of = [&](Input input) {
      return given[input].data() + (problem.has_steps(input) ? row * problem.width(input) : 0);
    };
    std::vector<const T*> sides(problem.side_inputs.size());
    const bool is_empty = side_rows == SideRows::kEmpty;
    for (std::size_t side = 0; side < sides.size() && !is_empty; ++side)
      sides[side] = rows_of(nth(kSide, side));
    stream.process(rows_of(kX), y.data() + row * problem.width(kDy), count,
                   is_empty && dice.one_in(2) ? nullptr : sides.data());
  }
  Results results{Values(y.begin(), y.end())};
  visit_states(stream, problem,
               [&](std::size_t state, T value) { results[nth(kHy, state)].push_back(value); });
  return results;
}

template decltype(feed<float>) feed<float>;

void expect_bits_of_one_call(const Example& example, const Options& options, Dice& dice) {
  (options.target.scalar == Scalar::kFloat ? expect_bits_in<float>
                                           : expect_bits_in<double>)(example, options, dice);
}

void expect_bits_of_one_call(Case problem, Dice& dice) {
  problem.seed = static_cast<unsigned>(dice.bits());
  const Example example = example_without_reference(problem, Scalar::kFloat);
  ThreadExecutor threads(3);
  for (const Precision precision : {Precision::kFull, dice.pick(kNarrowPrecisions)}) {
    const Options options = Options{}.in(precision).with(Pass::kInference);
    expect_bits_in<float>(example, dice.one_in(3) ? options.with(eager(threads)) : options, dice);
  }
}

}  // namespace rnnkit::test
