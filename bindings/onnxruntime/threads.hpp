// Running on a session's own intra-op threads.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <atomic>
#include <cstdint>

#include <rnnkit/api.hpp>

namespace provider {

/// How many threads a session has. ONNX Runtime does not tell a provider, so this gives the pool
/// tasks that wait a moment for each other, and counts those that arrive. A busy thread is missed,
/// so it counts again, more and more rarely. A wrong count changes no result.
class ThreadCount {
 public:
  /// Call it once for each run of a node.
  int get(const Ort::KernelContext& context);

 private:
  std::atomic<int> most_{1};
  std::atomic<std::uint64_t> runs_{0};
};

class SessionExecutor final : public rnnkit::Executor {
 public:
  SessionExecutor(const Ort::KernelContext& context, int threads)
      : context_(context), threads_(threads) {}

  int concurrency() const noexcept override { return threads_; }
  void run(int tasks, void (*task)(void*, int), void* arg) noexcept override;

 private:
  const Ort::KernelContext& context_;
  int threads_;
};

}  // namespace provider
