// Counts what the real drivers do on many threads, on any machine. The kernels only count their
// work, and the tasks take turns, as if each had a core and all ran at the same speed.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace bench {
void on_poll();
}
#define RNNKIT_ON_POLL() bench::on_poll()
// These drivers differ from the library's, so they have a namespace of their own.
#undef RNNKIT_COMPILED
#define RNNKIT_ABI counting

#include <rnnkit/detail/front/calls.hpp>

#include "shapes.hpp"

namespace bench {
namespace {

namespace detail = rnnkit::detail;
using rnnkit::Pass;

struct Counts {
  double multiply_adds = 0;
  Index polls = 0;       ///< Reads of what other tasks write, to claim work or to wait.
  Index chunk_rows = 0;  ///< The most that an input product has, going forward.
};

/// Runs one task at a time, and passes on to the next whenever that polls.
class Turns final : public rnnkit::Executor {
 public:
  explicit Turns(int threads) : counts(static_cast<std::size_t>(threads)), turns_(counts.size()) {}

  int concurrency() const noexcept override { return static_cast<int>(counts.size()); }

  void run(int tasks, void (*task)(void*, int), void* arg) noexcept override {
    is_running_.assign(static_cast<std::size_t>(tasks), true);
    std::vector<std::thread> threads;
    threads.reserve(is_running_.size());
    for (std::size_t index = 0; index < is_running_.size(); ++index) {
      threads.emplace_back([=] {
        await(index);
        task(arg, static_cast<int>(index));
        is_running_[index] = false;
        pass_on();
      });
    }
    for (std::thread& thread : threads) thread.join();
    current_ = 0;
  }

  Counts& current() { return counts[current_]; }

  void poll() {
    const std::size_t own = current_;
    ++counts[own].polls;
    pass_on();
    await(own);
  }

  std::vector<Counts> counts;

 private:
  void await(std::size_t index) {
    std::unique_lock lock(mutex_);
    turns_[index].wait(lock, [&] { return current_ == index; });
  }

  void pass_on() {
    const std::lock_guard lock(mutex_);
    for (std::size_t tried = 0; tried < is_running_.size(); ++tried) {
      current_ = (current_ + 1) % is_running_.size();
      if (is_running_[current_]) return turns_[current_].notify_one();
    }
  }

  std::mutex mutex_;
  std::vector<std::condition_variable> turns_;
  std::vector<bool> is_running_;
  std::size_t current_ = 0;
};

Turns* turns = nullptr;

template <class... Args>
void do_nothing(Args... /*args*/) {}

void count_product(const detail::GemmArgs<float>& args) {
  turns->current().multiply_adds += static_cast<double>(args.m * args.n * args.k);
}

void count_forward_product(const detail::GemmArgs<float>& args) {
  count_product(args);
  Index& rows = turns->current().chunk_rows;
  if (args.shape->is_input) rows = std::max(rows, args.m);
}

void choose_counters(const detail::KernelRequest& /*request*/, detail::Kernels<float>& kernels) {
  using Gemm = detail::Gemm<float>;
  static constexpr Gemm::Backward kBackward = {count_product, do_nothing, do_nothing, do_nothing};
  static constexpr Gemm kFull = {
      detail::kFullPacking, count_forward_product, do_nothing, nullptr, nullptr, kBackward};
  static constexpr Gemm kInt16 = {
      detail::kInt16Packing, count_forward_product, do_nothing, do_nothing, do_nothing, kBackward};
  kernels.copy = kernels.add = do_nothing;
  kernels.sum_rows = do_nothing;
  kernels.full = &kFull;
  kernels.for_steps = &kInt16;
  kernels.cell.forward[1] = kernels.cell.backward[1] = do_nothing;
}

/// No kernel touches a tensor or a buffer, so one block of memory stands for them all.
template <class Driver>
detail::Partition count_call(const Shape& shape, Pass pass) {
  const detail::KernelSource<float> source = {rnnkit::KernelSet<>::kBits, choose_counters};
  // With a grain of its own, a call keeps to its plan whatever its timings.
  const rnnkit::Runtime runtime = {turns, 0, rnnkit::Isa::kBest, detail::kDefaultGrain};
  const detail::Plan<float> plan({source, shape.config, shape.batch, pass, runtime});
  const Index values =
      plan.model.flat_count() + plan.layout.bytes(detail::kWorkspace) +
      plan.layout.bytes(detail::kReserve) + plan.layout.bytes(detail::kPrepacked) +
      detail::most_rows(shape.batch) * (shape.config.input_size + plan.model.layer_width());
  const std::unique_ptr<float[]> memory(new float[static_cast<std::size_t>(values)]);
  const auto count = static_cast<std::size_t>(plan.model.flat_count());
  const rnnkit::Params<float> params(memory.get(), count);
  detail::Arguments<float> args;
  std::fill(std::begin(args.buffers), std::end(args.buffers), memory.get());
  args.params = &params;
  args.param_grads = {memory.get(), count, rnnkit::GradReq::kWrite};
  args.x = args.dy = memory.get();
  args.y = memory.get();
  args.dx = {memory.get(), rnnkit::GradReq::kWrite};
  for (Index state = 0; state < plan.model.cell().states.size(); ++state)
    args.initial_state_grads.push_back({});
  detail::run_driver<Driver>(plan, args);
  return plan.partition;
}

void report(const Shape& shape, int threads) {
  Turns pool(threads);
  turns = &pool;
  const detail::Partition parts = count_call<detail::Forward<float>>(
      shape, shape.training ? Pass::kForwardTraining : Pass::kPrepacked);
  if (shape.training) count_call<detail::Backward<float>>(shape, Pass::kBackward);
  turns = nullptr;

  const auto tasks = static_cast<double>(parts.tasks);
  double all_work = 0, most_work = 0, polls = 0;
  Index chunk_rows = INT64_MAX;
  for (std::size_t task = 0; task < static_cast<std::size_t>(parts.tasks); ++task) {
    const Counts& counts = pool.counts[task];
    all_work += counts.multiply_adds;
    most_work = std::max(most_work, counts.multiply_adds);
    polls += static_cast<double>(counts.polls);
    chunk_rows = std::min(chunk_rows, counts.chunk_rows);
  }
  const auto whole = [](Index value) { return static_cast<long long>(value); };
  std::printf("| %s | %d | %lld | %lld x %lld x %lld x %lld | %.0f%% | %.0f | %lld |\n",
              shape.name.c_str(), threads, whole(parts.tasks), whole(parts.layers),
              whole(parts.directions), whole(parts.sequences),
              whole(parts.units / parts.slices_per_task), 100 * all_work / tasks / most_work,
              polls / tasks, whole(chunk_rows));
}

int run(int argc, char** argv) {
  std::string path = RNNKIT_DEFAULT_SHAPES, only;
  std::vector<int> thread_counts = {8, 32, 64};
  bool in_int16 = false;
  CLI::App app("Counts each task's work, polls and rows in a chunk, on many threads.");
  app.add_option("--shapes", path, "A table of shapes")->capture_default_str();
  app.add_option("--only", only, "The name of one shape");
  app.add_option("--threads", thread_counts, "Thread counts")
      ->delimiter(',')
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_flag("--int16", in_int16, "Run in int16 rather than float");
  CLI11_PARSE(app, argc, argv);

  std::vector<Shape> shapes = read_shapes(path);
  std::puts(
      "| Shape | Threads | Tasks | Layers x directions x sequences x units | Balance | "
      "Polls of a task | Rows in a chunk |");
  std::puts("|---|--:|--:|--:|--:|--:|--:|");
  for (Shape& shape : shapes) {
    if (in_int16) shape.config.precision = rnnkit::Precision::kInt16;
    for (const int threads : thread_counts) {
      if (only.empty() || only == shape.name) report(shape, threads);
    }
  }
  return 0;
}

}  // namespace

void on_poll() { turns->poll(); }

}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rnnkit_partitions: %s\n", error.what());
    return 1;
  }
}
