// What replay.cpp needs on Windows before it starts.
#include <fcntl.h>
#include <io.h>

#include <cstdio>
#include <cstdlib>

#include <rnnkit/api.hpp>

namespace {

[[gnu::constructor]] void start() {
  _setmode(_fileno(stdin), _O_BINARY);
  if (rnnkit::supported(rnnkit::Isa::kAvx2) && rnnkit::best_isa() != rnnkit::Isa::kPortable) return;
  std::fputs("AVX2 is not in use\n", stderr);
  std::exit(EXIT_FAILURE);
}

}  // namespace
