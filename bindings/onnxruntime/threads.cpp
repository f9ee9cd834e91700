#include "threads.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <thread>

namespace provider {

int ThreadCount::get(const Ort::KernelContext& context) {
  using Clock = std::chrono::steady_clock;
  constexpr unsigned kMaxTasks = 64;  // The library asks for no more.
  static const auto cores =
      static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 1U, kMaxTasks));
  const std::uint64_t run = ++runs_;
  if ((run & (run - 1)) != 0 || most_ == cores) return most_;

  // The first count must wait for threads that are asleep.
  struct Roll {
    Clock::time_point end;
    std::atomic<int> present{0};
  } roll = {Clock::now() + std::chrono::microseconds(run == 1 ? 2000 : 100)};
  const auto answer = [](void* argument, std::size_t /*task*/) {
    Roll& shared = *static_cast<Roll*>(argument);
    if (Clock::now() >= shared.end) return;
    ++shared.present;
    while (shared.present < cores && Clock::now() < shared.end) std::this_thread::yield();
  };
  context.ParallelFor(answer, static_cast<std::size_t>(cores), 0, &roll);
  return most_ = std::max<int>(most_, roll.present);
}

void SessionExecutor::run(int tasks, void (*task)(void*, int), void* arg) noexcept {
  struct Job {
    void (*task)(void*, int);
    void* arg;
  } job = {task, arg};
  const auto body = [](void* argument, std::size_t index) {
    const Job& shared = *static_cast<Job*>(argument);
    shared.task(shared.arg, static_cast<int>(index));
  };
  const Ort::Status status(Ort::GetApi().KernelContext_ParallelFor(
      context_.GetOrtKernelContext(), body, static_cast<std::size_t>(tasks), 0, &job));
  for (int index = 0; !status.IsOK() && index < tasks; ++index) task(arg, index);
}

}  // namespace provider
