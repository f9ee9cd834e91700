#include "custom/streamed.hpp"

#include <algorithm>

#include "custom/verdicts.hpp"
#include "support/executors.hpp"

namespace rnnkit::test::dual {

Tensors feed(Stream<float>& stream, const Problem& problem, const Data& data, Dice& dice,
             bool has_side_inputs) {
  std::map<std::string, Floats> inputs;
  for (const auto& [name, values] : data.inputs) inputs[name] = floats(values);
  std::map<std::string, std::size_t> next;
  visit_states(stream, problem,
               [&](const std::string& name, float& value) { value = inputs[name][next[name]++]; });

  Floats y(data.output_grads.at("y").size());
  for (Index time = 0, steps = 0; time < problem.steps; time += steps) {
    steps = std::min(time < 3 ? time : dice.between(2, problem.steps), problem.steps - time);
    steps = std::max<Index>(steps, 1);
    const Index row = time * problem.sequences;
    std::vector<const float*> sides;
    sides.reserve(problem.side_inputs.size());
    for (const Declared& side : problem.side_inputs)
      sides.push_back(has_side_inputs
                          ? inputs[side.name].data() + (side.is_per_sequence ? 0 : row * side.width)
                          : nullptr);
    stream.process(inputs["x"].data() + row * problem.config.input_size,
                   y.data() + row * problem.y_width(), steps,
                   has_side_inputs || dice.one_in(2) ? sides.data() : nullptr);
  }
  Tensors results = {{"y", Values(y.begin(), y.end())}};
  visit_states(stream, problem,
               [&](const std::string& name, float value) { results[name].push_back(value); });
  return results;
}

void expect_bits_of_one_call(const Problem& problem, Dice& dice) {
  const Data data = with_shared_side_inputs(problem, random_data(problem, dice));
  ThreadExecutor threads(3);
  for (const Precision precision :
       {Precision::kFull, dice.pick(std::array{Precision::kFloat16, Precision::kBFloat16,
                                               Precision::kInt8, Precision::kInt16})}) {
    Config config = problem.config;
    config.precision = precision;
    How how{true, precision, Isa::kBest, Pass::kInference};
    SCOPED_TRACE(testing::Message() << how << ", N = " << problem.sequences);
    Stream<float> stream;
    ASSERT_STREQ(open(stream, config, floats(data.inputs.at("params")),
                      {problem.sequences, dice.one_in(3) ? eager(threads) : Runtime{}})
                     .message(),
                 "");
    EXPECT_TRUE(have_same_bits(feed(stream, problem, data, dice), run(problem, data, how)));
    if (problem.side_inputs.empty()) continue;
    how.side_rows = SideRows::kEmpty;
    EXPECT_TRUE(have_same_bits(feed(stream, problem, data, dice, false), run(problem, data, how)));
  }
}

}  // namespace rnnkit::test::dual
