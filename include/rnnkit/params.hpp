// Views of the parameters and of their gradients.
//
// The flat layout is cuDNN's and MXNet's, and is stable between releases: for each layer and
// direction w_ih and w_hh; then for each b_ih and b_hh. Matrices are row-major. Gates are i f g o
// for the LSTM and r z n for the GRU.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/compiler.hpp"
#include "rnnkit/tensors.hpp"

namespace rnnkit {

/// The tensors of one layer and direction.
template <class T>
struct LayerParams {
  T* w_ih = nullptr;  ///< [G * H, I] in the first layer and [G * H, D * H] above it.
  T* w_hh = nullptr;  ///< [G * H, H]
  T* b_ih = nullptr;  ///< [G * H]
  T* b_hh = nullptr;  ///< [G * H]

  template <class U, class = std::enable_if_t<std::is_same_v<U, const T>>>
  RNNKIT_INLINE operator LayerParams<U>() const noexcept {
    return {w_ih, w_hh, b_ih, b_hh};
  }
};

/// The flat array of param_count() values.
template <class T>
class Params {
 public:
  RNNKIT_INLINE Params(const T* flat, std::size_t count) noexcept : flat_(flat), count_(count) {}

  /// From any container with data() and size().
  template <class Container, class = std::enable_if_t<std::is_constructible_v<
                                 Params, decltype(std::declval<const Container&>().data()), int>>>
  RNNKIT_INLINE Params(const Container& all) noexcept
      : Params(all.data(), static_cast<std::size_t>(all.size())) {}

  RNNKIT_INLINE const T* flat() const noexcept { return flat_; }
  RNNKIT_INLINE std::size_t count() const noexcept { return count_; }

 private:
  const T* flat_ = nullptr;
  std::size_t count_ = 0;
};

/// Where the gradient of the parameters goes, in the same layout.
template <class T>
class ParamGrads {
 public:
  /// All frozen.
  RNNKIT_INLINE ParamGrads() noexcept = default;
  RNNKIT_INLINE ParamGrads(T* flat, std::size_t count, GradReq req) noexcept
      : flat_(flat, req), count_(count) {}

  RNNKIT_INLINE Grad<T*> flat() const noexcept { return flat_; }
  RNNKIT_INLINE std::size_t count() const noexcept { return count_; }

 private:
  Grad<T*> flat_;
  std::size_t count_ = 0;
};

enum class Param { kInputWeight, kRecurrentWeight, kInputBias, kRecurrentBias };

/// kCandidate is the LSTM's g, the GRU's n and a vanilla cell's only block.
enum class Gate { kAll, kInput, kForget, kCandidate, kOutput, kReset, kUpdate };

/// A place in the flat array; empty where the model has no such block. A vector has one column.
struct Block {
  Index offset = 0;
  Index rows = 0;
  Index cols = 0;
};

}  // namespace rnnkit
