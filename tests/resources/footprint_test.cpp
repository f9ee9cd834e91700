// What a call takes from its host: no heap, and little stack.
#include <algorithm>
#include <functional>
#include <iostream>
#include <new>
#include <system_error>

#include <pthread.h>
#include <sys/resource.h>

#include <rnnkit/stream.hpp>

#include "custom/published.hpp"
#include "support/allocations.hpp"
#include "support/executors.hpp"
#include "support/random_cases.hpp"
#include "support/refusals.hpp"

namespace rnnkit::test {
namespace {

constexpr std::size_t kStackBound = 32 << 10;

/// Takes a call into the library, and must make it once.
using Observer = std::function<void(const std::function<void()>&)>;

/// Each buffer must be filled before it is read, so that the harness makes no call itself.
template <class T>
void observe_entries(const Entries& entries, const Example& example, const Options& options,
                     const Observer& observe) {
  Call<T> call(example, options);
  for (const Entry entry : entries) {
    SCOPED_TRACE(testing::Message()
                 << example.problem << ", " << options << ", entry " << static_cast<int>(entry));
    const Arguments<T> arguments = call.prepare(entry);
    bool ok = false;
    observe([&] { ok = invoke(entry, arguments).ok(); });
    EXPECT_TRUE(ok);
  }
}

template <class T>
void observe_every_entry(const Example& example, const Options& options, const Observer& observe) {
  const Case& problem = example.problem;
  bool ok = false;
  observe([&] {
    ok = workspace_bytes<T>(problem.config, problem.batch, Pass::kBackward) > 0 &&
         reserve_bytes<T>(problem.config, problem.batch) > 0 &&
         deltas_bytes<T>(problem.config, problem.batch) > 0 &&
         prepacked_bytes<T>(problem.config) > 0;
  });
  EXPECT_TRUE(ok) << problem;
  observe_entries<T>(with_a_config(), example, options, observe);
}

/// The same model, with checkpoints on a batch of its own.
Example with_checkpoints(const Case& problem) {
  Dice dice(problem.seed);
  Case larger = with_several_segments(problem, dice);
  larger.batch.checkpoint_interval = 1;
  return example_without_reference(larger, Scalar::kFloat);
}

/// Random calls on every target, alone and shared out. The observer sees the library's first call.
void observe_random_calls(const Observer& observe) {
  Dice dice(1);
  SerialExecutor serial;
  for (int count = 0; count < 48 && !testing::Test::HasFailure(); ++count) {
    const Shape largest = count % 16 == 0 ? Shape{2, 9, 600, 200, 1} : Shape{6, 14, 9, 24, 3};
    const Example example =
        example_without_reference(random_case(dice.pick(kCells), largest, dice), Scalar::kFloat);
    for (const Isa isa : kIsas) {
      bool is_supported = false;
      observe([&] { is_supported = supported(isa); });
      if (!is_supported) continue;
      const Options options =
          random_options(example, {isa}, dice).with(dice.one_in(2) ? eager(serial) : Runtime{});
      observe_every_entry<float>(example, options, observe);
      observe_every_entry<double>(example, options, observe);
      for (const Precision precision : kNarrowPrecisions) {
        observe_entries<float>({Entry::kPrepack, Entry::kPrepacked}, example,
                               options.prepacked_in(precision), observe);
      }
      observe_entries<float>({Entry::kInference, Entry::kTraining, Entry::kBackward}, example,
                             options.in(Precision::kInt16), observe);
      if (count % 4 != 1) continue;
      const Example segments = with_checkpoints(example.problem);
      observe_entries<float>({Entry::kTraining, Entry::kBackward}, segments, options, observe);
      observe_entries<double>({Entry::kTraining, Entry::kBackward}, segments, options, observe);
      observe_entries<float>({Entry::kBackward}, segments, options.in(Precision::kInt16), observe);
    }
  }
}

/// Each shipped cell through every call, on every target.
void observe_custom_calls(const Observer& observe) {
  Dice dice(2);
  SerialExecutor serial;
  for (const dual::Published& published : dual::published_cells()) {
    SCOPED_TRACE(published.name);
    for (const Isa isa : kIsas) {
      if (!supported(isa)) continue;
      Case problem = dual::case_of(published, {Cell::kCustom, 33, 36, 2, dice.pick(kDirections)},
                                   {4, dice.one_in(4) ? 140 : dice.between(1, 5)});
      draw_batch(problem, dice);
      Example example = example_without_reference(problem, Scalar::kFloat);
      for (const Entries& entries :
           {Entries{Entry::kInference},
            {Entry::kPrepack, Entry::kPrepacked},
            {Entry::kTraining, Entry::kBackward},
            {Entry::kTraining, Entry::kBackwardData, Entry::kBackwardWeights}}) {
        const bool is_float = !dice.one_in(3), trains = entries[0] == Entry::kTraining;
        Options options = Options{{isa}}.with(dice.one_in(2) ? eager(serial) : Runtime{});
        if (is_float && dice.one_in(2))
          options = options.in(trains ? Precision::kInt16 : dice.pick(kNarrowPrecisions));
        options.separate_params = dice.one_in(2);
        if (options.separate_params)
          options.tensor_requests.assign(problem.tensors().size(), GradReq::kWrite);
        example.problem.batch.checkpoint_interval =
            entries.back() == Entry::kBackward ? dice.between(0, 1) : 0;
        (is_float ? observe_entries<float> : observe_entries<double>)(entries, example, options,
                                                                      observe);
      }
    }
  }
}

long allocations_of(const std::function<void()>& work) {
  const long before = allocations();
  work();
  return allocations() - before;
}

TEST(Footprint, NoCallAllocatesFromTheVeryFirst) {
  ASSERT_EQ(allocations_of([] { ::operator delete(::operator new(1)); }), 1);
  observe_random_calls([](const auto& call) { EXPECT_EQ(allocations_of(call), 0); });
}

TEST(Footprint, NoCallWithACustomCellAllocates) {
  observe_custom_calls([](const auto& call) { EXPECT_EQ(allocations_of(call), 0); });
}

TEST(Footprint, AnOpenStreamAllocatesNothing) {
  const auto expect_none = [](const Config& config, Index sequences) {
    Stream<float> stream;
    ASSERT_TRUE(stream.open(config, std::vector<float>(param_count(config)), {sequences}).ok());
    std::vector<float> x(1000), y(10000);
    const float* const sides[] = {x.data(), nullptr};
    const auto use = [&] {
      for (const Index steps : {1, 30, 2}) stream.process(x.data(), y.data(), steps, sides);
      stream.reset(0);
      stream.reset();
      const Stream<float> moved = std::move(stream);
    };
    EXPECT_EQ(allocations_of(use), 0);
  };
  for (const Index sequences : {1, 9}) expect_none({Cell::kLstm, 3, 20, 2}, sequences);
  for (const dual::Published& published : dual::published_cells()) {
    SCOPED_TRACE(published.name);
    expect_none(dual::case_of(published, {Cell::kCustom, 3, 12, 2}).config, 2);
  }
}

/// Runs `work` on a thread whose stack is little more than the bound and ends at a guard page.
/// Returns how many bytes of it `work` used.
std::size_t stack_use_of(const std::function<void()>& work) {
  // The rest is for the thread's own records.
  const auto least = static_cast<std::size_t>(PTHREAD_STACK_MIN);
  Memory stack(std::max(kStackBound + kStackBound / 2, least), Guard::kFront);
  const auto start = [](void* erased) {
    (*static_cast<std::function<void()>*>(erased))();
    return __builtin_frame_address(0);
  };
  std::function<void()> argument = work;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  EXPECT_EQ(pthread_attr_setstack(&attributes, stack.data(), stack.size()), 0);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, start, &argument);
  pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), "pthread_create");
  void* top = nullptr;
  pthread_join(thread, &top);

  constexpr std::size_t kStep = 64;
  std::size_t unused = 0;
  while (stack.poisoned(unused, unused + kStep)) unused += kStep;
  return static_cast<std::size_t>(static_cast<char*>(top) - static_cast<char*>(stack.data())) -
         unused;
}

TEST(Footprint, NoCallUsesMoreThan32KibOfStack) {
  constexpr std::size_t kKnownUse = 8 << 10;
  ASSERT_GE(stack_use_of([] {
              std::array<volatile char, kKnownUse> local;
              local[0] = 0;
            }),
            kKnownUse);
  std::size_t most = 0;
  const Observer measure = [&](const auto& call) {
    most = std::max(most, stack_use_of(call));
    ASSERT_LE(most, kStackBound);
  };
  observe_random_calls(measure);
  observe_custom_calls(measure);
  std::cout << "The most stack that a call used: " << most << " bytes\n";
}

TEST(Footprint, AStreamOfAWideCellHasNoRoomForManySteps) {
  constexpr Index kDoublings = 19;  // One row then takes 2 MiB.
  Config config{Cell::kCustom, 1, 1};
  const Definition definition = [](CellBuilder& cell) {
    const Value h = cell.state("h", 1);
    Value wide = cell.x() + h;
    for (Index count = 0; count < kDoublings; ++count) wide = concat(wide, wide);
    cell.update(h, sum(wide) / static_cast<double>(wide.width()));
  };
  ASSERT_TRUE(CustomCell::define(config, definition).ok());
  const auto peak_kib = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const long before = peak_kib();
  Stream<float> stream;
  ASSERT_TRUE(stream.open(config, std::vector<float>()).ok());
  std::vector<float> values(7, 1);
  stream.process(values.data(), values.data(), 7);
  EXPECT_EQ(values, (std::vector<float>{1, 2, 3, 4, 5, 6, 7}));
  EXPECT_LT(peak_kib() - before, 32 << 10);
}

TEST(Footprint, HugeRequestsAreRefusedUnderAMemoryCap) {
  constexpr rlim_t kCap = 256 << 20;
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
  const rlimit capped{std::min(kCap, usual.rlim_cur), usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &capped), 0);
  EXPECT_THROW(::operator delete(::operator new(kCap)), std::bad_alloc);

  expect_batch_refused({kMaxSeqLength, kMaxBatchSize}, Code::kOverflow, "overflow");
  expect_config_refused({Cell::kLstm, kMaxFeatures, kMaxFeatures + 1}, Code::kOverflow,
                        "hidden_size");
  // Within the limits, but far beyond the buffers that are given.
  const Spoil widen = [](Args& args) { args.batch.batch_size = kMaxBatchSize; };
  expect_refused({Entry::kInference, Entry::kPrepacked}, Code::kBufferTooSmall, "workspace", widen);
  expect_refused({Entry::kTraining}, Code::kBufferTooSmall, "reserve", widen);
  expect_refused(with_params(), kInvalid, "param_count",
                 [](Args& args) { args.config.hidden_size = kMaxFeatures; });
  const Config small{Cell::kLstm, 1, 1};
  Stream<float> stream;
  expect_status(stream.open(small, std::vector<float>(param_count(small)), {kMaxBatchSize}),
                Code::kOverflow, "not enough memory");
  EXPECT_EQ(setrlimit(RLIMIT_AS, &usual), 0);
}

}  // namespace
}  // namespace rnnkit::test
