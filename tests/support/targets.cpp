// Compiled once for each test executable, because emulation changes what supported() says.
#include "support/options.hpp"

namespace rnnkit::test {

std::vector<Target> targets_under_test() {
#ifdef RNNKIT_EMULATE_AVX512
  constexpr std::array kCandidates{Isa::kAvx512};
#else
  constexpr std::array kCandidates{Isa::kPortable, Isa::kAvx2, Isa::kAvx512};
#endif
  std::vector<Target> targets;
  for (const Isa isa : kCandidates) {
    if (!supported(isa)) continue;
    for (const Scalar scalar : {Scalar::kFloat, Scalar::kDouble}) targets.push_back({isa, scalar});
  }
  return targets;
}

std::vector<Target> float_targets() {
  std::vector<Target> targets;
  for (const Target& target : targets_under_test()) {
    if (target.scalar == Scalar::kFloat) targets.push_back(target);
  }
  return targets;
}

}  // namespace rnnkit::test
