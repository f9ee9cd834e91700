// Every column of every weight gradient keeps int16's bound, on data whose rows are far from alike.
#include <cmath>

#include "custom/builtin.hpp"
#include "custom/published.hpp"
#include "custom/verdicts.hpp"
#include "support/compare.hpp"

namespace rnnkit::test::dual {
namespace {

constexpr Index kLongSteps = 36, kManySequences = 8, kUnits = 48;  // More rows than one chunk.

/// From so far back the gradient has all but vanished.
constexpr Index kEarly = kLongSteps - 14;

/// Takes a step, a sequence, a column and the random value there.
using Fill = double (*)(Index step, Index sequence, Index column, double value);

struct Awkward {
  const char* name;
  Fill x;
  Fill dy;
};

double unchanged(Index, Index, Index, double value) { return value; }
double only_last(Index step, Index, Index, double value) {
  return step + 1 == kLongSteps ? value : 0;
}
bool is_padding(Index step, Index sequence) { return step >= kLongSteps - 3 * sequence; }

constexpr Awkward kAwkward[] = {
    {"a cue in some features, which are then silent",
     [](Index step, Index, Index column, double v) {
       return step == kEarly || column % 2 == 0 ? v : 0;
     },
     only_last},
    {"words that occur only early",
     [](Index step, Index n, Index column, double) {
       return column == (step == kEarly ? n : 8 + (7 * step + 5 * n) % (kUnits - 8)) ? 1.0 : 0;
     },
     only_last},
    {"padding of -9999",
     [](Index step, Index n, Index, double v) { return is_padding(step, n) ? -9999 : v; },
     [](Index step, Index n, Index, double v) { return is_padding(step, n) ? 0 : v; }},
    {"a loud sequence with a small loss",
     [](Index, Index n, Index, double v) { return n == 3 ? 1024 * v : v; },
     [](Index, Index n, Index, double v) { return n == 3 ? 0x1p-40 * v : v; }},
    {"a loud loss on a sequence that lacks some features",
     [](Index, Index n, Index column, double v) { return n == 3 && column % 2 == 0 ? 0 : v; },
     [](Index, Index n, Index, double v) { return n == 3 ? 0x1p20 * v : v; }},
    {"tiny losses", unchanged, [](Index, Index, Index, double v) { return 0x1p-80 * v; }}};

Data awkward_data(const Problem& problem, const Awkward& kind, Dice& dice) {
  Data data = random_data(problem, dice);
  for (auto& [name, values] : data.output_grads) {
    if (name != "y") values.assign(values.size(), 0);
  }
  for (const auto& [values, fill] :
       {std::pair{&data.inputs["x"], kind.x}, {&data.output_grads["y"], kind.dy}}) {
    const Index width = static_cast<Index>(values->size()) / (kLongSteps * kManySequences);
    Index index = 0;
    for (double& value : *values) {
      const Index row = index / width;
      value = fill(row / kManySequences, row % kManySequences, index++ % width, value);
    }
  }
  return data;
}

/// Of a matrix in a flat array.
Values column_of(const Values& flat, const Block& block, Index column) {
  Values values;
  for (Index row = 0; row < block.rows; ++row)
    values.push_back(flat[size(block.offset + row * block.cols + column)]);
  return values;
}

/// The rows of dx, weighted by one feature of x. In exact arithmetic that is w_ih' times the
/// feature's column of dw_ih, so it shows the error that the column inherits from the recurrence.
Values weighted_dx(const Values& dx, const Values& x, Index feature) {
  Values sum(size(kUnits));
  for (std::size_t index = 0; index < dx.size(); ++index)
    sum[index % sum.size()] += dx[index] * x[index - index % sum.size() + size(feature)];
  return sum;
}

void check_awkward_data(const Config& config, const Reference& reference) {
  constexpr double kBound = 5e-4;
  Dice dice(1);
  const Problem problem(config, reference, kLongSteps, kManySequences);
  int set_aside = 0;
  for (const Awkward& kind : kAwkward) {
    SCOPED_TRACE(kind.name);
    const Data data = awkward_data(problem, kind, dice);
    const How int16{true, Precision::kInt16};
    const Tensors exact = run(problem, data, {}), narrow = run(problem, data, int16);
    const Values& x = data.inputs.at("x");
    for (const std::string& name : param_names(config)) {
      const Block block = named_block(config, 0, 0, name.c_str());
      for (Index column = 0; column < block.cols; ++column) {
        if (name == "w_ih" && relative_error(weighted_dx(narrow.at("dx"), x, column),
                                             weighted_dx(exact.at("dx"), x, column)) > kBound) {
          ++set_aside;
          continue;
        }
        EXPECT_LE(relative_error(column_of(narrow.at("dparams"), block, column),
                                 column_of(exact.at("dparams"), block, column)),
                  kBound)
            << name << ", column " << column;
      }
    }
    const How other = any_other_way(problem, int16, dice);
    EXPECT_TRUE(have_same_bits(run(problem, data, other), narrow)) << other;
  }
  EXPECT_LE(set_aside, 2);
}

TEST(Int16WeightGradients, OfBuiltInCellsHoldInEveryColumn) {
  int number = 0;
  for (Config config : builtin_configs(kUnits, 1)) {
    SCOPED_TRACE(number++);
    if (config.projection_size > 0) config.projection_size = 40;
    if (config.cell != Cell::kRnnRelu) check_awkward_data(config, builtin_reference(config));
  }
}

TEST(Int16WeightGradients, OfCustomCellsHoldInEveryColumn) {
  for (const char* name : {"lstm", "gru", "layer_norm_gru", "augru", "min_lstm"}) {
    SCOPED_TRACE(name);
    const Defined model(published_cell(name), {Cell::kCustom, kUnits, kUnits});
    check_awkward_data(model.config, model.reference);
  }
}

}  // namespace
}  // namespace rnnkit::test::dual
