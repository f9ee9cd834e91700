// The release. CMakeLists.txt reads the project's version from here.
#pragma once

#define RNNKIT_VERSION_MAJOR 1
#define RNNKIT_VERSION_MINOR 2
#define RNNKIT_VERSION_PATCH 0

/// For #if: 1.2.3 is 10203.
#define RNNKIT_VERSION \
  (RNNKIT_VERSION_MAJOR * 10000 + RNNKIT_VERSION_MINOR * 100 + RNNKIT_VERSION_PATCH)
