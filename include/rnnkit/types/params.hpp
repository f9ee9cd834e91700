// Views of the parameters and of their gradients.
//
// The flat layout is cuDNN's and MXNet's, and is stable between releases: for each layer and
// direction w_ih, w_hh and w_hr; then for each b_ih and b_hh; then for each the peepholes. Absent
// tensors take no space. Matrices are row-major. Gates are i f g o for the LSTM and r z n for the
// GRU.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/util/compiler.hpp"
#include "rnnkit/detail/util/containers.hpp"
#include "rnnkit/types/tensors.hpp"

namespace rnnkit {

/// The tensors of one layer and direction. Those that the model does not have must be null.
template <class Scalar>
struct LayerParams {
  Scalar* w_ih = nullptr;      ///< [G * H, I] in the first layer and [G * H, D * P] above it.
  Scalar* w_hh = nullptr;      ///< [G * H, P]
  Scalar* b_ih = nullptr;      ///< [G * H]
  Scalar* b_hh = nullptr;      ///< [G * H]
  Scalar* w_hr = nullptr;      ///< [P, H]
  Scalar* peephole = nullptr;  ///< [3 * H]: i f o.

  template <class U, class = std::enable_if_t<std::is_same_v<U, const Scalar>>>
  RNNKIT_INLINE operator LayerParams<U>() const noexcept {
    return {w_ih, w_hh, b_ih, b_hh, w_hr, peephole};
  }
};

/// A destination and a request for each tensor of LayerParams.
template <class Scalar>
struct LayerGrads {
  Grad<Scalar*> w_ih = {};
  Grad<Scalar*> w_hh = {};
  Grad<Scalar*> b_ih = {};
  Grad<Scalar*> b_hh = {};
  Grad<Scalar*> w_hr = {};
  Grad<Scalar*> peephole = {};
};

/// One flat array of param_count() values, or L * D sets of separate tensors. For a custom cell the
/// separate tensors are one list: those of param_names(), for each layer and direction.
template <class Scalar>
class Params {
 public:
  RNNKIT_INLINE Params(const Scalar* flat, std::size_t count) noexcept
      : flat_(flat), count_(count) {}
  RNNKIT_INLINE Params(const LayerParams<const Scalar>* layers, std::size_t count) noexcept
      : const_layers_(layers), count_(count) {}
  RNNKIT_INLINE Params(const LayerParams<Scalar>* layers, std::size_t count) noexcept
      : layers_(layers), count_(count) {}
  RNNKIT_INLINE Params(const Scalar* const* tensors, std::size_t count) noexcept
      : list_(tensors), count_(count) {}

  /// From any container with data() and size(). A call refuses an Eigen expression with gaps.
  template <class Container, class = std::enable_if_t<std::is_constructible_v<
                                 Params, decltype(std::declval<const Container&>().data()), int>>>
  RNNKIT_INLINE Params(const Container& all) noexcept
      : Params(all.data(), static_cast<std::size_t>(all.size())) {
    if (!detail::is_contiguous(all)) {
      flat_ = nullptr;
      count_ = detail::kNotContiguous;
    }
  }

  // What the constructor was given. count() is of the values, the sets or the tensors.
  RNNKIT_INLINE std::size_t count() const noexcept { return count_; }
  RNNKIT_INLINE const Scalar* flat() const noexcept { return flat_; }
  RNNKIT_INLINE bool is_separate() const noexcept { return const_layers_ || layers_ || list_; }
  RNNKIT_INLINE const Scalar* const* list() const noexcept { return list_; }
  RNNKIT_INLINE LayerParams<const Scalar> separate(Index index) const noexcept {
    if (layers_) return layers_[index];
    return const_layers_[index];
  }

 private:
  const Scalar* flat_ = nullptr;
  const LayerParams<const Scalar>* const_layers_ = nullptr;
  const LayerParams<Scalar>* layers_ = nullptr;
  const Scalar* const* list_ = nullptr;
  std::size_t count_ = 0;
};

/// Where the gradient of the parameters goes. Its form need not be that of the Params.
template <class Scalar>
class ParamGrads {
 public:
  /// All frozen.
  RNNKIT_INLINE ParamGrads() noexcept = default;
  RNNKIT_INLINE ParamGrads(Scalar* flat, std::size_t count, GradReq req) noexcept
      : flat_(flat, req), count_(count) {}
  /// A request for each tensor. Layers below the lowest that anything is asked of cost nothing.
  RNNKIT_INLINE ParamGrads(const LayerGrads<Scalar>* layers, std::size_t count) noexcept
      : layers_(layers), count_(count), is_separate_(true) {}
  /// A request for each tensor of a custom cell, in the order of its list of Params.
  RNNKIT_INLINE ParamGrads(const Grad<Scalar*>* tensors, std::size_t count) noexcept
      : list_(tensors), count_(count), is_separate_(true) {}
  /// Without this, a null list would be ambiguous.
  RNNKIT_INLINE ParamGrads(std::nullptr_t, std::size_t count) noexcept
      : count_(count), is_separate_(true) {}

  // What the constructor was given.
  RNNKIT_INLINE std::size_t count() const noexcept { return count_; }
  RNNKIT_INLINE Grad<Scalar*> flat() const noexcept { return flat_; }
  RNNKIT_INLINE bool is_separate() const noexcept { return is_separate_; }
  RNNKIT_INLINE const LayerGrads<Scalar>* separate() const noexcept { return layers_; }
  RNNKIT_INLINE const Grad<Scalar*>* list() const noexcept { return list_; }

 private:
  Grad<Scalar*> flat_;
  const LayerGrads<Scalar>* layers_ = nullptr;
  const Grad<Scalar*>* list_ = nullptr;
  std::size_t count_ = 0;
  bool is_separate_ = false;
};

/// The tensors of LayerParams, in its order.
enum class Param {
  kInputWeight,
  kRecurrentWeight,
  kInputBias,
  kRecurrentBias,
  kProjection,
  kPeephole
};

/// kCandidate is the LSTM's g, the GRU's n and a vanilla cell's only block.
enum class Gate { kAll, kInput, kForget, kCandidate, kOutput, kReset, kUpdate };

/// A part of the flat array; empty where the model has no such block. A vector has one column.
struct Block {
  Index offset = 0;
  Index rows = 0;
  Index cols = 0;
};

}  // namespace rnnkit
