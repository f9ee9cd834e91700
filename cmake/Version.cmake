# Sets rnnkit_release to the version that the header states.
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/../include/rnnkit/version.hpp" rnnkit_release
  REGEX "^#define RNNKIT_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM rnnkit_release REPLACE "[^0-9]" "")
list(JOIN rnnkit_release . rnnkit_release)
