// Calls complete, with the same bits, on whatever threads a host has.
#include <chrono>
#include <climits>
#include <functional>
#include <new>
#include <thread>
#include <utility>

#include <omp.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif
#include <rnnkit/eigen_pool.hpp>
#include <rnnkit/openmp.hpp>

#include "support/executors.hpp"
#include "support/kernel_test.hpp"

// For LeakSanitizer. LLVM 14's OpenMP loses two teams when a region of eight threads follows nested
// ones, also in a program without rnnkit.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:libomp.so"; }

namespace rnnkit::test {
namespace {

/// Claims any concurrency, and deals the tasks in order to a few threads, which may start late.
class UnfairExecutor final : public Executor {
 public:
  UnfairExecutor(int claimed, int threads, std::chrono::microseconds delay = {})
      : claimed_(claimed), threads_(threads), delay_(delay) {}

  int concurrency() const noexcept override { return claimed_; }

  void run(int tasks, Task task, void* arg) noexcept override {
    const int count = threads_.concurrency();
    run_each(threads_, count, [&](int thread) {
      std::this_thread::sleep_for(delay_ * (count - 1 - thread));
      for (int index = thread; index < tasks; index += count) task(arg, index);
    });
  }

 private:
  int claimed_;
  ThreadExecutor threads_;
  std::chrono::microseconds delay_;
};

class Hosts : public CellTest {
 protected:
  /// One stack is shared out by rows, and the other by units, which waits at every step.
  Hosts() {
    for (const Shape& shape :
         {Shape{4, 64, 5, 19, 2, Direction::kBidirectional}, Shape{12, 2, 9, 70, 2}}) {
      Example example = make_example(make_case(GetParam(), shape), Scalar::kFloat);
      example.expected = run(example, {});
      examples_.push_back(std::move(example));
    }
  }

  void expect_same_bits(Executor& executor) const {
    for (const Example& example : examples_) {
      for (const Pass pass : {Pass::kPrepacked, Pass::kBackward}) {
        const Options options = Options{}.with(pass).with(eager(executor));
        EXPECT_TRUE(same_bits(run(example, options), example.expected))
            << example.problem << ", " << options;
      }
    }
  }

  const Example& example() const { return examples_.back(); }

 private:
  std::vector<Example> examples_;
};

RNNKIT_RUN_ON_EVERY_CELL(Hosts);

TEST_P(Hosts, MayHaveFewerThreadsThanTheyClaim) {
  for (const int threads : {1, 2, 3}) {
    UnfairExecutor executor(8, threads);
    expect_same_bits(executor);
  }
}

TEST_P(Hosts, MayClaimAnyConcurrency) {
  for (const int claimed : {INT_MIN, -1, 0, 1, 65, INT_MAX}) {
    UnfairExecutor executor(claimed, 2);
    expect_same_bits(executor);
  }
}

// Some tasks join in the middle of the call, and some after its work is done.
TEST_P(Hosts, MayStartTasksLate) {
  for (const int microseconds : {20, 200, 2000}) {
    UnfairExecutor executor(4, 4, std::chrono::microseconds(microseconds));
    expect_same_bits(executor);
  }
}

TEST_P(Hosts, MayRunFarMoreThreadsThanCores) {
  ThreadExecutor threads(64);
  WatchedExecutor watched(threads);
  expect_same_bits(watched);
  EXPECT_EQ(watched.regions().front(), 64);
}

TEST_P(Hosts, MayCallFromInsideAnOpenMpRegion) {
  const int usual_levels = omp_get_max_active_levels();
  for (const int levels : {1, 2}) {
    omp_set_max_active_levels(levels);
#pragma omp parallel num_threads(2)
    {
      omp_set_num_threads(3);
      expect_same_bits(*openmp());
    }
  }
  omp_set_max_active_levels(usual_levels);
}

TEST_P(Hosts, KeepTheirThreadsBetweenTheirOwnRegions) {
  constexpr int kThreads = 8;
  static thread_local bool is_marked = false;
  const int usual_threads = omp_get_max_threads();
  omp_set_num_threads(kThreads);
#pragma omp parallel
  is_marked = true;
  Runtime runtime = eager(*openmp());
  runtime.max_threads = 2;
  EXPECT_TRUE(same_bits(run(example(), Options{}.with(runtime)), example().expected));
  int new_threads = 0;
#pragma omp parallel reduction(+ : new_threads)
  new_threads += is_marked ? 0 : 1;
  EXPECT_EQ(new_threads, 0);
  omp_set_num_threads(usual_threads);
}

#ifndef _WIN32
void expect_in_a_child(const std::function<void()>& checks) {
  constexpr unsigned kSecondsUntilHung = 30;
  const pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsUntilHung);
    checks();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_P(Hosts, MayForkAfterUsingOpenMp) {
  const int usual_threads = omp_get_max_threads();
  omp_set_num_threads(2);
  expect_same_bits(*openmp());
  expect_in_a_child([&] {
    expect_same_bits(*openmp());
    std::atomic<int> runs{0};
    run_each(*openmp(), 2, [&](int /*index*/) { ++runs; });
    EXPECT_EQ(runs, 2);
  });
  EXPECT_EQ(openmp()->concurrency(), 2) << "the parent keeps its threads";
  omp_set_num_threads(usual_threads);
}

TEST_P(Hosts, MayForkAfterRegionsOfTheirOwn) {
  // On a new thread, which has never called rnnkit.
  std::thread([&] {
    omp_set_num_threads(2);
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    ++threads;
    EXPECT_EQ(threads, 2);
    expect_in_a_child([&] { expect_same_bits(*openmp()); });
  }).join();
}
#endif

TEST_P(Hosts, MayShareOneSetOfPrepackedWeightsAmongManyCallers) {
  constexpr int kCallers = 8;
  constexpr int kRounds = 20;
  Options options = Options{}.with(Pass::kPrepacked);
  options.guard = Guard::kBack;
  Call<float> packer(example(), options);
  packer.run(Entry::kPrepack);
  Memory& shared = packer.filled_by(Entry::kPrepack);
  shared.set_read_only(true);
  ThreadExecutor callers(kCallers);
  run_each(callers, kCallers, [&](int /*caller*/) {
    Call<float> call(example(), options);
    Arguments<float> arguments = call.prepare(Entry::kPrepacked);
    call.filled_by(Entry::kPrepack).poison();
    arguments.prepacked = {shared.data(), shared.size()};
    for (int round = 0; round < kRounds; ++round) {
      EXPECT_TRUE(invoke(Entry::kPrepacked, arguments).ok());
      EXPECT_TRUE(same_bits(call.results(), example().expected));
    }
  });
}

TEST_P(Hosts, MayLendEigensPool) {
  Eigen::ThreadPool pool(3);
  EigenPool executor(pool);
  EXPECT_EQ(executor.concurrency(), 3);
  expect_same_bits(executor);
}

TEST_P(Hosts, MayCallFromEveryThreadOfEigensPoolAtOnce) {
  constexpr int kThreads = 3;
  Eigen::ThreadPool pool(kThreads);
  EigenPool executor(pool);
  std::atomic<int> arrived{0};
  Eigen::Barrier finished(kThreads);
  for (int caller = 0; caller < kThreads; ++caller) {
    pool.Schedule([&] {
      for (++arrived; arrived < kThreads;) std::this_thread::yield();
      expect_same_bits(executor);
      finished.Notify();
    });
  }
  finished.Wait();
}

// Each task waits for the other, so this would never end on one thread.
TEST(EigenPool, RunsTasksAtOnceAndWaitsForThemAll) {
  Eigen::ThreadPool pool(2);
  EigenPool executor(pool);
  std::atomic<int> arrived{0};
  std::array<int, 2> runs{};
  run_each(executor, 2, [&](int index) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    if (pool.CurrentThreadId() >= 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    ++runs.at(static_cast<std::size_t>(index));
  });
  EXPECT_EQ(runs, (std::array{1, 1}));
}

TEST(EigenPool, RunsTheTasksItselfWhenThePoolCannotSchedule) {
  struct FullPool final : Eigen::ThreadPoolInterface {
    void Schedule(std::function<void()> /*work*/) override { throw std::bad_alloc(); }
    int NumThreads() const override { return 3; }
    int CurrentThreadId() const override { return -1; }
  } pool;
  EigenPool executor(pool);
  std::array<int, 3> runs{};
  run_each(executor, 3, [&](int index) { ++runs.at(static_cast<std::size_t>(index)); });
  EXPECT_EQ(runs, (std::array{1, 1, 1}));
}

}  // namespace
}  // namespace rnnkit::test
