// The sequences of one call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/util/compiler.hpp"
#include "rnnkit/types/span.hpp"

namespace rnnkit {

/// [T, N, F], [N, T, F], or PyTorch's packed rows (step by step, lengths non-increasing).
enum class Layout { kTimeMajor, kBatchMajor, kPacked };

/// A std::uint64_t that knows whether it has been given a value.
class Seed {
 public:
  RNNKIT_INLINE constexpr Seed() noexcept = default;
  RNNKIT_INLINE constexpr Seed(std::uint64_t value) noexcept : value_(value), is_set_(true) {}

  RNNKIT_INLINE constexpr operator std::uint64_t() const noexcept { return value_; }
  RNNKIT_INLINE constexpr bool is_set() const noexcept { return is_set_; }

  RNNKIT_INLINE constexpr Seed& operator+=(std::uint64_t n) noexcept { return *this = value_ + n; }
  RNNKIT_INLINE constexpr Seed& operator++() noexcept { return *this += 1; }
  RNNKIT_INLINE constexpr Seed operator++(int) noexcept { return ++*this - 1; }

 private:
  std::uint64_t value_ = 0;
  bool is_set_ = false;
};

/// Training only, on the output of every layer but the last, scaled by 1 / (1 - rate). The mask is
/// a pure function of (seed, layer, first_sequence + n, first_step + t, unit), so a batch that is
/// cut over machines or calls gets the mask of the whole.
struct Dropout {
  RNNKIT_INLINE constexpr Dropout() noexcept = default;
  RNNKIT_INLINE constexpr Dropout(double drop_rate, std::uint64_t mask_seed,
                                  Index sequence_offset = 0, Index step_offset = 0) noexcept
      : rate(drop_rate),
        seed(mask_seed),
        first_sequence(sequence_offset),
        first_step(step_offset) {}

  double rate = 0;  ///< In [0, 1].
  Seed seed;        ///< Training at a rate above 0 needs one. Change it for each step.
  Index first_sequence = 0;
  Index first_step = 0;
};

/// What a custom cell reads beside x, such as attention weights or a mask: dense values in the
/// call's scalar. A step input has a row for each row of x, in the batch's
/// layout, and a sequence input has one for each sequence. Give those rows once, for all layers and
/// directions to read, or L * D times over. An empty one has the value that the cell gives it.
struct SideInput {
  RNNKIT_INLINE SideInput() noexcept = default;
  RNNKIT_INLINE SideInput(const float* first, std::size_t size) noexcept
      : data(first), count(size) {}
  RNNKIT_INLINE SideInput(const double* first, std::size_t size) noexcept
      : data(first), count(size), is_double(true) {}

  /// From any container that a Span takes.
  template <class Container,
            class Scalar = std::remove_pointer_t<decltype(std::declval<const Container&>().data())>,
            class = std::enable_if_t<std::is_constructible_v<Span<Scalar>, const Container&>>>
  RNNKIT_INLINE SideInput(const Container& all) noexcept
      : SideInput(all.data(), static_cast<std::size_t>(all.size())) {}

  const void* data = nullptr;
  std::size_t count = 0;
  bool is_double = false;
};

/// T, N or a length may be 0: the state, and its gradient, then pass through. Padding, the rows
/// past a sequence's length, is never read. It is zeroed in y and a kWrite dx, and left alone in a
/// kAddTo dx.
struct Batch {
  Index seq_length = -1;  ///< T
  Index batch_size = -1;  ///< N
  Layout layout = Layout::kTimeMajor;
  const std::int32_t* lengths = nullptr;  ///< [N], each in [0, T], in any order unless packed.
  /// One byte per row of x, in the layout's order. Where it is set a new episode starts: no state
  /// or gradient crosses between t - 1 and t in either direction, and the step after the cut starts
  /// from zero. At t = 0 it discards the forward direction's hx and cx.
  const std::uint8_t* resets = nullptr;
  Dropout dropout = {};
  /// Training only. 0 saves every step for backward. K saves only the state, every K steps, and
  /// backward recomputes the rest: the same bits, for one more forward pass. The reserve then goes
  /// as T / K and the workspace as K, so a K near the square root of T takes least memory; but a
  /// bidirectional stack still keeps y for each lower layer. K is rounded up to whole chunks of
  /// about 256 rows. The split backward refuses it.
  Index checkpoint_interval = 0;
  /// A bound on the sum of the lengths; 0 stands for T * N. The buffers then go as this plus N, in
  /// every layout.
  Index max_rows = 0;
  /// One byte per row of x, in the layout's order, which may not be kPacked. Where it is 0 the step
  /// is skipped: the state passes through, and the row and its reset count as padding. The
  /// workspace must be sized for a batch that has a mask.
  const std::uint8_t* mask = nullptr;
  /// A custom cell's inputs beside x, in the order of their declaration. Sizes do not need them.
  Span<const SideInput> side_inputs = {};
};

/// Larger values are refused with kOverflow.
inline constexpr Index kMaxSeqLength = (Index{1} << 31) - 1;
inline constexpr Index kMaxBatchSize = (Index{1} << 31) - 1;

}  // namespace rnnkit
