// The built-in cells with skip_input, sum_directions and a mask.
#include "custom/builtin.hpp"
#include "custom/verdicts.hpp"

namespace rnnkit::test::dual {
namespace {

struct Size {
  Index units, layers, steps, sequences;
};

/// So few rows that weights are read where they lie; a stack with vector tails; enough units for
/// int16; and enough rows for several chunks and checkpoints.
constexpr Size kSizes[] = {
    {17, 1, 1, 1}, {33, 2, 2, 1}, {19, 3, 5, 3}, {36, 1, 3, 5}, {3, 2, 7, 90}};

/// For each cell and size, in a random direction.
template <class Adjust, class Draw>
void check_each(std::uint64_t seed, const Adjust& adjust_config, const Draw& draw) {
  Dice dice(seed);
  for (const Size& size : kSizes) {
    int number = 0;
    for (Config config : builtin_configs(size.units, size.layers)) {
      SCOPED_TRACE(testing::Message() << "H = " << size.units << ", config " << number++);
      config.direction = static_cast<Direction>(dice.between(0, 2));
      adjust_config(config, dice);
      Case problem = builtin_case(config, {size.steps, size.sequences});
      draw(problem, dice);
      expect_right_in_every_way(problem, dice);
      if (testing::Test::HasFailure()) return;
    }
  }
}

void draw_options(Config& config, Dice& dice) {
  config.skip_input = dice.one_in(3);
  config.sum_directions = config.direction == Direction::kBidirectional && dice.one_in(2);
}

/// Leaves a single sequence whole.
void draw_larger_batch(Case& problem, Dice& dice) {
  if (problem.batch.batch_size > 1) draw_batch(problem, dice);
}

TEST(BuiltInOptions, SkipInputAddsXToEveryGate) {
  check_each(
      1, [](Config& config, Dice&) { config.skip_input = true; }, draw_larger_batch);
}

TEST(BuiltInOptions, DirectionsAreSummed) {
  const auto sum = [](Config& config, Dice& dice) {
    config.direction = Direction::kBidirectional;
    config.sum_directions = true;
    config.skip_input = dice.one_in(3);
  };
  check_each(2, sum, draw_larger_batch);
}

TEST(BuiltInOptions, AMaskMayHaveHoles) {
  check_each(3, draw_options, [](Case& problem, Dice& dice) {
    draw_larger_batch(problem, dice);
    draw_mask(problem, dice);
  });
}

TEST(BuiltInOptions, AMaskMayPadOnTheLeft) {
  check_each(4, draw_options, [](Case& problem, Dice& dice) {
    std::vector<Index> starts(static_cast<std::size_t>(problem.batch.batch_size));
    for (Index& start : starts) start = dice.between(0, problem.batch.seq_length);
    for (Index time = 0; time < problem.batch.seq_length; ++time) {
      for (const Index start : starts) problem.mask.push_back(time >= start);
    }
    if (dice.one_in(2)) problem.batch.dropout = {0.5, dice.bits()};
  });
}

}  // namespace
}  // namespace rnnkit::test::dual
