// Arguments that share memory, or lack some: only the documented overlaps are allowed.
#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "support/compare.hpp"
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

TEST(Overlaps, OfTensorsAreRefused) {
  expect_refused(forward_entries(), kInvalid, "cy overlaps hy",
                 [](Args& args) { args.outputs.cy = args.outputs.hy; });
  expect_refused(forward_entries(), kInvalid, "hy overlaps y",
                 [](Args& args) { args.outputs.hy = args.outputs.y.data; });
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

// The states have their own tests, under Options::in_place.
TEST(Overlaps, OfWholeRowsInOneDirectionWorkAtEverySizeAndOnThreads) {
  constexpr std::tuple<Entry, Input, Output> kAllowed[] = {{Entry::kInference, kX, kY},
                                                           {Entry::kPrepacked, kX, kY},
                                                           {Entry::kTraining, kX, kY},
                                                           {Entry::kBackward, kX, kDx},
                                                           {Entry::kBackward, kDy, kDx}};
  ThreadExecutor threads(3);
  SerialExecutor serial;
  for (unsigned seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    const Index width = dice.pick(std::array{1, 2, 3, 19, 70});
    Case problem = make_case(
        dice.pick(kCells), {dice.pick(std::array{1, 3, 70}), dice.pick(std::array{1, 2, 8}), width,
                            width, dice.between(1, 3), kDirections[dice.bits() % 2]});
    problem.batch.layout = dice.pick(kLayouts);
    if (dice.one_in(2)) draw_lengths(problem, dice);
    const Example example = example_without_reference(problem, Scalar::kFloat);
    const auto [entry, read, written] = kAllowed[seed % std::size(kAllowed)];
    const Options options =
        Options{}
            .with(pass_of(entry))
            .with(dice.pick(std::array{Runtime{}, eager(threads), eager(serial)}));
    SCOPED_TRACE(testing::Message() << problem << ", " << options << ", over " << name(read));

    Call<float> call(example, options);
    Args args = call.prepare(entry);
    std::copy_n(call.data(read), place(problem, read, 0).size, call.data(written));
    (read == kX ? args.inputs.x : args.output_grads.dy) = call.data(written);
    expect_status(invoke(entry, args), Code::kOk, "");
    EXPECT_TRUE(same_bits(call.results(), run(example, options)));
  }
}

TEST(Overlaps, OfAnyOtherInputAndOutputAreRefusedEvenInASmallCall) {
  constexpr Index kWidth = 2;
  const Case problem = make_case(Cell::kLstm, {3, 2, kWidth, kWidth, 2});
  std::vector<float> room(64);
  // The first `allowed` of the inputs may be exactly the output.
  const auto expect = [&](Entry entry, Output output, const std::vector<Input>& inputs,
                          std::size_t allowed) {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      for (const Index shift :
           {Index{0}, Index{1}, Index{-1}, kWidth, -kWidth, 2 * kWidth, -2 * kWidth}) {
        if (shift == 0 && index < allowed) continue;
        SCOPED_TRACE(testing::Message()
                     << name(output) << " is " << shift << " past " << name(inputs[index]));
        const Spoil share = [&](Args& args) {
          const std::map<Input, const float**> read{{kX, &args.inputs.x.data},
                                                    {kHx, &args.inputs.hx.data},
                                                    {kDy, &args.output_grads.dy.data},
                                                    {kDhy, &args.output_grads.dhy.data},
                                                    {kDcy, &args.output_grads.dcy.data}};
          const std::map<Output, float**> written{{kY, &args.outputs.y.data},
                                                  {kHy, &args.outputs.hy.data},
                                                  {kDx, &args.input_grads.dx.data.data},
                                                  {kDhx, &args.input_grads.dhx.data.data}};
          *read.at(inputs[index]) = &room[16];
          *written.at(output) = &room[16] + shift;
        };
        expect_refused({entry}, kInvalid,
                       (name(output) + " overlaps " + name(inputs[index])).c_str(), share, problem);
      }
    }
  };
  for (const Entry entry : forward_entries()) {
    expect(entry, kY, {kX, kHx}, 1);
    expect(entry, kHy, {kHx, kX}, 1);
  }
  expect(Entry::kBackward, kDx, {kX, kDy, kDhy, kDcy}, 2);
  expect(Entry::kBackward, kDhx, {kDhy, kX, kDy, kDcy}, 1);
  EXPECT_EQ(room, std::vector<float>(64));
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
