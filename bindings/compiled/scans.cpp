// The scans, in both scalars.
#define RNNKIT_IMPLEMENTATION
#include <rnnkit/scans.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses)
#define RNNKIT_INSTANTIATE_CALL(...) template decltype(__VA_ARGS__) __VA_ARGS__
#define RNNKIT_INSTANTIATE_SCAN(T, Layer)                                 \
  RNNKIT_INSTANTIATE_CALL(scan_check<T, Layer>);                          \
  RNNKIT_INSTANTIATE_CALL(scan_workspace_bytes<T, Layer>);                \
  RNNKIT_INSTANTIATE_CALL(scan_reserve_bytes<T, Layer>);                  \
  RNNKIT_INSTANTIATE_CALL(scan_forward_inference<T, KernelSet<>, Layer>); \
  RNNKIT_INSTANTIATE_CALL(scan_forward_training<T, KernelSet<>, Layer>);  \
  RNNKIT_INSTANTIATE_CALL(scan_backward<T, KernelSet<>, Layer>)
// NOLINTEND(bugprone-macro-parentheses)

namespace rnnkit {
inline namespace RNNKIT_API {

RNNKIT_INSTANTIATE_SCAN(float, SelectiveScan);
RNNKIT_INSTANTIATE_SCAN(float, MatrixState);
RNNKIT_INSTANTIATE_SCAN(float, CausalConv);
RNNKIT_INSTANTIATE_SCAN(double, SelectiveScan);
RNNKIT_INSTANTIATE_SCAN(double, MatrixState);
RNNKIT_INSTANTIATE_SCAN(double, CausalConv);

}  // namespace RNNKIT_API
}  // namespace rnnkit
