// Naming the kernels that a program needs, so that it compiles no others.
#pragma once

#include <type_traits>

#include "rnnkit/config.hpp"
#include "rnnkit/types/runtime.hpp"

namespace rnnkit {
namespace detail {

/// A set of kernels has a byte for each kind of member, and in that a bit for each member.
template <class Kind>
RNNKIT_INLINE constexpr unsigned bit_of(Kind member) {
  constexpr bool kIsCell = std::is_same_v<Kind, Cell>, kIsIsa = std::is_same_v<Kind, Isa>;
  static_assert(kIsCell || kIsIsa || std::is_same_v<Kind, Precision>,
                "a KernelSet takes values of Cell, Precision and Isa");
  return 1U << (static_cast<unsigned>(member) + (kIsCell ? 0 : kIsIsa ? 8 : 16));
}

template <class Kind>
RNNKIT_INLINE constexpr bool has(unsigned set, Kind member) {
  return (set & bit_of(member)) != 0;
}

RNNKIT_INLINE constexpr unsigned with_unnamed_kinds(unsigned named) {
  for (unsigned kind = 0xFF; kind <= 0xFF0000; kind <<= 8U) named |= (named & kind) == 0 ? kind : 0;
  return named;
}

inline namespace RNNKIT_ABI {

/// What Isa::kBest stands for in a set. It stays kBest if this CPU has none of the set's.
inline Isa resolved_isa(Isa asked, unsigned set) {
  if (asked != Isa::kBest) return asked;
  return best_isa_where([set](Isa isa) { return has(set, isa) && supported(isa); });
}

}  // namespace RNNKIT_ABI
}  // namespace detail

#ifdef RNNKIT_COMPILED
inline namespace RNNKIT_API {
struct AllKernels {
  static constexpr unsigned kBits = detail::with_unnamed_kinds(0);
};
}  // namespace RNNKIT_API

/// The compiled library has every kernel, whichever a program names.
template <auto... Members>
using KernelSet = AllKernels;
#else
/// Some cells, precisions and instruction sets, in any order. Of a kind that it does not name, the
/// set has all. Give it to a call or a Stream after the scalar:
///
///   using FloatLstm = KernelSet<Cell::kLstm, Precision::kFull>;
///   forward_inference<float, FloatLstm>(config, batch, weights, {x}, {y}, workspace);
///
/// Whatever is outside the set is refused with kUnsupported, and Isa::kBest is the best within it.
template <auto... Members>
struct KernelSet {
  static constexpr unsigned kBits =
      detail::with_unnamed_kinds((detail::bit_of(Members) | ... | 0U));
  static_assert(((static_cast<int>(Members) > 0 ||
                  std::is_same_v<decltype(Members), Precision>)&&...),
                "a KernelSet cannot name Cell::kUnset or Isa::kBest");
};
#endif

}  // namespace rnnkit
