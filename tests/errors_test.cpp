// Bad input: one thing is wrong at a time, the Status names it, and nothing is written.
#include <cstring>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/call.hpp"

namespace rnnkit::test {
namespace {

using Args = Arguments<float>;
using Spoil = std::function<void(Args&)>;
using Entries = std::vector<Entry>;
using testing::HasSubstr;

constexpr Shape kShape{3, 2, 5, 7, 2};
constexpr Index kHuge = std::numeric_limits<Index>::max();

Entries with_a_batch() {
  return {Entry::kInference, Entry::kPrepacked, Entry::kTraining, Entry::kBackward};
}

Entries with_params() {
  return {Entry::kInference, Entry::kPrepack, Entry::kTraining, Entry::kBackward};
}

Entries every_entry() {
  Entries entries = with_a_batch();
  entries.push_back(Entry::kPrepack);
  return entries;
}

void expect_status(const Status& status, Code code, const char* cause) {
  EXPECT_EQ(status.code(), code) << status.message();
  EXPECT_THAT(status.message(), HasSubstr(cause));
}

/// Gives each entry valid arguments but for what `spoil` does to them.
void expect_refused(const Entries& entries, Code code, const char* cause, const Spoil& spoil) {
  const Example example = make_example(make_case(Cell::kLstm, kShape), Scalar::kFloat);
  const Options options;
  for (const Entry entry : entries) {
    SCOPED_TRACE(testing::Message() << cause << ", entry " << static_cast<int>(entry));
    Call<float> call(example, options);
    Args arguments = call.prepare(entry);
    spoil(arguments);
    const std::vector<unsigned char> before = call.writable_bytes();
    expect_status(invoke(entry, arguments), code, cause);
    EXPECT_TRUE(call.writable_bytes() == before);
  }
}

/// check() and the size functions must agree with the calls.
void expect_no_sizes(const Case& problem, Code code, const char* cause) {
  for (const Pass pass : kPasses) {
    expect_status(check<float>(problem.config, problem.batch, pass), code, cause);
    EXPECT_EQ(workspace_bytes<float>(problem.config, problem.batch, pass), 0U);
  }
  EXPECT_EQ(reserve_bytes<float>(problem.config, problem.batch), 0U);
}

template <class Field>
void expect_config_refused(Field Config::*field, Field value, Code code, const char* cause) {
  Case problem = make_case(Cell::kLstm, kShape);
  problem.config.*field = value;
  expect_refused(every_entry(), code, cause, [&](Args& args) { args.config = problem.config; });
  expect_no_sizes(problem, code, cause);
  EXPECT_EQ(prepacked_bytes<float>(problem.config), 0U);
}

void expect_batch_refused(const Batch& batch, Code code, const char* cause) {
  expect_refused(with_a_batch(), code, cause, [&](Args& args) { args.batch = batch; });
  expect_no_sizes({make_case(Cell::kLstm, kShape).config, batch}, code, cause);
}

template <class Kind>
void expect_null_or_short_refused(const Entries& entries, Kind Args::*buffer, const char* cause) {
  expect_refused(entries, Code::kInvalidArgument, cause,
                 [&](Args& args) { (args.*buffer).data = nullptr; });
  expect_refused(entries, Code::kBufferTooSmall, cause,
                 [&](Args& args) { --(args.*buffer).bytes; });
  expect_refused(entries, Code::kBufferTooSmall, cause,
                 [&](Args& args) { (args.*buffer).bytes = 1; });
}

TEST(BadInput, UnknownCellOrDirection) {
  for (const Cell cell : {Cell::kUnset, static_cast<Cell>(99), static_cast<Cell>(-1)}) {
    expect_config_refused(&Config::cell, cell, Code::kInvalidArgument, "cell");
  }
  expect_config_refused(&Config::direction, static_cast<Direction>(3), Code::kInvalidArgument,
                        "direction");
}

TEST(BadInput, ModelSizeOutOfRange) {
  for (const auto& [field, cause] : {std::pair{&Config::input_size, "input_size"},
                                     {&Config::hidden_size, "hidden_size"},
                                     {&Config::num_layers, "num_layers"}}) {
    for (const Index value : {Index{0}, Index{-1}, -kHuge}) {
      expect_config_refused(field, value, Code::kInvalidArgument, cause);
    }
    for (const Index value : {kMaxFeatures + 1, kHuge}) {
      expect_config_refused(field, value, Code::kOverflow, cause);
    }
  }
}

TEST(BadInput, BatchSizeOutOfRange) {
  expect_batch_refused({}, Code::kInvalidArgument, "seq_length");
  expect_batch_refused({-2, 2}, Code::kInvalidArgument, "seq_length is -2");
  expect_batch_refused({3, -5}, Code::kInvalidArgument, "batch_size is -5");
  expect_batch_refused({kHuge, 2}, Code::kOverflow, "seq_length");
  expect_batch_refused({3, kMaxBatchSize + 1}, Code::kOverflow, "batch_size");
}

TEST(BadInput, SizesWhoseProductOverflows) {
  expect_batch_refused({kMaxSeqLength, kMaxBatchSize}, Code::kOverflow, "");
}

TEST(BadInput, UnknownPass) {
  const Case problem = make_case(Cell::kGru, kShape);
  const auto pass = static_cast<Pass>(99);
  expect_status(check<float>(problem.config, problem.batch, pass), Code::kInvalidArgument, "pass");
  EXPECT_EQ(workspace_bytes<float>(problem.config, problem.batch, pass), 0U);
}

TEST(BadInput, NullX) {
  expect_refused(with_a_batch(), Code::kInvalidArgument, "x is null",
                 [](Args& args) { args.inputs.x = nullptr; });
}

TEST(BadInput, NullParameters) {
  expect_refused(with_params(), Code::kInvalidArgument, "param", [](Args& args) {
    args.params = {static_cast<const float*>(nullptr), args.params.count()};
  });
}

TEST(BadInput, WrongParameterCount) {
  const std::size_t count = make_case(Cell::kLstm, kShape).size(kParams);
  const std::string right_count = std::to_string(count);
  for (const std::size_t wrong : {std::size_t{0}, count - 1, count + 1}) {
    expect_refused(with_params(), Code::kInvalidArgument, right_count.c_str(), [&](Args& args) {
      args.params = {args.params.flat(), wrong};
    });
    expect_refused({Entry::kBackward}, Code::kInvalidArgument, "grad", [&](Args& args) {
      args.param_grads = {args.param_grads.flat().data, wrong, GradReq::kWrite};
    });
  }
}

/// Each gradient in turn is given `request`, and loses its destination unless `keep_data`.
void expect_gradients_refused(GradReq request, bool keep_data) {
  const auto spoiled = [&](auto grad) {
    return decltype(grad){keep_data ? grad.data : nullptr, request};
  };
  const auto expect = [](const char* cause, const Spoil& spoil) {
    expect_refused({Entry::kBackward}, Code::kInvalidArgument, cause, spoil);
  };
  expect("dx", [&](Args& args) { args.input_grads.dx = spoiled(args.input_grads.dx); });
  expect("dhx", [&](Args& args) { args.input_grads.dhx = spoiled(args.input_grads.dhx); });
  expect("dcx", [&](Args& args) { args.input_grads.dcx = spoiled(args.input_grads.dcx); });
  expect("param", [&](Args& args) {
    args.param_grads = {spoiled(args.param_grads.flat()).data, args.param_grads.count(), request};
  });
}

TEST(BadInput, RequestWithoutADestination) {
  expect_gradients_refused(GradReq::kWrite, false);
  expect_gradients_refused(GradReq::kAddTo, false);
}

TEST(BadInput, UnknownRequest) {
  constexpr int kMxnetWriteInPlace = 2;
  expect_gradients_refused(static_cast<GradReq>(kMxnetWriteInPlace), true);
  expect_gradients_refused(static_cast<GradReq>(-1), true);
}

TEST(BadInput, NullOrShortBuffer) {
  expect_null_or_short_refused(with_a_batch(), &Args::workspace, "workspace");
  expect_null_or_short_refused({Entry::kTraining, Entry::kBackward}, &Args::reserve, "reserve");
  expect_null_or_short_refused({Entry::kPrepack, Entry::kPrepacked}, &Args::prepacked, "prepacked");
}

TEST(BadInput, NegativeThreadsOrGrain) {
  expect_refused(with_a_batch(), Code::kInvalidArgument, "max_threads",
                 [](Args& args) { args.runtime.max_threads = -1; });
  expect_refused(with_a_batch(), Code::kInvalidArgument, "grain",
                 [](Args& args) { args.runtime.grain = -1; });
}

TEST(BadInput, UnknownInstructionSet) {
  expect_refused(with_a_batch(), Code::kInvalidArgument, "isa",
                 [](Args& args) { args.runtime.isa = static_cast<Isa>(99); });
}

TEST(BadInput, InstructionSetThatTheCpuLacks) {
  if (supported(Isa::kAvx512)) GTEST_SKIP() << "this CPU has them all";
  expect_refused(with_a_batch(), Code::kUnsupported, "isa",
                 [](Args& args) { args.runtime.isa = Isa::kAvx512; });
}

TEST(Stamps, RefuseABufferThatWasNeverFilled) {
  for (const int byte : {0x00, 0xFF}) {
    expect_refused({Entry::kBackward}, Code::kMismatch, "reserve",
                   [&](Args& args) { std::memset(args.reserve.data, byte, args.reserve.bytes); });
    expect_refused({Entry::kPrepacked}, Code::kMismatch, "prepacked", [&](Args& args) {
      std::memset(args.prepacked.data, byte, args.prepacked.bytes);
    });
  }
}

/// Fills buffers for `other`, and offers them, with room to spare, in place of the right ones.
template <class T>
void expect_foreign_buffer_refused(const Case& other, Entry maker, Entry user) {
  constexpr std::size_t kRoom = std::size_t{1} << 20;
  const Example example = make_example(other, Scalar::kFloat);
  const Options options;
  Call<T> call(example, options);
  call.run(maker);
  auto bytes = (maker == Entry::kTraining ? call.reserve() : call.prepacked()).contents();
  bytes.resize(kRoom);
  const char* cause = user == Entry::kBackward ? "reserve" : "prepacked";
  SCOPED_TRACE(other);
  expect_refused({user}, Code::kMismatch, cause, [&](Args& args) {
    args.reserve = bytes;
    args.prepacked = bytes;
  });
}

template <class T>
void expect_both_buffers_refused(const Case& other) {
  expect_foreign_buffer_refused<T>(other, Entry::kTraining, Entry::kBackward);
  expect_foreign_buffer_refused<T>(other, Entry::kPrepack, Entry::kPrepacked);
}

TEST(Stamps, RefuseABufferOfAnotherModel) {
  const Batch batch = make_case(Cell::kLstm, kShape).batch;
  for (const Config& config : {Config{Cell::kGru, 5, 7, 2},
                               {Cell::kLstm, 6, 7, 2},
                               {Cell::kLstm, 5, 8, 2},
                               {Cell::kLstm, 7, 5, 2},
                               {Cell::kLstm, 5, 7, 3},
                               {Cell::kLstm, 5, 7, 2, Direction::kReverse}}) {
    expect_both_buffers_refused<float>({config, batch});
  }
}

TEST(Stamps, RefuseABufferOfAnotherScalar) {
  expect_both_buffers_refused<double>(make_case(Cell::kLstm, kShape));
}

TEST(Stamps, RefuseAReserveOfAnotherBatch) {
  const Config config = make_case(Cell::kLstm, kShape).config;
  for (const Batch& batch : {Batch{4, 2}, {3, 1}, {2, 3}}) {
    expect_foreign_buffer_refused<float>({config, batch}, Entry::kTraining, Entry::kBackward);
  }
}

TEST(Stamps, RefuseABufferOfAnotherKind) {
  const Case problem = make_case(Cell::kLstm, kShape);
  expect_foreign_buffer_refused<float>(problem, Entry::kPrepack, Entry::kBackward);
  expect_foreign_buffer_refused<float>(problem, Entry::kTraining, Entry::kPrepacked);
}

}  // namespace
}  // namespace rnnkit::test
