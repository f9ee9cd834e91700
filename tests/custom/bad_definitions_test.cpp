// A definition that makes no sense, or is too large, is refused with the reason.
#include <limits>
#include <string>

#include <gmock/gmock.h>

#include "custom/published.hpp"
#include "support/refusals.hpp"

namespace rnnkit::test {
namespace {

const Config kSizes{Cell::kCustom, 3, 4};

void expect_bad_cell(const char* message, const Definition& definition, Code code = kInvalid,
                     Config config = kSizes) {
  SCOPED_TRACE(message);
  expect_status(CustomCell::define(config, definition), code, message);
  EXPECT_EQ(config.custom_cell, nullptr);
}

using Term = std::function<Value(CellBuilder&, Value)>;

/// A sound cell, but for a term that is made from the builder and h. x has a width of 3, and h
/// of 4.
Definition with_term(const Term& term) {
  return [term](CellBuilder& cell) {
    const Value h = cell.state("h", 4);
    const Value input = cell.product("w", cell.x(), 4);
    cell.update(h, input + sum(term(cell, h)));
  };
}

void expect_bad_term(const char* message, const Term& term, Code code = kInvalid) {
  expect_bad_cell(message, with_term(term), code);
}

using Builder = CellBuilder&;

TEST(BadDefinitions, AnOperationByNameIsCheckedLikeAnyOther) {
  expect_bad_term("there is no operation plus", [](Builder c, Value h) {
    return c.apply("plus", {h, h});
  });
  expect_bad_term("add cannot have 1 operands",
                  [](Builder c, Value h) { return c.apply("add", {h}); });
}

TEST(BadDefinitions, AnAxisThatDoesNotFitIsNamedWithTheOperation) {
  expect_bad_term("reduce_sum cannot take 3 values at a time from a width of 4",
                  [](Builder, Value h) { return reduce_sum(h, 3); });
  expect_bad_term("reduce_max cannot take 0 values",
                  [](Builder, Value h) { return reduce_max(h, 0); });
  expect_bad_term("reduce_sum, from a width of 4 to 2, cannot have a stride of 4",
                  [](Builder, Value h) { return reduce_sum(h, 2, 4); });
  expect_bad_term("repeat, from a width of 4 to 8, cannot have a stride of 3",
                  [](Builder, Value h) { return repeat(h, 2, 3); });
  expect_bad_term("transpose, from a width of 4 to 4, cannot have a stride of 0",
                  [](Builder, Value h) { return transpose(h, 0); });
  expect_bad_term("repeat has a width of 0", [](Builder, Value h) { return tile(h, -1); });
  expect_bad_term(
      "repeat has a width of", [](Builder, Value h) { return tile(h, INT64_MAX); },
      Code::kOverflow);
}

TEST(BadDefinitions, WidthsThatDoNotFitAreNamedWithTheOperation) {
  expect_bad_term("add has operands of widths 4 and 3",
                  [](Builder c, Value h) { return h + c.x(); });
  expect_bad_term("subtract has operands of widths 3 and 4",
                  [](Builder c, Value h) { return c.x() - h; });
  expect_bad_term("multiply has operands of widths 4 and 3",
                  [](Builder c, Value h) { return h * c.x(); });
  expect_bad_term("divide has operands of widths 4 and 3",
                  [](Builder c, Value h) { return h / c.x(); });
  expect_bad_term("min has operands of widths 4 and 3",
                  [](Builder c, Value h) { return min(h, c.x()); });
  expect_bad_term("max has operands of widths 4 and 3",
                  [](Builder c, Value h) { return max(h, c.x()); });
  expect_bad_term("select has operands of widths 4 and 3",
                  [](Builder c, Value h) { return select(h <= 0, 1, c.x()); });
  expect_bad_term("split cannot cut a width of 4 into 3",
                  [](Builder, Value h) { return h.split<3>()[0]; });
  expect_bad_term("slice of 3 values from 2 is outside a width of 4",
                  [](Builder, Value h) { return h.slice(2, 3); });
  expect_bad_term("slice of 1 values from -1", [](Builder, Value h) { return h.slice(-1, 1); });
  expect_bad_term("slice has a width of 0", [](Builder, Value h) { return h.slice(1, 0); });
  expect_bad_term("vector v has a width of -2", [](Builder c, Value) { return c.vector("v", -2); });
  expect_bad_term("product r, from a width of 4 to 6, cannot have 3 equal blocks",
                  [](Builder c, Value h) { return c.product("r", h, 6, 3); });
  expect_bad_term("from a width of 4 to 3, cannot have 2",
                  [](Builder c, Value h) { return c.product("r", h, 3, 2); });
  expect_bad_term("cannot have 0 equal blocks",
                  [](Builder c, Value h) { return c.product("r", h, 4, 0); });
  expect_bad_cell("update has operands of widths 4 and 3",
                  [](Builder c) { c.update(c.state("h", 4), c.x()); });
  expect_bad_cell("update has operands of widths 1 and 3",
                  [](Builder c) { c.update(c.state("h", 1), c.x()); });
}

TEST(BadDefinitions, NamesMustBePlainAndMeanOneThing) {
  for (const std::string& name : {std::string(), std::string("a b"), std::string(49, 'a')})
    expect_bad_term("vector needs a name of 1 to 48",
                    [&](Builder c, Value) { return c.vector(name, 4); });
  expect_bad_term("h names both a state and a vector",
                  [](Builder c, Value) { return c.vector("h", 4); });
  expect_bad_term("product w is used with two shapes, of widths 3 and 4",
                  [](Builder c, Value h) { return c.product("w", h, 4); });
  expect_bad_term("state h is used with two shapes, of widths 4 and 5",
                  [](Builder c, Value) { return c.state("h", 5); });
}

TEST(BadDefinitions, OnlyTheFirstDeclarationOfANameGivesItsValue) {
  const auto twice = [](auto declare, double first, double second) -> Term {
    return [=](Builder c, Value) {
      (c.*declare)("g", 4, first);
      return (c.*declare)("g", 4, second);
    };
  };
  const double none = std::numeric_limits<double>::quiet_NaN();
  expect_bad_term("vector g is given the value 2, but not where it is first declared",
                  twice(&CellBuilder::vector, 1, 2));
  expect_bad_term("step_input g is given the value 1, but",
                  twice(&CellBuilder::step_input, none, 1));
  for (const Term& term : {twice(&CellBuilder::vector, 1, 1), twice(&CellBuilder::vector, 1, none),
                           twice(&CellBuilder::step_input, none, 0)}) {
    Config config = kSizes;
    EXPECT_STREQ(CustomCell::define(config, with_term(term)).message(), "");
  }
}

TEST(BadDefinitions, ArgumentsMustMakeSense) {
  expect_bad_term("a constant is NaN", [](Builder, Value h) { return h + kNan; });
  expect_bad_term("layer_norm has an epsilon of -1",
                  [](Builder, Value h) { return layer_norm(h, -1); });
  expect_bad_term("rms_norm has an epsilon of", [](Builder, Value h) { return rms_norm(h, kNan); });
  expect_bad_term("activate is given no kind", [](Builder, Value h) { return activate(h, {}); });
  expect_bad_term("activate",
                  [](Builder, Value h) { return activate(h, {ActivationKind::kAffine}); });
  expect_bad_term("add is given a Value that is not from this definition",
                  [](Builder, Value h) { return h + Value(); });
  expect_bad_term("not from this definition", [](Builder, Value) { return concat({}); });

  Value kept;  // From the first layer's run of the definition.
  expect_bad_cell("in layer 1, add is given a Value that is not from",
                  with_term([&](Builder c, Value h) {
                    if (c.x().width() == 3) kept = h;
                    return h + kept;
                  }),
                  kInvalid, {Cell::kCustom, 3, 4, 2});
}

TEST(BadDefinitions, ACellMustBeWhole) {
  expect_bad_cell("the cell has no state", [](Builder) {});
  expect_bad_cell("no state depends on x", [](Builder c) { c.update(c.state("h", 4), 1); });
  expect_bad_term("the state c is never updated", [](Builder c, Value) { return c.state("c", 4); });
  expect_bad_term("the state h is updated twice",
                  [](Builder c, Value h) { return c.update(h, h), h; });
  expect_bad_term("update is given a Value that is no state",
                  [](Builder c, Value h) { return c.update(tanh(h), h), h; });
  expect_bad_term("no state depends on the parameter v",
                  [](Builder c, Value h) { return c.vector("v", 4), h; });
}

TEST(BadDefinitions, TheLayersMustHaveTheSameStatesAndSideInputs) {
  const Config stack{Cell::kCustom, 3, 4, 2};
  expect_bad_cell("step_input s has a width of 3 in the first layer, but step_input s has 4",
                  with_term([](Builder c, Value) { return c.step_input("s", c.x().width()); }),
                  kInvalid, stack);
  expect_bad_cell("the layers differ in their number", with_term([](Builder c, Value h) {
                    return c.x().width() == 3 ? h : c.step_input("s", 1);
                  }),
                  kInvalid, stack);
}

TEST(BadDefinitions, TheConfigMustSuitACustomCell) {
  const Definition sound = with_term([](Builder, Value h) { return h; });
  expect_bad_cell("cell is a built-in one", sound, kInvalid, {Cell::kLstm, 3, 4});
  expect_bad_cell("input_size", sound, kInvalid, {Cell::kCustom, 0, 4});
  Config config = kSizes;
  config.skip_input = true;
  expect_bad_cell("skip_input", sound, Code::kUnsupported, config);
  config = kSizes;
  config.peephole = true;
  expect_bad_cell("peephole", sound, Code::kUnsupported, config);
}

/// `count` times `more` is the most that a cell may have.
void expect_limit(const char* message, int count,
                  const std::function<Value(Builder, Value, const std::string&)>& more) {
  const auto repeated = [&](int times) {
    return with_term([&more, times](Builder cell, Value value) {
      for (int number = 0; number < times; ++number)
        value = more(cell, value, "n" + std::to_string(number));
      return value;
    });
  };
  Config config = kSizes;
  EXPECT_STREQ(CustomCell::define(config, repeated(count)).message(), "");
  expect_bad_cell(message, repeated(count + 1), Code::kOverflow);
}

TEST(BadDefinitions, EachLimitIsExact) {
  using Name = const std::string&;
  // with_term itself has six operations, a state and a product.
  expect_limit("more than 2048 operations", 2042, [](Builder, Value v, Name) { return tanh(v); });
  expect_limit("more than 8192 operands", 8, [](Builder, Value v, Name) {
    return concat(std::vector<Value>(1000, v)).slice(0, 4);
  });
  expect_limit("more than 8 states", 7,
               [](Builder c, Value v, Name name) { return c.update(c.state(name, 4), v), v; });
  expect_limit("more than 8 side inputs", 8,
               [](Builder c, Value v, Name name) { return v + c.step_input(name, 1); });
  expect_limit("more than 256 products", 255,
               [](Builder c, Value v, Name name) { return c.product(name, v, 4); });
  expect_limit("counting blocks", 63,
               [](Builder c, Value v, Name name) { return c.product(name, v, 4, 4); });
}

TEST(BadDefinitions, HugeWidthsAreRefused) {
  constexpr Index kWidest = 8 * kMaxFeatures;
  expect_bad_term(
      "vector v has a width of 8388609, outside [1, 8388608]",
      [](Builder c, Value) { return c.vector("v", kWidest + 1); }, Code::kOverflow);
  expect_bad_term(
      "concat has a width of 8388612",
      [](Builder c, Value h) { return concat(c.vector("v", kWidest), h); }, Code::kOverflow);
  expect_bad_term(
      "product r has a width of",
      [](Builder c, Value h) { return c.product("r", h, std::numeric_limits<Index>::max()); },
      Code::kOverflow);
  expect_bad_term(
      "weights", [](Builder c, Value) { return c.product("r", c.vector("v", kWidest), kWidest); },
      Code::kOverflow);
}

TEST(BadDefinitions, ARefusalKeepsTheCellThatWasThere) {
  Config config = kSizes;
  ASSERT_TRUE(CustomCell::define(config, with_term([](Builder, Value h) { return h; })).ok());
  const std::weak_ptr before = config.custom_cell;
  EXPECT_FALSE(CustomCell::define(config, [](Builder) {}).ok());
  ASSERT_FALSE(before.expired());
  EXPECT_EQ(config.custom_cell, before.lock());
}

}  // namespace
}  // namespace rnnkit::test
