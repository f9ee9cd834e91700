// What every instruction set's vocabulary speaks of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "rnnkit/detail/util/cpu.hpp"
#include "rnnkit/detail/util/float_bits.hpp"
#include "rnnkit/detail/util/matrix.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
inline constexpr int kMantissaBits = std::numeric_limits<T>::digits - 1;

/// Masks a float to its 12 leading significant bits.
inline constexpr std::uint32_t kLeadingHalf = 0xFFFFF000;

/// The bits of a 16-bit float.
enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

/// The int8 values that lie side by side in the bytes of a float.
inline constexpr Index kQuad = 4;

/// What is added to an int8 weight when it is stored. x86 multiplies unsigned bytes by signed ones,
/// and Arm signed by signed.
inline constexpr int kInt8Zero = RNNKIT_NEON_TARGET ? 0 : 128;

/// The sets of CpuFeatures that a target has an integer Gemm for, from the worst to the best. One
/// with add_pairs<true>() or add_quads_vnni() defines these again in its own namespace.
template <unsigned... Features>
using Variants = std::integer_sequence<unsigned, 0, Features...>;
using Int16Variants = Variants<>;
/// The portable kernels, too, must read the panels of a CPU with smmla.
using Int8Variants =
    std::conditional_t<RNNKIT_NEON_TARGET != 0, Variants<kCpuInt8Matrices>, Variants<>>;

/// A target sets this in its own namespace if it has add_exact_quads(), which is VNNI's
/// add_quads_vnni() without VNNI. It then needs no LhsQuad.
inline constexpr bool kHasExactQuads = false;

/// A target sets this in its own namespace if it has ldexp(value, n): value 2^n, for any whole n,
/// and 0 for any value if n is minus infinity.
inline constexpr bool kHasLdexp = false;
template <class T>
void ldexp();  // So that a discarded call parses.

/// Four values, each of which is its byte times its pair's multiplier.
struct LhsQuad {
  std::int8_t bytes[kQuad];
  std::int16_t multipliers[kQuad / 2];
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
