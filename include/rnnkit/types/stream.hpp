// What Stream::open takes besides the model, and what it gives.
#pragma once

#include <memory>

#include "rnnkit/types/runtime.hpp"
#include "rnnkit/types/span.hpp"
#include "rnnkit/types/status.hpp"

namespace rnnkit {

struct StreamOptions {
  Index sequences = 1;   ///< N. They take their steps together.
  Runtime runtime = {};  ///< Its executor must outlive the stream and its copies.
  /// Sigmoid and tanh are within 2e-6 rather than a few ulp, which shortens a small model's step.
  /// The bits are then not those of forward_inference, but still do not depend on how steps are
  /// cut.
  bool fast_activations = false;
};

namespace detail {

/// A Stream has one type in every file of a program. Through this it runs the kernels of the file
/// that opened it, whatever the flags of the others.
template <class T>
class AnyStream {
 public:
  using Pointer = std::unique_ptr<AnyStream>;

  virtual ~AnyStream() = default;
  virtual Status open_another(const StreamOptions& options, Pointer& opened) const = 0;
  virtual Pointer copy() const = 0;
  virtual void process(const T* x, T* y, Index steps, const T* const* side_inputs) noexcept = 0;
  virtual void reset() noexcept = 0;
  virtual void reset(Index sequence) noexcept = 0;
  virtual Span<T> state(Index which, Index layer, Index sequence) noexcept = 0;
};

}  // namespace detail
}  // namespace rnnkit
