// NEON's tallest tiles, for pipelines.py to read.
#include <rnnkit/detail/plan/kernels.hpp>

#if RNNKIT_NEON_TARGET
namespace rnnkit::detail {
inline namespace RNNKIT_ABI {
namespace neon {

template <class Arithmetic>
using Tallest = Tile<Arithmetic, kMaxTileRows<Arithmetic>, 1>;

extern const decltype(&Tallest<FloatArithmetic<float>>::run) kTallest[] = {
    Tallest<FloatArithmetic<float>>::run, Tallest<Int16Arithmetic<float, false>>::run,
    Tallest<Int8InQuads<float, kCpuDotProduct>>::run, Tallest<Int8InMatrices>::run};

}  // namespace neon
}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
#endif
