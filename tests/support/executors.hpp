// Executors that stand in for a host's thread pool.
#pragma once

#include <thread>
#include <vector>

#include <rnnkit/api.hpp>

namespace rnnkit::test {

using Task = void (*)(void* arg, int index);

/// Splits even the smallest work.
inline Runtime eager(Executor& executor, int max_threads = 0) {
  return {&executor, max_threads, Isa::kBest, 1};
}

/// Calls work(index) in each of `tasks` tasks.
template <class Work>
void run_each(Executor& executor, int tasks, Work work) {
  executor.run(
      tasks, [](void* erased, int index) { (*static_cast<Work*>(erased))(index); }, &work);
}

/// Starts a std::thread for each task.
class ThreadExecutor final : public Executor {
 public:
  explicit ThreadExecutor(int threads) : threads_(threads) {}

  int concurrency() const noexcept override { return threads_; }

  void run(int tasks, Task task, void* arg) noexcept override {
    std::vector<std::thread> threads(static_cast<std::size_t>(tasks));
    int index = 0;
    for (std::thread& thread : threads) thread = std::thread(task, arg, index++);
    for (std::thread& thread : threads) thread.join();
  }

 private:
  int threads_;
};

/// Claims several threads, and runs the tasks one at a time, the last first.
class SerialExecutor final : public Executor {
 public:
  int concurrency() const noexcept override { return 4; }

  void run(int tasks, Task task, void* arg) noexcept override {
    for (int index = tasks - 1; index >= 0; --index) task(arg, index);
  }
};

/// Notes what the library asks of another executor.
class WatchedExecutor final : public Executor {
 public:
  explicit WatchedExecutor(Executor& watched) : watched_(watched) {}

  int concurrency() const noexcept override { return watched_.concurrency(); }

  void run(int tasks, Task task, void* arg) noexcept override {
    regions_.push_back(tasks);
    watched_.run(tasks, task, arg);
  }

  /// The number of tasks in each parallel region so far.
  const std::vector<int>& regions() const { return regions_; }

 private:
  Executor& watched_;
  std::vector<int> regions_;
};

}  // namespace rnnkit::test
