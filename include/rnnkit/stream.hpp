// A model that runs a few steps at a time and remembers where it is, as in an audio callback:
//
//   Stream<float> stream;
//   Status status = stream.open(config, weights);  // Checks, allocates and packs.
//   stream.process(x, y, steps);                   // Then any number of steps, again and again.
//
// Only open() and copying allocate, and only they can fail. The outputs have the bits of one long
// forward_inference call. One thread may use a stream at a time.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <utility>

#include "rnnkit/rnnkit.hpp"
#include "rnnkit/types/stream.hpp"

#if RNNKIT_HAS_DEFINITIONS
#include "rnnkit/detail/front/stream.hpp"
#endif

namespace rnnkit {

/// A copy has its own state, and shares the packed weights. A stream that was moved from is not
/// open.
template <class Scalar, class Set = KernelSet<>>
class Stream {
 public:
  RNNKIT_INLINE Stream() noexcept = default;
  RNNKIT_INLINE Stream(const Stream& other)
      : open_(other.open_ ? other.open_->copy().release() : nullptr) {}
  RNNKIT_INLINE Stream(Stream&& other) noexcept : open_(std::exchange(other.open_, nullptr)) {}
  RNNKIT_INLINE Stream& operator=(Stream other) noexcept {
    std::swap(open_, other.open_);
    return *this;
  }
  RNNKIT_INLINE ~Stream() { delete open_; }

  /// Packs a copy of the weights in config.precision, and starts from states of zero. The direction
  /// must be kForward. If it fails, the stream is as it was.
  Status open(const Config& config, Params<Scalar> params,
              const StreamOptions& options = {}) noexcept;

  /// Opens with the config and the packed weights of another stream, which it shares.
  RNNKIT_INLINE Status open(const Stream& other, const StreamOptions& options = {}) noexcept {
    if (!other.open_) return {Code::kInvalidArgument, "the other stream is not open"};
    Pointer opened;
    return take(other.open_->open_another(options, opened), opened);
  }

  RNNKIT_INLINE bool is_open() const noexcept { return open_ != nullptr; }

  /// x is [steps, N, I], and y is [steps, N, P] or null. If I is P, y may be x. Returns false, and
  /// writes nothing, only if the stream is not open.
  ///
  /// A custom cell takes a pointer for each side input, to rows that every layer reads: [steps, N]
  /// of a step input, or [N] of a sequence input. Null stands for one that is absent.
  RNNKIT_INLINE bool process(const Scalar* x, Scalar* y, Index steps = 1,
                             const Scalar* const* side_inputs = nullptr) noexcept {
    if (!open_) return false;
    open_->process(x, y, steps, side_inputs);
    return true;
  }

  /// Zeroes the states of every sequence, or of one.
  RNNKIT_INLINE void reset() noexcept {
    if (open_) open_->reset();
  }
  RNNKIT_INLINE void reset(Index sequence) noexcept {
    if (open_) open_->reset(sequence);
  }

  /// The P values of h and the H values of an LSTM's c, to read or to set. They stay where they are
  /// until the stream is opened again or destroyed. Empty if there is no such state.
  RNNKIT_INLINE Span<Scalar> h(Index layer = 0, Index sequence = 0) noexcept {
    return state(0, layer, sequence);
  }
  RNNKIT_INLINE Span<Scalar> c(Index layer = 0, Index sequence = 0) noexcept {
    return state(1, layer, sequence);
  }
  RNNKIT_INLINE Span<const Scalar> h(Index layer = 0, Index sequence = 0) const noexcept {
    return state(0, layer, sequence);
  }
  RNNKIT_INLINE Span<const Scalar> c(Index layer = 0, Index sequence = 0) const noexcept {
    return state(1, layer, sequence);
  }

  /// Any state, by the order in which a custom cell declares them. It lasts as h() does.
  RNNKIT_INLINE Span<Scalar> state(Index which, Index layer = 0, Index sequence = 0) noexcept {
    return open_ ? open_->state(which, layer, sequence) : Span<Scalar>{};
  }
  RNNKIT_INLINE Span<const Scalar> state(Index which, Index layer = 0,
                                         Index sequence = 0) const noexcept {
    return open_ ? open_->state(which, layer, sequence) : Span<Scalar>{};
  }

 private:
  using Pointer = typename detail::AnyStream<Scalar>::Pointer;

  /// Replaces this stream with `opened`, unless opening that failed.
  RNNKIT_INLINE Status take(const Status& status, Pointer& opened) noexcept {
    if (opened) delete std::exchange(open_, opened.release());
    return status;
  }

  /// It is owned. In a debug build, going through a unique_ptr would take half of a small step.
  detail::AnyStream<Scalar>* open_ = nullptr;
};

#if RNNKIT_HAS_DEFINITIONS
template <class Scalar, class Set>
RNNKIT_INLINE Status Stream<Scalar, Set>::open(const Config& config, Params<Scalar> params,
                                               const StreamOptions& options) noexcept {
  const auto source = detail::kernel_source<Scalar, Set, detail::Caller::kStream>();
  Pointer opened;
  return take(detail::OpenStream<Scalar>::open(source, config, params, options, opened), opened);
}
#endif

}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
