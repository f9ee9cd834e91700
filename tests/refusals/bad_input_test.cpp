// Bad input: one thing is wrong at a time, the Status names it, and nothing is written.
#include <string>

#include "support/random_cases.hpp"
#include "support/refusals.hpp"

namespace rnnkit::test {
namespace {

TEST(BadInput, EachInvalidFieldIsRefusedByEachCallThatReadsIt) {
  expect_every_fault_refused(make_case(Cell::kLstm, kShape));
}

TEST(BadInput, AnUnknownCellOrDirectionIsRefused) {
  for (const Cell cell : {Cell::kUnset, static_cast<Cell>(99), static_cast<Cell>(-1)}) {
    expect_field_refused(&Config::cell, cell, kInvalid, "cell");
  }
  expect_field_refused(&Config::direction, static_cast<Direction>(3), kInvalid, "direction");
}

TEST(BadInput, AModelSizeOutOfRangeIsRefused) {
  for (const auto& [field, cause] : {std::pair{&Config::input_size, "input_size"},
                                     {&Config::hidden_size, "hidden_size"},
                                     {&Config::num_layers, "num_layers"}}) {
    for (const Index value : {Index{0}, Index{-1}, -kHuge}) {
      expect_field_refused(field, value, kInvalid, cause);
    }
    for (const Index value : {kMaxFeatures + 1, kHuge}) {
      expect_field_refused(field, value, Code::kOverflow, cause);
    }
  }
}

TEST(BadInput, ABatchSizeOutOfRangeIsRefused) {
  expect_batch_refused({}, kInvalid, "seq_length");
  expect_batch_refused({-2, 2}, kInvalid, "seq_length is -2");
  expect_batch_refused({3, -5}, kInvalid, "batch_size is -5");
  expect_batch_refused({kHuge, 2}, Code::kOverflow, "seq_length");
  expect_batch_refused({3, kMaxBatchSize + 1}, Code::kOverflow, "batch_size");
}

TEST(BadInput, SizesWhoseProductOverflowsAreRefused) {
  expect_batch_refused({kMaxSeqLength, kMaxBatchSize}, Code::kOverflow, "");
}

TEST(BadInput, MoreRowsThanMaxRowsAreRefused) {
  constexpr std::int32_t kLengths[] = {3, 2};
  Batch batch{3, 2};
  batch.max_rows = -1;
  expect_batch_refused(batch, kInvalid, "max_rows is -1");
  // Without lengths it serves for sizes, but a call has six rows.
  batch.max_rows = 4;
  EXPECT_GT(reserve_bytes<float>({Cell::kGru, 1, 1}, batch), 0U);
  expect_refused(with_a_batch(), kInvalid, "max_rows is 4, but the sequences have 6 rows",
                 [&](Args& args) { args.batch = batch; });
  batch.lengths = kLengths;
  expect_batch_refused(batch, kInvalid, "max_rows is 4, but the sequences have 5 rows");
}

TEST(BadInput, AnUnknownPassIsRefused) {
  const Case problem = make_case(Cell::kGru, kShape);
  const auto pass = static_cast<Pass>(99);
  expect_status(check<float>(problem.config, problem.batch, pass), kInvalid, "pass");
  EXPECT_EQ(workspace_bytes<float>(problem.config, problem.batch, pass), 0U);
}

TEST(BadInput, NullParametersAreRefused) {
  expect_refused(with_params(), kInvalid, "param", [](Args& args) {
    args.params = {static_cast<const float*>(nullptr), args.params.count()};
  });
}

TEST(BadInput, AWrongParameterCountIsRefused) {
  const std::size_t count = make_case(Cell::kLstm, kShape).size(kParams);
  const std::string right_count = std::to_string(count);
  for (const std::size_t wrong : {std::size_t{0}, count - 1, count + 1}) {
    expect_refused(with_params(), kInvalid, right_count.c_str(), [&](Args& args) {
      args.params = {args.params.flat(), wrong};
    });
    expect_refused({Entry::kBackward, Entry::kBackwardWeights}, kInvalid, "grad", [&](Args& args) {
      args.param_grads = {args.param_grads.flat().data, wrong, GradReq::kWrite};
    });
  }
}

/// Each gradient in turn is given `request`, and loses its destination unless `keep_data`.
void expect_gradients_refused(GradReq request, bool keep_data) {
  const auto spoiled = [&](auto grad) {
    return decltype(grad){keep_data ? grad.data : nullptr, request};
  };
  const auto expect = [](const char* cause, const Spoil& spoil, Entry half = Entry::kBackwardData) {
    expect_refused({Entry::kBackward, half}, kInvalid, cause, spoil);
  };
  expect("dx", [&](Args& args) { args.input_grads.dx = spoiled(args.input_grads.dx); });
  expect("dhx", [&](Args& args) { args.input_grads.dhx = spoiled(args.input_grads.dhx); });
  expect("dcx", [&](Args& args) { args.input_grads.dcx = spoiled(args.input_grads.dcx); });
  expect(
      "param",
      [&](Args& args) {
        args.param_grads = {spoiled(args.param_grads.flat()).data, args.param_grads.count(),
                            request};
      },
      Entry::kBackwardWeights);
}

TEST(BadInput, ARequestWithoutADestinationIsRefused) {
  expect_gradients_refused(GradReq::kWrite, false);
  expect_gradients_refused(GradReq::kAddTo, false);
}

TEST(BadInput, AnUnknownRequestIsRefused) {
  constexpr int kMxnetWriteInPlace = 2;
  expect_gradients_refused(static_cast<GradReq>(kMxnetWriteInPlace), true);
  expect_gradients_refused(static_cast<GradReq>(-1), true);
}

TEST(BadInput, AnInstructionSetThatTheCpuLacksIsRefused) {
  expect_refused(with_a_batch(), Code::kUnsupported, "isa", [](Args& args) {
    args.runtime.isa = supported(Isa::kAvx512) ? Isa::kNeon : Isa::kAvx512;
  });
}

TEST(BadInput, AnyOneInvalidFieldOfARandomCallIsRefused) {
  for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    const Cell cell = kCells[seed % kCells.size()];
    expect_random_fault_refused(random_example(cell, {3, 3, 4, 5, 2}, Scalar::kFloat, seed), seed);
  }
}

}  // namespace
}  // namespace rnnkit::test
