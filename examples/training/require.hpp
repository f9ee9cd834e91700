#pragma once

#include <cstdio>
#include <cstdlib>

#include <rnnkit/api.hpp>

inline void require(const rnnkit::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message());
  std::exit(1);
}
