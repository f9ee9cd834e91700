#include "support/refusals.hpp"

#include <limits>
#include <utility>

#include <gmock/gmock.h>

#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

/// check() and the size functions must agree with the calls.
void expect_no_sizes(const Case& problem, Code code, const char* cause) {
  for (const Pass pass : kPasses) {
    expect_status(check<float>(problem.config, problem.batch, pass), code, cause);
  }
  EXPECT_THAT(all_sizes<float>(problem.config, problem.batch), testing::Each(0U));
}

constexpr int kUnknown = 99;  ///< In every enumeration.

struct Fault {
  Entries entries;  ///< Those that read the field.
  Code code;
  const char* cause;
  Spoil spoil;
};

using Faults = std::vector<Fault>;

template <class Group, class Field>
Spoil set(Group Args::*group, Field Group::*field, Field value) {
  return [=](Args& args) { args.*group.*field = value; };
}

void add_config_faults(Faults& faults) {
  const Entries all = with_a_config();
  const auto add = [&](const char* cause, auto field, auto value, Code code = kInvalid) {
    faults.push_back({all, code, cause, set(&Args::config, field, value)});
  };
  add("cell", &Config::cell, Cell{kUnknown});
  add("direction", &Config::direction, Direction{kUnknown});
  add("bias", &Config::bias, Bias{kUnknown});
  add("precision", &Config::precision, Precision{kUnknown});
  add("gate_clip", &Config::gate_clip, -1.0);
  for (const auto& [cause, field] : {std::pair{"input_size", &Config::input_size},
                                     {"hidden_size", &Config::hidden_size},
                                     {"num_layers", &Config::num_layers},
                                     {"projection_size", &Config::projection_size}}) {
    add(cause, field, Index{-1});
    add(cause, field, kHuge, Code::kOverflow);
  }
  faults.push_back({all, kInvalid, "activations[0][0]",
                    [](Args& args) { args.config.activations[0][0] = {ActivationKind::kAffine}; }});
}

void add_batch_and_runtime_faults(Faults& faults) {
  const auto add = [&](const char* cause, const Spoil& spoil, Code code = kInvalid) {
    faults.push_back({with_a_batch(), code, cause, spoil});
  };
  for (const auto& [cause, field] :
       {std::pair{"seq_length", &Batch::seq_length}, {"batch_size", &Batch::batch_size}}) {
    add(cause, set(&Args::batch, field, Index{-1}));
    add(cause, set(&Args::batch, field, kHuge), Code::kOverflow);
  }
  add("layout", set(&Args::batch, &Batch::layout, Layout{kUnknown}));
  add("dropout.rate", [](Args& args) { args.batch.dropout.rate = kNan; });
  add("first_sequence", [](Args& args) { args.batch.dropout.first_sequence = -1; });
  add("first_step", [](Args& args) { args.batch.dropout.first_step = -1; });
  add("max_threads", set(&Args::runtime, &Runtime::max_threads, -1));
  add("grain", set(&Args::runtime, &Runtime::grain, Index{-1}));
  add("isa", set(&Args::runtime, &Runtime::isa, Isa{kUnknown}));
}

void add_buffer_faults(Faults& faults) {
  const auto add = [&](const char* cause, auto buffer, const Entries& entries) {
    faults.push_back({entries, kInvalid, cause, [=](Args& args) { (args.*buffer).data = {}; }});
    faults.push_back(
        {entries, Code::kBufferTooSmall, cause, [=](Args& args) { --(args.*buffer).bytes; }});
    faults.push_back(
        {entries, Code::kBufferTooSmall, cause, [=](Args& args) { (args.*buffer).bytes = 1; }});
  };
  add("workspace", &Args::workspace, with_a_batch());
  add("reserve", &Args::reserve, with_a_reserve());
  add("deltas", &Args::deltas, {Entry::kBackwardData, Entry::kBackwardWeights});
  add("prepacked", &Args::prepacked, {Entry::kPrepack, Entry::kPrepacked});
}

void add_tensor_faults(Faults& faults, const Case& problem) {
  const Entries data_grads{Entry::kBackward, Entry::kBackwardData};
  faults.push_back({with_params(), kInvalid, "params", [](Args& args) {
                      args.params = {args.params.flat(), args.params.count() + 1};
                    }});
  faults.push_back(
      {{Entry::kBackward, Entry::kBackwardWeights}, kInvalid, "param_grads", [](Args& args) {
         args.param_grads = {nullptr, args.param_grads.count(), GradReq::kAddTo};
       }});
  faults.push_back({data_grads, kInvalid, "dx",
                    [](Args& args) { args.input_grads.dx.req = GradReq{kUnknown}; }});
  faults.push_back({data_grads, kInvalid, "dhx",
                    [](Args& args) { args.input_grads.dhx.req = GradReq{kUnknown}; }});
  if (problem.live_rows() == 0) return;
  faults.push_back({with_a_batch(), kInvalid, "x is null", [](Args& args) { args.inputs.x = {}; }});
  faults.push_back({with_a_batch(), Code::kOverflow, "x has a batch_stride", [](Args& args) {
                      args.inputs.x = {args.inputs.x.data, 0, kHuge};
                    }});
  if (problem.lengths.empty()) return;
  faults.push_back(
      {with_a_batch(), kInvalid, "lengths", [](Args& args) { args.batch.seq_length = 0; }});
}

Faults faults_of(const Case& problem) {
  Faults faults;
  add_config_faults(faults);
  add_batch_and_runtime_faults(faults);
  add_buffer_faults(faults);
  add_tensor_faults(faults, problem);
  return faults;
}

Faults precision_and_checkpoint_faults(Precision precision) {
  const auto interval = [](Index steps) {
    return set(&Args::batch, &Batch::checkpoint_interval, steps);
  };
  const Entries prepack{Entry::kPrepack};
  const Entries split{Entry::kBackwardData, Entry::kBackwardWeights};
  Faults faults{
      {prepack, kInvalid, "precision", [](Args& args) { args.precision = Precision{kUnknown}; }},
      {with_a_batch(), kInvalid, "checkpoint_interval", interval(-1)},
      {split, Code::kUnsupported, "checkpoint_interval", interval(1)}};
  if (precision >= Precision::kInt8) return faults;
  faults.push_back({prepack, kInvalid, "w_ih[0, 0]", [](Args& args) {
                      const Params<float>& params = args.params;
                      const float* first =
                          params.is_separate() ? params.separate(0).w_ih : params.flat();
                      *const_cast<float*>(first) = std::numeric_limits<float>::max();
                    }});
  return faults;
}

/// With a narrow precision, the call also has checkpoints if it may.
void expect_one_refused(const Faults& faults, Example example, Precision precision, Dice& dice) {
  const auto [entries, code, cause, spoil] = dice.pick(faults);
  Options options = random_options(example, {}, dice);
  options.guard = Guard::kNone;
  options.precision = precision;
  const Entry entry = dice.pick(entries);
  if (Batch& batch = example.problem.batch;
      precision != Precision::kFull && entry <= Entry::kBackward) {
    batch.checkpoint_interval = dice.between(1, batch.seq_length + 1);
  }
  SCOPED_TRACE(testing::Message() << example.problem << ", " << options);
  expect_refused(entry, code, cause, spoil, example, options);
}

}  // namespace

Entries with_a_config() { return {kEntries.begin(), kEntries.end()}; }

Entries with_a_batch() {
  return {Entry::kInference, Entry::kPrepacked,    Entry::kTraining,
          Entry::kBackward,  Entry::kBackwardData, Entry::kBackwardWeights};
}

Entries with_params() {
  return {Entry::kInference, Entry::kPrepack, Entry::kTraining, Entry::kBackward,
          Entry::kBackwardData};
}

Entries with_a_reserve() {
  return {Entry::kTraining, Entry::kBackward, Entry::kBackwardData, Entry::kBackwardWeights};
}

void expect_status(const Status& status, Code code, const char* cause) {
  EXPECT_EQ(status.code(), code) << status.message();
  EXPECT_THAT(status.message(), testing::HasSubstr(cause));
}

void expect_refused(const Entries& entries, Code code, const char* cause, const Spoil& spoil,
                    const Case& problem) {
  const Example example = example_without_reference(problem, Scalar::kFloat);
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
  expect_refused(with_a_config(), code, cause, [&](Args& args) { args.config = config; });
  expect_no_sizes({config, {kShape.seq_length, kShape.batch_size}}, code, cause);
  EXPECT_EQ(prepacked_bytes<float>(config), 0U);
}

void expect_batch_refused(const Batch& batch, Code code, const char* cause) {
  expect_refused(with_a_batch(), code, cause, [&](Args& args) { args.batch = batch; });
  expect_no_sizes({make_case(Cell::kLstm, kShape).config, batch}, code, cause);
}

void expect_every_fault_refused(const Case& problem) {
  for (const auto& [entries, code, cause, spoil] : faults_of(problem))
    expect_refused(entries, code, cause, spoil, problem);
}

void expect_random_fault_refused(const Example& example, unsigned seed) {
  Faults faults = faults_of(example.problem);
  SCOPED_TRACE(testing::Message() << "random seed " << seed);
  Dice dice(seed);
  expect_one_refused(faults, example, Precision::kFull, dice);
  const Precision narrow = dice.pick(kNarrowPrecisions);
  if (dice.one_in(4)) faults = precision_and_checkpoint_faults(narrow);
  expect_one_refused(faults, example, narrow, dice);
}

}  // namespace rnnkit::test
