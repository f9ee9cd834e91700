// The scans through the C interface: the bits of the C++ calls, and what it refuses by itself.
#include <array>
#include <utility>

#include <rnnkit/scans.hpp>

#include "c/support.hpp"
#ifdef RNNKIT_COUNTS_ALLOCATIONS
#include "support/allocations.hpp"
#endif

namespace rnnkit::test {
namespace {

constexpr Index kValues = 2000;  // Enough for any tensor.
constexpr GradReq kAddTo = GradReq::kAddTo;

class CScans : public CInterface {
 protected:
  CScans() {
    c_batch.seq_length = 7;
    c_batch.batch_size = 2;
    c_batch.lengths = in(lengths);
    c_batch.resets = in(resets);
  }

  /// Trains with the first `count` inputs, of which the first has `strides`. make(input, grad)
  /// gives the C++ structs.
  template <class T, class Layer, class Make>
  void expect_same_bits(const Layer& layer, unsigned count, rnnkit_strides strides,
                        const Make& make) {
    scan.scalar = kScalar<T>;
    constexpr unsigned kState = 8, kY = 9, kFinal = 10;
    std::array<std::vector<T>, 11> given, ours, theirs;
    for (unsigned index = 0; index < 11; ++index)
      ours[index] = theirs[index] = given[index] = noise<T>(kValues, index);

    std::size_t sizes[3] = {};
    ASSERT_TRUE(ok(rnnkit_scan_reserve_bytes(&scan, &c_batch, &sizes[0], &error)));
    ASSERT_TRUE(
        ok(rnnkit_scan_workspace_bytes(&scan, &c_batch, RNNKIT_INFERENCE, &sizes[1], &error)));
    ASSERT_TRUE(
        ok(rnnkit_scan_workspace_bytes(&scan, &c_batch, RNNKIT_BACKWARD, &sizes[2], &error)));
    std::vector<char> reserve(sizes[0]), workspace(sizes[1]), more(sizes[2]);
    auto forward = sized<rnnkit_scan_forward_args>();
    auto backward = sized<rnnkit_scan_backward_args>();
    for (unsigned index = 0; index < count; ++index) {
      backward.inputs[index] =
          forward.inputs[index] = {in(given[index]), index == 0 ? strides : rnnkit_strides{}};
      backward.grads[index].memory = {RNNKIT_ADD_TO, ours[index].data(), kValues * sizeof(T)};
    }
    forward.initial_state.memory = in(given[kState]);
    forward.y.memory = out(ours[kY]);
    forward.final_state.memory = out(ours[kFinal]);
    forward.workspace = out(workspace);
    backward.dy.memory = in(given[kY]);
    backward.final_state_grad.memory = in(given[kFinal]);
    backward.initial_state_grad.memory = {RNNKIT_ADD_TO, ours[kState].data(), kValues * sizeof(T)};
    backward.workspace = out(more);
    ASSERT_TRUE(ok(rnnkit_scan_forward_inference(&scan, &c_batch, &forward, nullptr, &error)));
    const std::vector<T> inferred = std::exchange(ours[kY], given[kY]);
    forward.y.memory = out(ours[kY]);
#ifdef RNNKIT_COUNTS_ALLOCATIONS
    const long before = allocations();
#endif
    const rnnkit_status trained =
        rnnkit_scan_forward_training(&scan, &c_batch, &forward, out(reserve), nullptr, &error);
    const rnnkit_status status =
        rnnkit_scan_backward(&scan, &c_batch, &backward, in(reserve), nullptr, &error);
#ifdef RNNKIT_COUNTS_ALLOCATIONS
    EXPECT_EQ(allocations(), before);
#endif
    ASSERT_TRUE(ok(trained) && ok(status));

    const Batch batch = {7, 2, Layout::kTimeMajor, lengths.data(), resets.data()};
    const auto [inputs, grads] =
        make([&](int index) { return given.data()[index].data(); },
             [&](int index) { return Grad<Strided<T>>(theirs.data()[index], kAddTo); });
    ASSERT_TRUE(scan_forward_training<T>(layer, batch, inputs, {theirs[kY], theirs[kFinal]},
                                         reserve, workspace)
                    .ok());
    ASSERT_TRUE(
        scan_backward<T>(layer, batch, inputs, {given[kY], given[kFinal]}, grads, reserve, more)
            .ok());
    EXPECT_EQ(ours, theirs);
    EXPECT_EQ(inferred, theirs[kY]);
    EXPECT_NE(ours[0], given[0]);
  }

  const std::vector<std::int32_t> lengths = {7, 4};
  const std::vector<std::uint8_t> resets = {0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0};
  rnnkit_batch c_batch = sized<rnnkit_batch>();
  rnnkit_scan scan = sized<rnnkit_scan>();
};

TEST_F(CScans, SelectiveScanGivesTheSameBits) {
  scan.kind = RNNKIT_SELECTIVE_SCAN;
  scan.selective = {6, 3, 2, 1};
  expect_same_bits<float>(
      SelectiveScan{6, 3, 2, true}, RNNKIT_SELECTIVE_DT_BIAS + 1, {3, {1, 42, 7}},
      [](auto x, auto d) {
        return std::pair(
            ScanInputs<SelectiveScan, float>{
                {x(0), {1, 42, 7}}, x(1), x(2), x(3), x(4), x(5), x(6), x(7), x(8)},
            ScanGrads<SelectiveScan, float>{d(0), d(1), d(2), d(3), d(4), d(5), d(6), d(7), d(8)});
      });
}

TEST_F(CScans, MatrixStateGivesTheSameBits) {
  scan.kind = RNNKIT_MATRIX_STATE;
  scan.matrix = {4, 3, 5, "per_key", "rank_one", 2, 0.5, 1, 0.25};
  const MatrixState layer = {4, 3, 5, Decay::kPerKey, Correction::kRankOne, 2, 0.5, true, 0.25};
  expect_same_bits<double>(layer, RNNKIT_MATRIX_B + 1, {}, [](auto x, auto d) {
    return std::pair(
        ScanInputs<MatrixState, double>{x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(8)},
        ScanGrads<MatrixState, double>{d(0), d(1), d(2), d(3), d(4), d(5), d(6), d(8)});
  });
  scan.matrix = {4, 3, 5, nullptr, nullptr, 0, 0, 1, 0};
  expect_same_bits<float>(
      MatrixState{4, 3, 5, {}, {}, 0, 1, true}, RNNKIT_MATRIX_V + 1, {}, [](auto x, auto d) {
        return std::pair(ScanInputs<MatrixState, float>{x(0), x(1), x(2), {}, {}, {}, {}, x(8)},
                         ScanGrads<MatrixState, float>{d(0), d(1), d(2), {}, {}, {}, {}, d(8)});
      });
}

TEST_F(CScans, CausalConvGivesTheSameBits) {
  scan.kind = RNNKIT_CAUSAL_CONV;
  scan.conv = {6, 4, 1};
  expect_same_bits<float>(CausalConv{6, 4, true}, RNNKIT_CONV_BIAS + 1, {}, [](auto x, auto d) {
    return std::pair(ScanInputs<CausalConv, float>{x(0), x(1), x(2), x(8)},
                     ScanGrads<CausalConv, float>{d(0), d(1), d(2), d(8)});
  });
}

TEST_F(CScans, RefuseBadArguments) {
  const std::vector<float> x(84), weight(23);
  auto args = sized<rnnkit_scan_forward_args>();
  const auto call = [&] {
    return rnnkit_scan_forward_inference(&scan, &c_batch, &args, nullptr, &error);
  };
  EXPECT_TRUE(refused(call(), "scan.kind has the unknown value 0"));
  scan.kind = RNNKIT_MATRIX_STATE;
  scan.matrix.decay = "scalar";
  EXPECT_TRUE(refused(call(), "decay is 'scalar', not one of: none per_head per_key"));
  scan.kind = RNNKIT_CAUSAL_CONV;
  EXPECT_TRUE(refused(call(), "scan.matrix is set"));
  scan.matrix = {};
  EXPECT_TRUE(refused(call(), "scalar is 0"));
  scan.scalar = RNNKIT_FLOAT;
  std::size_t bytes = 0;
  EXPECT_TRUE(refused(rnnkit_scan_reserve_bytes(&scan, &c_batch, &bytes, &error), "channels is 0"));
  scan.conv = {6, 4, 0};
  EXPECT_TRUE(refused(call(), "x is null"));
  args.inputs[RNNKIT_CONV_X] = {in(x), {5, {}}};
  EXPECT_TRUE(refused(call(), "inputs has a rank of 5"));
  args.inputs[RNNKIT_CONV_X].strides = {};
  args.inputs[RNNKIT_CONV_WEIGHT].memory = in(weight);
  EXPECT_TRUE(refused(call(), "weight has a size of 23, but needs 24"));
  args.inputs[3].memory = in(x);
  EXPECT_TRUE(refused(call(), "inputs[3] is given, but the scan has 3"));
  c_batch.resets.bytes = 13;
  EXPECT_TRUE(refused(call(), "resets has 13 bytes, but needs 14"));
}

}  // namespace
}  // namespace rnnkit::test
