#include "long/features.hpp"

#include "custom/builtin.hpp"
#include "custom/random_cell.hpp"
#include "custom/verdicts.hpp"
#include "support/streamed.hpp"

namespace rnnkit::test::dual {
namespace {

/// Most are small. Some are wide enough for int16 and for weights that are not packed.
Index draw_units(Dice& dice) {
  return dice.one_in(16) ? dice.between(31, 52) : dice.between(1, dice.one_in(4) ? 20 : 6);
}

void check(Case problem, Dice& dice) {
  const bool is_wide = problem.config.hidden_size > 20;
  const bool has_chunks = !is_wide && dice.one_in(400);
  problem.batch = {dice.between(has_chunks ? 4 : 0, is_wide ? 3 : 5),
                   has_chunks ? dice.between(60, 140) : dice.between(1, is_wide ? 2 : 4)};
  if (problem.config.direction == Direction::kForward && dice.one_in(3))
    expect_bits_of_one_call(problem, dice);
  draw_batch(problem, dice);
  expect_right_under_guard_pages(problem, dice);
}

}  // namespace

void expect_random_features_work(unsigned seed) {
  Dice dice(std::uint64_t{seed} << 32 | 2);
  const bool is_custom = !dice.one_in(3);
  const Index units = draw_units(dice), layers = dice.one_in(2) ? 1 : dice.between(1, 3);
  Config config = is_custom ? Config{Cell::kCustom, draw_units(dice), units, layers}
                            : dice.pick(builtin_configs(units, layers));
  config.direction = static_cast<Direction>(dice.between(0, 2));
  config.sum_directions = config.direction == Direction::kBidirectional && dice.one_in(2);
  config.skip_input = !is_custom && dice.one_in(2);
  if (!is_custom) return check(builtin_case(config, {}), dice);

  const bool is_published = dice.one_in(2);
  const Published cell = is_published ? dice.pick(published_cells()) : random_cell(seed);
  if (is_published) config.hidden_size = (units + 2) / 3 * 3;
  SCOPED_TRACE(cell.name);
  check(case_of(cell, config), dice);
}

}  // namespace rnnkit::test::dual
