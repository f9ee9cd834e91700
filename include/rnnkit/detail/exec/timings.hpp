// Whether threads gain on a short call, or on one with short steps. That depends on what no plan
// can know: whether the pool's threads are asleep, share a cache, or have cores to run on. So such
// calls are timed, and each kind runs in the way that has been quicker. Now and then a few calls
// try the other way. No result depends on the choice.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

#include "rnnkit/detail/plan/partition.hpp"
#include "rnnkit/detail/util/float_bits.hpp"
#include "rnnkit/detail/util/float_mode.hpp"
#include "rnnkit/detail/util/hash.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// The recent times of one kind of call, on threads and alone. The passes of training choose
/// together, since each finds the other's results in the caches where that left them.
class Timings {
 public:
  bool prefers_threads() const { return is_shared_; }

  /// Takes the time of a call that ran as prefers_threads() said.
  void add(Pass pass, float seconds, float work) {
    spent_ += seconds;
    Record& record = records_[static_cast<int>(pass)];
    // After a change, the first calls fill the caches and wake the threads.
    if (record.calls == 0 && (!std::exchange(record.has_run, true) || spent_ < kWarmUpSeconds))
      return;
    // A call that was interrupted must not count for much.
    float& time = record.times[is_shared_];
    record.calls = std::min(record.calls + 1, 3);
    time = record.calls == 1   ? seconds / work
           : record.calls == 2 ? std::min(time, seconds / work)
                               : time + (std::min(seconds / work, 2 * time) - time) / 8;
    if (record.calls > 1 && should_change()) change();
  }

 private:
  static constexpr float kWarmUpSeconds = 250e-6F;

  struct Record {
    float times[2];  ///< For each multiply-add: alone, and on threads.
    int calls;       ///< That have counted since the last change, up to 3.
    bool has_run;
  };

  bool should_change() {
    if (trial_ == 0) trial_ = spent_;
    float ours = 0, other = 0;
    for (const Record& record : records_) {
      if (record.calls == 0) continue;
      ours += record.times[is_shared_];
      other += record.times[!is_shared_];
    }
    if (other == 0) return spent_ > 3 * trial_;
    // Trials of the slower way lose at most a hundredth of the time.
    return other < ours || spent_ > 100 * std::clamp(other / ours - 1, 0.25F, 16.0F) * trial_;
  }

  void change() {
    is_shared_ = !is_shared_;
    spent_ = trial_ = 0;
    for (Record& record : records_) record = {{record.times[0], record.times[1]}, 0, false};
  }

  Record records_[static_cast<int>(Pass::kBackwardWeights) + 1] = {};
  float spent_ = 0;  ///< Seconds in calls since the last change.
  float trial_ = 0;  ///< The seconds that it took to learn this way's time.
  bool is_shared_ = true;
};

/// Chooses the way of one call, and times it for as long as this lives.
class TimedCall {
 public:
  RNNKIT_INLINE TimedCall(const Executor* executor, const Partition& partition)
      : partition_(partition), is_shared_(partition.tasks > 1) {
    if (is_shared_ && partition.timed_work > 0) start(executor);
  }
  RNNKIT_INLINE ~TimedCall() {
    if (entry_) stop();
  }
  TimedCall(const TimedCall&) = delete;
  TimedCall& operator=(const TimedCall&) = delete;

  bool is_shared() const { return is_shared_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::atomic<bool> is_in_use{false};
    std::uint64_t kind = 0;
    Timings timings;
  };

  /// Calls are of a kind if they differ only in size, and by less than twice. A call whose entry
  /// another is using keeps to its plan.
  RNNKIT_NOINLINE void start(const Executor* executor) {
    constexpr std::uint64_t kEntries = 127;
    static Entry entries[kEntries];
    Hash hash;
    hash.add(reinterpret_cast<std::uintptr_t>(executor), partition_.kind, partition_.tasks,
             is_training(partition_.pass), bits_of(partition_.timed_work) >> 23U);
    Entry& entry = entries[hash.value() % kEntries];
    if (entry.is_in_use.exchange(true, std::memory_order_acquire)) return;
    if (entry.kind != hash.value()) entry.timings = {};
    entry.kind = hash.value();
    entry_ = &entry;
    is_shared_ = entry.timings.prefers_threads();
    start_ = Clock::now();
  }

  RNNKIT_NOINLINE void stop() const {
    const KernelFloatMode mode;
    const std::chrono::duration<float> time = Clock::now() - start_ + Clock::duration(1);
    entry_->timings.add(partition_.pass, time.count(), partition_.timed_work);
    entry_->is_in_use.store(false, std::memory_order_release);
  }

  const Partition& partition_;
  bool is_shared_;
  Entry* entry_ = nullptr;
  Clock::time_point start_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
