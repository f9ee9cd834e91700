// Arguments that share memory, or lack some: a call is refused by name, or its results are right.
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/executors.hpp"
#include "support/random_cases.hpp"
#include "support/refusals.hpp"

namespace rnnkit::test {
namespace {

Entries forward_entries() { return {Entry::kInference, Entry::kPrepacked, Entry::kTraining}; }
Case bidirectional() { return make_case(Cell::kLstm, {3, 2, 14, 7, 1, Direction::kBidirectional}); }
float* writable(const void* data) { return static_cast<float*>(const_cast<void*>(data)); }

TEST(Overlaps, OfTwoBuffersAreRefused) {
  std::vector<std::byte> both(std::size_t{1} << 18);
  const auto expect = [&](Entry entry, auto buffer, const char* cause) {
    expect_refused({entry}, kInvalid, cause, [&](Args& args) {
      std::copy_n(static_cast<std::byte*>((args.*buffer).data), (args.*buffer).bytes, both.data());
      args.*buffer = both;
      args.workspace = both;
    });
  };
  expect(Entry::kTraining, &Args::reserve, "workspace overlaps reserve");
  expect(Entry::kBackward, &Args::reserve, "workspace overlaps reserve");
  expect(Entry::kPrepacked, &Args::prepacked, "workspace overlaps prepacked");
  expect(Entry::kBackwardData, &Args::deltas, "workspace overlaps deltas");
  expect(Entry::kBackwardWeights, &Args::deltas, "workspace overlaps deltas");
}

TEST(Overlaps, WithTheParametersAreRefused) {
  expect_refused({Entry::kBackward}, kInvalid, "param_grads overlaps params", [](Args& args) {
    args.param_grads = {writable(args.params.flat()), args.params.count(), GradReq::kWrite};
  });
  expect_refused({Entry::kPrepack}, kInvalid, "prepacked overlaps params", [](Args& args) {
    args.params = {writable(args.prepacked.data), args.params.count()};
  });
}

TEST(Overlaps, ThatOnlyASmallCallCouldSurviveAreRefusedToo) {
  expect_refused(forward_entries(), kInvalid, "y overlaps x",
                 [](Args& args) { args.inputs.x = args.outputs.y.data + 1; });
  expect_refused(forward_entries(), kInvalid, "hy overlaps y",
                 [](Args& args) { args.outputs.hy = args.outputs.y.data; });
}

TEST(Overlaps, OfTensorsAreRefused) {
  expect_refused(forward_entries(), kInvalid, "cy overlaps hy",
                 [](Args& args) { args.outputs.cy = args.outputs.hy; });
  expect_refused(
      forward_entries(), kInvalid, "y overlaps x",
      [](Args& args) { args.inputs.x = args.outputs.y; }, bidirectional());
  expect_refused(forward_entries(), kInvalid, "y overlaps resets", [](Args& args) {
    args.batch.resets = reinterpret_cast<std::uint8_t*>(args.outputs.y.data);
  });
  expect_refused(forward_entries(), kInvalid, "workspace overlaps lengths", [](Args& args) {
    auto* const lengths = static_cast<std::int32_t*>(args.workspace.data);
    std::fill_n(lengths, kShape.batch_size, 1);
    args.batch.lengths = lengths;
  });
}

/// Runs `entry` on spoiled arguments, and expects no refusal.
void expect_accepted(Entry entry, const Spoil& change, Cell cell = Cell::kLstm) {
  const Example example = make_example(make_case(cell, kShape), Scalar::kFloat);
  const Options options;
  Call<float> call(example, options);
  Args args = call.prepare(entry);
  change(args);
  expect_status(invoke(entry, args), Code::kOk, "");
}

TEST(Overlaps, OfBytesThatAreNotUsedAreAccepted) {
  std::vector<float> room(std::size_t{1} << 16);
  expect_accepted(Entry::kInference, [&](Args& args) {
    args.outputs.y = &room[args.workspace.bytes / sizeof(float)];
    args.workspace = room;
  });
  expect_accepted(Entry::kInference, [&](Args& args) {
    args.inputs.x = {room, 24, 12};
    args.outputs.y = {room.data() + 5, 24, 12};
  });
  expect_accepted(
      Entry::kInference, [](Args& args) { args.outputs.cy = args.outputs.hy; }, Cell::kGru);
  expect_accepted(Entry::kBackwardData,
                  [](Args& args) { args.inputs.x = writable(args.workspace.data); });
  expect_accepted(Entry::kBackward, [](Args& args) {
    args.input_grads.dx = {writable(args.workspace.data), GradReq::kNull};
  });
}

TEST(Overlaps, TiedWeightsMayAddToOneGradient) {
  // More tensors than are sorted at once.
  constexpr std::size_t kLayers = 70;
  const Case problem = make_case(Cell::kRnnTanh, {2, 1, 1, 1, kLayers});
  const Example example = example_without_reference(problem, Scalar::kFloat);
  const Options options;
  Call<float> call(example, options);
  Args args = call.prepare(Entry::kBackward);
  std::array<float, kLayers> apart{};
  std::array<LayerGrads<float>, kLayers> layers;
  for (std::size_t layer = 0; layer < kLayers; ++layer)
    layers[layer].w_hh = {&apart[layer], GradReq::kAddTo};
  args.param_grads = {layers.data(), kLayers};
  ASSERT_TRUE(invoke(Entry::kBackward, args).ok());

  float tied = 0, sum = 0;
  for (std::size_t layer = kLayers; layer-- > 0;) {
    layers[layer].w_hh.data = &tied;
    sum += apart[layer];
  }
  ASSERT_TRUE(invoke(Entry::kBackward, args).ok());
  EXPECT_NEAR(tied, sum, 1e-6);
  layers[0].w_hh.req = GradReq::kWrite;
  for (std::size_t layer = 1; layer + 1 < kLayers; ++layer) layers[layer] = {};
  expect_status(invoke(Entry::kBackward, args), kInvalid,
                "param_grads[0].w_hh overlaps param_grads[69].w_hh");
}

/// Puts two tensors of a random call into one array. It must be refused, which `must_run` forbids,
/// or give the bits that it gives when they are apart. Returns whether it ran.
bool runs_right(unsigned seed, bool must_run) {
  Dice dice(seed);
  const Index width = dice.between(1, 3);
  constexpr std::array kWays{Direction::kForward, Direction::kReverse, Direction::kBidirectional};
  Case problem =
      make_case(Cell::kLstm, {dice.pick(std::array{1, 3, 70}), dice.pick(std::array{1, 2, 8}),
                              must_run ? width : dice.between(1, 3), width, dice.between(1, 2),
                              kWays[dice.bits() % (must_run ? 2 : 3)]});
  problem.batch.layout = dice.pick(kLayouts);
  if (dice.one_in(2)) draw_lengths(problem, dice);
  const Example example = example_without_reference(problem, Scalar::kFloat);
  SerialExecutor executor;
  Options options;
  if (dice.one_in(2)) options.runtime = eager(executor);
  const bool backward = dice.one_in(2);
  const Entry entry = backward ? Entry::kBackward : Entry::kInference;
  Call<float> call(example, options);
  Args args = call.prepare(entry);
  auto& [dy, dhy, dcy, more_given] = args.output_grads;
  auto& [dx, dhx, dcx, more_asked, sides] = args.input_grads;
  const auto ins = backward ? std::vector{&args.inputs.x.data, &dy.data, &dhy.data, &dcy.data}
                            : std::vector{&args.inputs.x.data, &args.inputs.hx.data};
  const auto outs = backward ? std::array{&dx.data.data, &dhx.data.data}
                             : std::array{&args.outputs.y.data, &args.outputs.hy.data};
  const float*& in = *ins[dice.bits() % (must_run ? 1U + backward : ins.size())];
  float*& out = *outs[must_run ? 0 : dice.bits() % 2];
  const Index shift =
      must_run ? 0 : dice.between(-2, 2) * dice.pick(std::array<Index, 3>{1, width, 8 * width});

  constexpr Index kMargin = 64;
  std::vector<float> source(4096);
  for (float& value : source) value = static_cast<float>(dice.within(1));
  std::vector<float> apart = source, together = source;
  in = source.data() + kMargin;
  out = apart.data() + kMargin + shift;
  SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << problem);
  EXPECT_TRUE(invoke(entry, args).ok());
  const std::vector<double> dw = call.results()[kDparams];
  in = together.data() + kMargin;
  out = together.data() + kMargin + shift;
  const Status status = invoke(entry, args);
  if (!status.ok()) expect_status(status, kInvalid, " overlaps ");
  EXPECT_TRUE(together == (status.ok() ? apart : source));
  EXPECT_TRUE(!backward || call.results()[kDparams] == dw);
  return status.ok();
}

TEST(Overlaps, OneDirectionWorksInPlace) {
  for (unsigned seed = 0; seed < 100; ++seed) EXPECT_TRUE(runs_right(seed, true)) << seed;
}

TEST(Overlaps, ARandomOneIsRefusedOrHarmless) {
  int ran = 0;
  for (unsigned seed = 0; seed < 600 && !HasFailure(); ++seed) ran += runs_right(seed, false);
  EXPECT_THAT(ran, testing::AllOf(testing::Gt(100), testing::Lt(500)));
}

TEST(SizedViews, OneThatIsTooShortIsRefused) {
  std::vector<float> values(42);
  const auto expect = [](const char* cause, const Spoil& spoil) {
    expect_refused(forward_entries(), kInvalid, cause, spoil, bidirectional());
  };
  expect("y has a size of 42, but needs 84", [&](Args& args) { args.outputs = {values}; });
  expect("x has a size of 42", [&](Args& args) { args.inputs.x = Sequence<float>(values); });
  expect("cy has a size of 42, but needs 43", [&](Args& args) {
    args.outputs.cy = {values, 29, 7};
  });
  expect("hx has a negative stride", [&](Args& args) { args.inputs.hx = {values, -14, 7}; });
  expect_accepted(Entry::kInference, [&](Args& args) { args.outputs = {values}; });
}

}  // namespace
}  // namespace rnnkit::test
