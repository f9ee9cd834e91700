// Prints what the library finds in this CPU, under the names that Linux gives.
#include <cstdio>

#include <rnnkit/api.hpp>

int main() {
  namespace detail = rnnkit::detail;
  const auto flag = [](detail::CpuFeature feature, const char* name) {
    return detail::cpu_has(feature) ? name : "";
  };
  std::printf("%s%s%s%s%s\n", name(rnnkit::best_isa()),
              flag(detail::kCpuAvx512Vnni, " avx512_vnni"), flag(detail::kCpuAvxVnni, " avx_vnni"),
              flag(detail::kCpuDotProduct, " asimddp"), flag(detail::kCpuInt8Matrices, " i8mm"));
}
