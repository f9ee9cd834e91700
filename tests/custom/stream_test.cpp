// A Stream with a custom cell, or with skip_input.
#include <optional>
#include <utility>

#include <gmock/gmock.h>

#include "custom/builtin.hpp"
#include "custom/published.hpp"
#include "custom/streamed.hpp"
#include "custom/verdicts.hpp"

namespace rnnkit::test::dual {
namespace {

TEST(CustomStream, HasTheBitsOfOneLongCall) {
  Dice dice(1);
  for (const Published& published : published_cells()) {
    SCOPED_TRACE(published.name);
    const Defined model(published, {Cell::kCustom, 7, 33, 2});
    expect_bits_of_one_call(model.problem(9, 1), dice);
    expect_bits_of_one_call(model.problem(70, 9), dice);  // More than a Stream takes at once.
  }
}

TEST(CustomStream, SoHasABuiltInCellWithSkipInput) {
  Dice dice(2);
  for (const Index layers : {1, 2}) {
    for (Config config : builtin_configs(layers == 1 ? 16 : 35, layers)) {
      config.skip_input = true;
      for (const Index sequences : {1, 2, 9})
        expect_bits_of_one_call({config, builtin_reference(config), 9, sequences}, dice);
    }
  }
}

TEST(CustomStream, ResetsEveryStateOfOneSequence) {
  const Defined model(published_cell("slstm"), {Cell::kCustom, 2, 3, 2});
  const Problem problem = model.problem(0, 2);
  Stream<float> stream;
  ASSERT_TRUE(open(stream, model.config, Floats(param_count(model.config)), {2}).ok());
  visit_states(stream, problem, [](const std::string&, float& value) { value = 1; });
  stream.reset(1);
  int count = 0;
  visit_states(stream, problem, [&](const std::string& name, float value) {
    EXPECT_EQ(value, count++ / 3 % 2 == 0 ? 1.0F : 0.0F) << name;
  });
  EXPECT_EQ(count, 48);
  EXPECT_EQ(stream.state(1, 1, 1).data, stream.c(1, 1).data);
  EXPECT_EQ(stream.state(4).count, 0U);
  EXPECT_EQ(stream.state(-1).count, 0U);
}

TEST(CustomStream, KeepsItsCellAlive) {
  Dice dice(3);
  std::optional<Defined> model(std::in_place, published_cell("augru"),
                               Config{Cell::kCustom, 4, 6, 2});
  Problem problem = model->problem(6, 2);
  const Data data = with_shared_side_inputs(problem, random_data(problem, dice));
  const Tensors expected = run(problem, data, {true});
  const std::weak_ptr cell = std::exchange(problem.config.custom_cell, nullptr);

  Stream<float> first, sibling;
  ASSERT_TRUE(open(first, model->config, floats(data.inputs.at("params")), {2}).ok());
  model.reset();
  ASSERT_FALSE(cell.expired());
  ASSERT_TRUE(sibling.open(first, {2}).ok());
  first = {};
  Stream<float> copy = sibling;
  sibling = {};
  ASSERT_FALSE(cell.expired());
  EXPECT_TRUE(have_same_bits(feed(copy, problem, data, dice), expected));
  copy = {};
  EXPECT_TRUE(cell.expired());
}

}  // namespace
}  // namespace rnnkit::test::dual
