#include "support/properties.hpp"

#include <algorithm>
#include <csignal>
#include <string>
#include <utility>

#include <unistd.h>

#include "support/call.hpp"
#include "support/compare.hpp"
#include "support/executors.hpp"
#include "support/random_cases.hpp"

namespace rnnkit::test {
namespace {

// A signal handler can reach nothing but globals.
std::string crash_message;
#ifdef _WIN32
void (*usual_handler)(int);
void restore() { std::signal(SIGSEGV, usual_handler); }
#else
struct sigaction usual_action;
void restore() { sigaction(SIGSEGV, &usual_action, nullptr); }
#endif

void print(int /*signal*/) {
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, crash_message.data(), static_cast<unsigned>(crash_message.size()));
  restore();
}

/// While it lives, a segmentation fault prints the note before it takes its course.
class CrashNote {
 public:
  explicit CrashNote(const std::string& note) {
    crash_message = "Segmentation fault in " + note + '\n';
#ifdef _WIN32
    usual_handler = std::signal(SIGSEGV, print);
#else
    struct sigaction action = {};
    action.sa_handler = print;
    sigaction(SIGSEGV, &action, &usual_action);
#endif
  }
  ~CrashNote() { restore(); }
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
};

/// On other threads, and in buffers that were sized for a larger batch.
void expect_same_on_threads(const Example& example, const Options& alone, const Results& expected,
                            Dice& dice) {
  ThreadExecutor threads(static_cast<int>(dice.between(2, 7)));
  SerialExecutor serial;
  Options shared = alone.with(dice.one_in(4) ? eager(serial) : eager(threads));
  if (dice.one_in(2)) {
    const Batch& batch = example.problem.batch;
    shared.sized_for =
        Batch{batch.seq_length + dice.between(0, 3), batch.batch_size + dice.between(0, 3)};
  }
  const Results actual = run(example, shared);
  for (const Output output : kOutputs) {
    EXPECT_TRUE(same_bits(actual[output], expected[output])) << name(output) << ", " << shared;
  }
}

/// Strides, the other requests, updating in place and splitting backward change no written bit.
void expect_same_as_plain(const Example& example, const Options& options, const Results& actual,
                          const Results& plain) {
  for (const Output output : kOutputs) {
    if (options.requests[output] != GradReq::kWrite || example.expected[output].empty()) continue;
    if (output == kDparams && !options.tensor_requests.empty()) continue;
    EXPECT_TRUE(same_bits(actual[output], plain[output])) << name(output) << ", " << options;
  }
}

/// In part of the batch, and in part of the steps.
void expect_same_when_cut(const Example& example, const Options& plain, const Results& whole,
                          Dice& dice) {
  const Index steps = example.problem.batch.seq_length;
  const Index sequences = example.problem.batch.batch_size;
  if (sequences == 0) return;
  const Index first = dice.between(0, sequences - 1);
  expect_same_without_the_others(example, plain, whole,
                                 {first, dice.between(1, sequences - first)});
  if (example.problem.config.direction == Direction::kForward) {
    const Index cut = dice.between(0, steps);
    const Options forward = plain.with(std::min(plain.pass, Pass::kForwardTraining));
    EXPECT_TRUE(same_bits(run_in_pieces(example, forward, {cut, steps - cut}), whole))
        << " when cut at step " << cut;
  }
}

void expect_properties_of_a_precision(const Example& example, const Options& drawn, Dice& dice) {
  Options narrow = drawn.prepacked_in(dice.pick(kNarrowPrecisions));
  SCOPED_TRACE(rnnkit::name(narrow.precision));
  const Results results = run(example, narrow);
  narrow.guard = Guard::kNone;
  if (narrow.precision >= Precision::kInt8) {
    EXPECT_TRUE(is_within_its_rounding(example, narrow));
  } else {
    expect_same_as_on_rounded_weights(example, narrow);
  }
  expect_same_on_threads(example, narrow, results, dice);

  const Options plain = Options{drawn.target}.prepacked_in(narrow.precision);
  const Results plain_results = run(example, plain);
  expect_same_as_plain(example, narrow, results, plain_results);
  expect_same_when_cut(example, plain, plain_results, dice);
}

/// Few examples have rows enough for a second segment, so now and then the model gets a larger
/// batch.
void expect_properties_of_checkpoints(const Example& example, const Options& drawn, Dice& dice) {
  ThreadExecutor threads(static_cast<int>(dice.between(2, 4)));
  const Options options = dice.one_in(4) ? drawn.with(eager(threads)) : drawn;
  const Batch& batch = example.problem.batch;
  const bool has_segments = batch.seq_length > chunk_steps(batch.batch_size);
  if (has_segments || dice.one_in(8)) {
    expect_same_with_checkpoints(example, options, {dice.between(1, batch.seq_length / 2 + 1)});
  } else if (dice.one_in(10)) {
    const Case larger = with_several_segments(example.problem, dice);
    expect_same_with_checkpoints(example_without_reference(larger, drawn.target.scalar), options,
                                 {dice.between(1, larger.batch.seq_length / 2)});
  }
}

/// In buffers that have room for the live rows, and now and then a few more.
void expect_properties_of_max_rows(Example example, const Options& drawn, Dice& dice) {
  const Options options = drawn.with(dice.pick(std::array{Pass::kInference, Pass::kBackward}));
  const Results unbounded = run(example, options);
  example.problem.batch.max_rows =
      example.problem.live_rows() + dice.between(0, 1) * dice.between(0, 9);
  ThreadExecutor threads(static_cast<int>(dice.between(1, 4)));
  const Results bounded = run(example, options.with(eager(threads)));
  for (const Output output : kOutputs)
    EXPECT_TRUE(same_bits(bounded[output], unbounded[output])) << name(output) << " with max_rows";
}

}  // namespace

void expect_properties(const Example& example, const Target& target, unsigned seed) {
  Dice dice(~seed);
  const Options drawn = random_options(example, target, dice);
  const std::string note =
      (testing::Message() << "random seed " << seed << ": " << example.problem << ", " << drawn)
          .GetString();
  SCOPED_TRACE(note);
  const CrashNote crash_note(note);
  EXPECT_TRUE(matches_reference_in_every_pass(example, drawn));

  // Guard pages are slow to map. Margins take over, with no more than malloc's alignment.
  Options unguarded = drawn;
  unguarded.guard = Guard::kNone;
  const Options forward = unguarded.with(dice.pick(kForwardPasses));
  expect_same_on_threads(example, forward, run(example, forward), dice);
  const Results results = run(example, unguarded);
  expect_same_on_threads(example, dice.one_in(4) ? drawn : unguarded, results, dice);

  const Options plain{target};
  const Results plain_results = run(example, plain);
  expect_same_as_plain(example, unguarded, results, plain_results);
  expect_same_when_cut(example, plain, plain_results, dice);
  Example undropped = example;
  undropped.problem.batch.dropout = {};
  if (example.problem.batch.batch_size > 0) expect_same_in_every_forward_pass(undropped, plain);

  expect_properties_of_checkpoints(example, drawn, dice);
  if (target.scalar == Scalar::kFloat) expect_properties_of_a_precision(example, drawn, dice);
  if (!example.problem.lengths.empty() && dice.one_in(3))
    expect_properties_of_max_rows(example, drawn, dice);
}

}  // namespace rnnkit::test
