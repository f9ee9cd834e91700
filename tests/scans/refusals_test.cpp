// What the scans refuse, and the sizes of their buffers.
#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>

#include <gmock/gmock.h>

#include "scans/problem.hpp"

namespace rnnkit::test::scans {
namespace {

constexpr GradReq kWrite = GradReq::kWrite;

/// Valid calls of a delta rule, for a test to spoil. All that they could write is in one array.
struct Call {
  Call() { EXPECT_TRUE(train().ok()); }

  float* part(int index) { return memory.data() + Index{index} * 1000; }
  Status infer() const {
    return scan_forward_inference<float>(layer, batch, inputs, outputs, workspace, runtime);
  }
  Status train() const {
    return scan_forward_training<float>(layer, batch, inputs, outputs, reserve, workspace, runtime);
  }
  Status backward() const {
    return scan_backward<float>(layer, batch, inputs, {dy}, grads, reserve, workspace, runtime);
  }

  std::vector<float> memory = std::vector<float>(60000, 0.125F);
  MatrixState layer = {4, 3, 3, Decay::kPerHead, Correction::kDelta, 2};
  Batch batch = {5, 2};
  ScanInputs<MatrixState, float> inputs = {part(0), part(1), part(2), part(3), {}, {}, {}, part(4)};
  ScanOutputs<float> outputs = {part(5), part(6)};
  ScanGrads<MatrixState, float> grads = {{part(8), kWrite}, {part(9), kWrite}};
  const float* dy = part(7);
  Reserve reserve = {part(10), 40000};
  Workspace workspace = {part(20), 160000};
  Runtime runtime;
};

void expect_refused(Status (Call::*pass)() const, Code code, const char* message,
                    const std::function<void(Call&)>& spoil) {
  Call call;
  spoil(call);
  const std::vector<float> before = call.memory;
  const Status status = (call.*pass)();
  EXPECT_EQ(status.code(), code) << message;
  EXPECT_THAT(status.message(), testing::HasSubstr(message));
  EXPECT_EQ(std::memcmp(before.data(), call.memory.data(), before.size() * sizeof(float)), 0)
      << message;
}

void expect_always_refused(Code code, const char* message,
                           const std::function<void(Call&)>& spoil) {
  for (const auto pass : {&Call::infer, &Call::train, &Call::backward})
    expect_refused(pass, code, message, spoil);
}

constexpr Code kInvalid = Code::kInvalidArgument;

TEST(ScanRefusals, BadLayers) {
  expect_always_refused(kInvalid, "heads is -1, below 1", [](Call& c) { c.layer = {}; });
  expect_always_refused(kInvalid, "key_size is 0", [](Call& c) { c.layer.key_size = 0; });
  expect_always_refused(Code::kOverflow, "value_size is",
                        [](Call& c) { c.layer.value_size = INT64_MAX; });
  expect_always_refused(kInvalid, "key_heads is 3, which does not divide heads 4",
                        [](Call& c) { c.layer.key_heads = 3; });
  expect_always_refused(kInvalid, "decay has the unknown value 3",
                        [](Call& c) { c.layer.decay = Decay{3}; });
  expect_always_refused(kInvalid, "correction has the unknown",
                        [](Call& c) { c.layer.correction = Correction{-1}; });
  expect_always_refused(kInvalid, "scale is",
                        [](Call& c) { c.layer.scale = std::numeric_limits<double>::quiet_NaN(); });
  expect_always_refused(kInvalid, "eps is 0", [](Call& c) { c.layer.eps = 0; });
  const auto message = [](const auto& layer, Pass pass = Pass::kInference) {
    EXPECT_EQ(scan_workspace_bytes<float>(layer, {1, 1}, pass), 0U);
    return std::string(scan_check<float>(layer, {1, 1}, pass).message());
  };
  EXPECT_EQ(message(SelectiveScan{6, 0}), "states is 0, below 1");
  EXPECT_EQ(message(SelectiveScan{6, 2, 4}), "groups is 4, which does not divide channels 6");
  EXPECT_EQ(message(CausalConv{6}), "width is -1, below 1");
  EXPECT_THAT(message(CausalConv{6, 2}, Pass::kPrepacked), testing::StartsWith("pass is not"));
  EXPECT_THAT(message(MatrixState{1 << 20, 1 << 20, 1 << 20}), testing::HasSubstr("overflow"));
}

TEST(ScanRefusals, BadBatchesAndRuntimes) {
  static constexpr std::int32_t kLengths[] = {4, 5};
  expect_always_refused(kInvalid, "seq_length is -1", [](Call& c) { c.batch = {}; });
  expect_always_refused(Code::kOverflow, "overflow the address space", [](Call& c) {
    c.batch = {kMaxSeqLength, kMaxBatchSize};
  });
  expect_always_refused(kInvalid, "lengths[1] is 5, above", [](Call& c) {
    c.batch = {4, 2, {}, kLengths};
  });
  expect_always_refused(kInvalid, "must be sorted", [](Call& c) {
    c.batch = {5, 2, Layout::kPacked, kLengths};
  });
  expect_always_refused(kInvalid, "max_rows is 9", [](Call& c) { c.batch.max_rows = 9; });
  expect_always_refused(kInvalid, "max_threads is -1", [](Call& c) { c.runtime.max_threads = -1; });
}

TEST(ScanRefusals, BadTensors) {
  static const std::vector<float> too_short(59);
  expect_always_refused(kInvalid, "k is null", [](Call& c) { c.inputs.k = {}; });
  expect_always_refused(kInvalid, "log_decay is null", [](Call& c) { c.inputs.log_decay = {}; });
  expect_always_refused(kInvalid, "log_decay is given",
                        [](Call& c) { c.layer.decay = Decay::kNone; });
  expect_always_refused(kInvalid, "a is given", [](Call& c) { c.inputs.a = c.part(0); });
  expect_always_refused(kInvalid, "q has 3 strides, but 4 axes", [](Call& c) {
    c.inputs.q = {c.part(0), {12, 6, 1}};
  });
  expect_always_refused(Code::kUnsupported, "q has no stride of 1", [](Call& c) {
    c.inputs.q = {c.part(0), {24, 12, 6, 2}};
  });
  expect_always_refused(Code::kOverflow, "q has a first stride of", [](Call& c) {
    c.inputs.q = {c.part(0), {INT64_MAX, 6, 3, 1}};
  });
  expect_always_refused(kInvalid, "q has a size of 59, but needs 60",
                        [](Call& c) { c.inputs.q = too_short; });
  expect_always_refused(kInvalid, "q has a size of 59", [](Call& c) {
    c.inputs.q = {too_short, {1, 5, 10, 20}};
  });
  expect_refused(&Call::infer, kInvalid, "y has a second stride of 0", [](Call& c) {
    c.outputs.y = {c.part(5), {24, 0, 3, 1}};
  });
  expect_refused(&Call::backward, kInvalid, "grads.v is null", [](Call& c) {
    c.grads.v = {nullptr, kWrite};
  });
  expect_refused(&Call::backward, kInvalid, "grads.q has a request",
                 [](Call& c) { c.grads.q.req = GradReq{2}; });
  expect_refused(&Call::backward, kInvalid, "grads.a is asked for, but there is no a", [](Call& c) {
    c.grads.a = {c.part(6), kWrite};
  });
}

TEST(ScanRefusals, Overlaps) {
  expect_refused(&Call::infer, kInvalid, "y overlaps q", [](Call& c) { c.outputs.y = c.part(0); });
  expect_refused(&Call::infer, kInvalid, "y overlaps v",
                 [](Call& c) { c.outputs.y = c.part(2) + 1; });
  expect_refused(&Call::train, kInvalid, "y overlaps v", [](Call& c) { c.outputs.y = c.part(2); });
  expect_refused(&Call::infer, kInvalid, "outputs.state overlaps inputs.state", [](Call& c) {
    c.outputs.state = {c.part(4), {36, 9, 1, 3}};
  });
  expect_refused(&Call::train, kInvalid, "workspace overlaps reserve",
                 [](Call& c) { c.workspace.data = c.part(10); });
  expect_refused(&Call::backward, kInvalid, "grads.k overlaps grads.q",
                 [](Call& c) { c.grads.k = c.grads.q; });
  expect_refused(&Call::backward, kInvalid, "grads.v overlaps output_grads.y", [](Call& c) {
    c.grads.v = {c.part(7), kWrite};
  });
}

TEST(ScanRefusals, BadBuffers) {
  expect_always_refused(Code::kBufferTooSmall, "workspace has 100 bytes",
                        [](Call& c) { c.workspace.bytes = 100; });
  expect_refused(&Call::train, kInvalid, "reserve is null", [](Call& c) { c.reserve = {}; });
  const auto expect_mismatch = [](const char* message, const std::function<void(Call&)>& spoil) {
    expect_refused(&Call::backward, Code::kMismatch, message, spoil);
  };
  expect_mismatch("reserve was not filled", [](Call& c) { *c.part(10) = 0; });
  expect_mismatch("another size of layer", [](Call& c) { c.layer.value_size = 2; });
  expect_mismatch("another option of the layer", [](Call& c) { c.layer.unit_norm = true; });
  expect_mismatch("another batch.seq_length", [](Call& c) { c.batch.seq_length = 4; });
  expect_mismatch("another set of optional inputs", [](Call& c) { c.inputs.beta = c.part(3); });
}

TEST(ScanInputs, MayBeBroadcast) {
  Call dense, broadcast;
  const float decays[] = {-1, -2, -3, -4};
  for (int at = 0; at < 40; ++at) dense.part(3)[at] = decays[at % 4];
  broadcast.inputs.log_decay = {decays, {0, 0, 1}};
  broadcast.inputs.v = {broadcast.part(2), {0, 0, 0, 0}};
  ASSERT_TRUE(dense.infer().ok() && broadcast.infer().ok());
  EXPECT_TRUE(std::equal(dense.part(5), dense.part(7), broadcast.part(5)));
}

/// The reserve and the larger workspace, over the inputs that have steps and are required.
template <class L>
double share_of_inputs(const L& layer, const Batch& batch) {
  Index values = 0;
  for (const auto& [name, tensor] : zeros_for({layer, 0, 0})) {
    if (tensor.has_steps && name != "y" && name != "z" && name != "beta")
      values += tensor.row_size();
  }
  const Index rows = batch.max_rows > 0 ? batch.max_rows : batch.seq_length * batch.batch_size;
  const std::size_t bytes =
      scan_reserve_bytes<float>(layer, batch) +
      std::max(scan_workspace_bytes<float>(layer, batch, Pass::kForwardTraining),
               scan_workspace_bytes<float>(layer, batch, Pass::kBackward));
  return static_cast<double>(bytes) / static_cast<double>(rows * values * 4);
}

TEST(ScanSizes, AreAtMostTwiceTheInputsFromAThousandSteps) {
  Dice dice(1);
  for (int draw = 0; draw < 500; ++draw) {
    const Index groups = dice.pick(std::array{1, 1, 2, 8}),
                heads = groups * dice.pick(std::array{1, 1, 2, 24});
    const Index keys = 16 * dice.between(1, 16), values = 16 * dice.between(1, 32);
    const Batch batch = {dice.pick(std::array{1000, 1025, 1153, 100000}),
                         dice.pick(std::array{1, 1, 8})};
    const MatrixState matrix = {heads,
                                keys,
                                values,
                                static_cast<Decay>(dice.between(0, 2)),
                                static_cast<Correction>(dice.between(0, 2)),
                                groups};
    SCOPED_TRACE(describe({matrix, batch.seq_length, batch.batch_size}) +
                 testing::PrintToString(
                     std::array{heads, groups, keys, values, batch.seq_length, batch.batch_size}));
    // The manual states this limit.
    if (keys <= 192 || heads == groups || matrix.correction == Correction::kNone) {
      EXPECT_LE(share_of_inputs(matrix, batch), 2);
    }
    EXPECT_LE(share_of_inputs(SelectiveScan{heads * values, keys, groups}, batch), 2);
    EXPECT_LE(share_of_inputs(CausalConv{heads * values, dice.between(1, 16)}, batch), 2);
  }
  Batch ragged = {100000, 50, Layout::kPacked};
  ragged.max_rows = 150000;
  EXPECT_LE(share_of_inputs(MatrixState{24, 128, 64, Decay::kPerHead, {}, 1}, ragged), 2);
}

TEST(ScanSizes, NeverShrink) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const auto sizes = [layer = random_problem(seed).layer](Index steps, Index sequences) {
      return std::visit(
          [&](const auto& one) {
            const Batch batch = {steps, sequences};
            return std::array{scan_reserve_bytes<float>(one, batch),
                              scan_workspace_bytes<float>(one, batch, Pass::kInference),
                              scan_workspace_bytes<float>(one, batch, Pass::kBackward)};
          },
          layer);
    };
    for (Index steps = 0; steps < 1100; steps += steps < 70 ? 1 : 103) {
      for (const Index n : {0, 1, 2, 70}) {
        EXPECT_THAT(sizes(steps, n), testing::Pointwise(testing::Le(), sizes(steps + 1, n)));
        EXPECT_THAT(sizes(steps, n), testing::Pointwise(testing::Le(), sizes(steps, n + 1)));
      }
    }
  }
}

}  // namespace
}  // namespace rnnkit::test::scans
