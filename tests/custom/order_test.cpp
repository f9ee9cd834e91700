// What one expression declares is numbered from left to right, whichever way the compiler goes.
#include <gmock/gmock.h>

#include <rnnkit/cells.hpp>

#include "custom/published.hpp"

namespace rnnkit::test {
namespace {

using Builder = CellBuilder&;

/// The parameters of a cell whose new h is this term, with a letter for each.
std::string order_of(const std::function<Value(Builder, const Value& h)>& term) {
  Config config{Cell::kCustom, 4, 4};
  const Status status = CustomCell::define(config, [&](Builder cell) {
    const Value h = cell.state("h", 4);
    cell.update(h, term(cell, h) + cell.x());
  });
  std::string letters = status.message();
  for (const std::string& name : param_names(config)) letters += name.back();
  return letters;
}

#define EXPECT_ORDER(letters, ...)                                                      \
  EXPECT_EQ(order_of([](Builder c, const Value& h) -> Value { __VA_ARGS__; }), letters) \
      << #__VA_ARGS__

/// Declares two things, in statements of its own.
Value biased(Builder c, const char* weights, const char* bias, const Value& operand) {
  const Value product = c.product(weights, operand, 4);
  const Value sum = c.vector(bias, 4) + product;
  return tanh(sum) * sum;
}

TEST(Declarations, InOneExpressionGoFromLeftToRight) {
  EXPECT_ORDER("wr", return c.product("w", c.x(), 4) + c.product("r", h, 4));
  EXPECT_ORDER(
      "zyxw", return c.vector("z", 4) * c.vector("y", 4) - c.vector("x", 4) / c.product("w", h, 4));
  EXPECT_ORDER("zyx", return relu(c.vector("z", 4)) *
                             -abs(softplus(c.vector("y", 4) + c.product("x", h, 4))));
  EXPECT_ORDER("zyx",
               return max(c.vector("z", 4), c.product("x", c.product("y", h, 8).slice(1, 2), 4)));
  EXPECT_ORDER("zyx", return concat(c.vector("z", 1), c.product("y", h, 2), 2 * c.vector("x", 1)));
  EXPECT_ORDER("zyx", return concat({c.vector("z", 1), c.product("y", h, 2), c.vector("x", 1)}));
  EXPECT_ORDER("zyxw", return select(c.vector("z", 4) > c.product("y", h, 4), c.vector("x", 4),
                                     c.vector("w", 4)));
  EXPECT_ORDER("zy", return c.vector("z", 4) * h + c.vector("y", 4) * c.vector("z", 4));
}

TEST(Declarations, InFunctionsThatOneExpressionCallsDoToo) {
  EXPECT_ORDER("zyxw", return biased(c, "z", "y", c.x()) + biased(c, "x", "w", h));
  EXPECT_ORDER("zzyy", return cells::affine(c, "z", c.x(), 4) + cells::affine(c, "y", h, 4));
  EXPECT_ORDER("zyxx", return c.vector("z", 4) + cells::normalised(c, "x", c.product("y", h, 4)));
}

TEST(Declarations, InSeparateStatementsKeepTheirOrder) {
  EXPECT_ORDER("zy", const Value z = c.product("z", h, 4); const Value y = c.vector("y", 4);
               return y + z);
  EXPECT_ORDER("zy", const Value z = c.product("z", h, 4); return c.vector("y", 4) + tanh(z));
  EXPECT_ORDER("zy", const auto parts = c.product("z", h, 8).split<2>();
               return c.vector("y", 4) * (parts[0] + parts[1]));
  EXPECT_ORDER("zy", c.vector("z", 4); c.vector("y", 4);
               return c.vector("y", 4) * h + c.vector("z", 4));
  EXPECT_ORDER("zyx", Value sum = h; for (const char* name
                                          : {"z", "y", "x"}) sum = c.vector(name, 4) + tanh(sum);
               return sum);
}

TEST(Declarations, OfStatesAndSideInputsFollowTheSameRule) {
  Config config{Cell::kCustom, 4, 4};
  const Definition definition = [](Builder c) {
    const Value total = sum(c.state("a", 2)) * c.step_input("p", 1) +
                        sum(c.state("b", 3)) * c.sequence_input("q", 1);
    c.update(c.state("a", 2), total);
    c.update(c.state("b", 3), sum(c.x()));
  };
  ASSERT_STREQ(CustomCell::define(config, definition).message(), "");
  EXPECT_THAT(state_widths(config), testing::ElementsAre(2, 3));
  EXPECT_THAT(side_input_shapes(config), testing::ElementsAre(testing::FieldsAre("p", 1, false),
                                                              testing::FieldsAre("q", 1, true)));
}

}  // namespace
}  // namespace rnnkit::test
