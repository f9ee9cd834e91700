// The arguments of the calls in <rnnkit/scans.hpp>.
//
// Each tensor's comment gives its axes. One that starts with [T, N] has a row for each step of each
// sequence, and if it is dense those two are in the batch's layout. A null input that is optional
// is zero, unless its comment says otherwise. A null output is skipped.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "rnnkit/config.hpp"
#include "rnnkit/detail/util/compiler.hpp"
#include "rnnkit/detail/util/containers.hpp"
#include "rnnkit/types/tensors.hpp"

namespace rnnkit {

/// A tensor with up to four axes.
template <class Scalar>
struct Strided {
  /// Dense.
  RNNKIT_INLINE Strided(Scalar* first = nullptr) noexcept : data(first) {}

  /// With a stride for each axis, in elements: x in [N, D, T] is {x, {1, D * T, T}}. Strides may be
  /// negative, and 0 in a tensor that is only read. Of four axes, one must have a stride of 1 or 0.
  /// Packed rows are all the stride of N apart, whatever that of T is.
  template <int Rank>
  RNNKIT_INLINE Strided(Scalar* first, const Index (&all)[Rank]) noexcept
      : data(first), rank(Rank) {
    static_assert(Rank <= 4, "a tensor has at most four axes");
    for (int axis = 0; axis < Rank; ++axis) strides[axis] = all[axis];
  }

  /// A dense or strided view that knows its size, from any container that a Span takes.
  template <class Container, class = detail::IfTensor<Container, Scalar>>
  RNNKIT_INLINE Strided(Container&& all) noexcept  // NOLINT(bugprone-forwarding-*)
      : data(all.data()), size(static_cast<std::size_t>(all.size())) {}
  template <class Container, int Rank, class = detail::IfTensor<Container, Scalar>>
  RNNKIT_INLINE Strided(Container&& all, const Index (&axes)[Rank]) noexcept
      : Strided(all.data(), axes) {
    size = static_cast<std::size_t>(all.size());
  }

  template <class U, class = std::enable_if_t<std::is_same_v<const U, Scalar>>>
  RNNKIT_INLINE Strided(const Strided<U>& other) noexcept : Strided(other.data, other.strides) {
    rank = other.rank;
    size = other.size;
  }

  Scalar* data;
  int rank = 0;  ///< How many strides there are; 0 if it is dense.
  Index strides[4] = {};
  std::size_t size = detail::kUnknownSize;  ///< As in a Sequence.
};

/// Mamba's recurrence. Each channel has a vector h of states:
///
///   step = softplus(dt + dt_bias)
///   h = exp(step a) h + step x b
///   y = (c'h + d x) silu(z)
struct SelectiveScan {
  Index channels = -1;  ///< D
  Index states = -1;    ///< S
  Index groups = 1;     ///< G, which divides D. Each run of D / G channels shares b and c.
  bool softplus = false;

  template <class Tensor>
  struct Tensors {
    Tensor x = {};        ///< [T, N, D], as y is.
    Tensor dt = {};       ///< [T, N, D]
    Tensor a = {};        ///< [D, S]
    Tensor b = {};        ///< [T, N, G, S]
    Tensor c = {};        ///< [T, N, G, S]
    Tensor d = {};        ///< [D]. Optional.
    Tensor z = {};        ///< [T, N, D]. Optional: without it there is no gate.
    Tensor dt_bias = {};  ///< [D]. Optional.
    Tensor state = {};    ///< [N, D, S]. Optional.
  };
};

enum class Decay { kNone, kPerHead, kPerKey };

/// What a step writes beside k (beta v)'.
enum class Correction {
  kNone,
  kDelta,    ///< The delta rule: a = -beta k and b = exp(log_decay) k.
  kRankOne,  ///< Any a and b.
};

/// The recurrence of Mamba-2, linear attention, the delta rule, RWKV-7 and mLSTM. Each head has a
/// matrix S of K rows and V columns:
///
///   S = Diag(exp(log_decay)) S + a (b'S) + k (beta v)'
///   y = scale S'q
struct MatrixState {
  Index heads = -1;       ///< H
  Index key_size = -1;    ///< K
  Index value_size = -1;  ///< V
  Decay decay = Decay::kNone;
  Correction correction = Correction::kNone;
  /// G, which divides H; 0 stands for H. Each run of H / G heads shares q and k.
  Index key_heads = 0;
  double scale = 1;
  bool unit_norm = false;  ///< Whether q and k are first divided by sqrt(their squares' sum + eps).
  double eps = 1e-6;       ///< Above 0.

  template <class Tensor>
  struct Tensors {
    Tensor q = {};          ///< [T, N, G, K]
    Tensor k = {};          ///< [T, N, G, K]
    Tensor v = {};          ///< [T, N, H, V], as y is.
    Tensor log_decay = {};  ///< [T, N, H] for kPerHead, and [T, N, H, K] for kPerKey.
    Tensor beta = {};       ///< [T, N, H]. Optional: without it, beta is 1.
    Tensor a = {};          ///< [T, N, H, K], for kRankOne.
    Tensor b = {};          ///< [T, N, H, K], for kRankOne.
    Tensor state = {};      ///< [N, H, K, V]. Optional.
  };
};

/// A convolution of each channel over its last W steps:
///
///   y[t] = silu(bias + weight[0] x[t - W + 1] + ... + weight[W - 1] x[t])
struct CausalConv {
  Index channels = -1;  ///< D
  Index width = -1;     ///< W
  bool silu = false;

  template <class Tensor>
  struct Tensors {
    Tensor x = {};       ///< [T, N, D], as y is.
    Tensor weight = {};  ///< [D, W]
    Tensor bias = {};    ///< [D]. Optional.
    Tensor state = {};   ///< [N, D, W - 1]: the steps of x before these, oldest first. Optional.
  };
};

template <class Layer, class Scalar>
using ScanInputs = typename Layer::template Tensors<Strided<const Scalar>>;

/// Where the gradients of the loss by the inputs go, in their shapes.
template <class Layer, class Scalar>
using ScanGrads = typename Layer::template Tensors<Grad<Strided<Scalar>>>;

/// With a const scalar, these are the gradients of the loss by the outputs.
template <class Scalar>
struct ScanOutputs {
  Strided<Scalar> y = {};
  Strided<Scalar> state = {};  ///< After each sequence's last step.
};

inline namespace RNNKIT_ABI {

constexpr auto names_of(Decay /*type*/) { return std::array{"none", "per_head", "per_key"}; }
constexpr auto names_of(Correction /*type*/) { return std::array{"none", "delta", "rank_one"}; }

}  // namespace RNNKIT_ABI
}  // namespace rnnkit
