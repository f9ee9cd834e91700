#include "support/refusals.hpp"

#include <gmock/gmock.h>

namespace rnnkit::test {
namespace {

/// check() and the size functions must agree with the calls.
void expect_no_sizes(const Case& problem, Code code, const char* cause) {
  for (const Pass pass : kPasses) {
    expect_status(check<float>(problem.config, problem.batch, pass), code, cause);
    EXPECT_EQ(workspace_bytes<float>(problem.config, problem.batch, pass), 0U);
  }
  EXPECT_EQ(reserve_bytes<float>(problem.config, problem.batch), 0U);
  EXPECT_EQ(deltas_bytes<float>(problem.config, problem.batch), 0U);
}

}  // namespace

Entries with_a_batch() {
  return {Entry::kInference, Entry::kPrepacked,    Entry::kTraining,
          Entry::kBackward,  Entry::kBackwardData, Entry::kBackwardWeights};
}

Entries with_params() {
  return {Entry::kInference, Entry::kPrepack, Entry::kTraining, Entry::kBackward,
          Entry::kBackwardData};
}

void expect_status(const Status& status, Code code, const char* cause) {
  EXPECT_EQ(status.code(), code) << status.message();
  EXPECT_THAT(status.message(), testing::HasSubstr(cause));
}

void expect_refused(const Entries& entries, Code code, const char* cause, const Spoil& spoil,
                    const Case& problem) {
  const Example example = make_example(problem, Scalar::kFloat);
  for (const Entry entry : entries) expect_refused(entry, code, cause, spoil, example, {});
}

void expect_refused(Entry entry, Code code, const char* cause, const Spoil& spoil,
                    const Example& example, const Options& options) {
  SCOPED_TRACE(testing::Message() << cause << ", entry " << static_cast<int>(entry));
  Call<float> call(example, options);
  Args arguments = call.prepare(entry);
  spoil(arguments);
  const std::vector<unsigned char> before = call.writable_bytes();
  expect_status(invoke(entry, arguments), code, cause);
  EXPECT_TRUE(call.writable_bytes() == before);
}

void expect_config_refused(const Config& config, Code code, const char* cause) {
  Entries entries = with_a_batch();
  entries.push_back(Entry::kPrepack);
  expect_refused(entries, code, cause, [&](Args& args) { args.config = config; });
  expect_no_sizes({config, {kShape.seq_length, kShape.batch_size}}, code, cause);
  EXPECT_EQ(prepacked_bytes<float>(config), 0U);
}

void expect_batch_refused(const Batch& batch, Code code, const char* cause) {
  expect_refused(with_a_batch(), code, cause, [&](Args& args) { args.batch = batch; });
  expect_no_sizes({make_case(Cell::kLstm, kShape).config, batch}, code, cause);
}

}  // namespace rnnkit::test
