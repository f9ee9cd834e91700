# What the tests, benchmarks and examples share. None of it reaches a project that embeds rnnkit.

if(NOT TARGET rnnkit::openmp)
  message(FATAL_ERROR "The tests, benchmarks and examples need OpenMP. GCC has it; for Clang, "
                      "install libomp (libomp-dev on Debian and Ubuntu).")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Full speed at plain -O2 is a promise of the library, so that is what is tested and measured.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2)
endif()

add_library(rnnkit_warnings INTERFACE)
target_compile_options(rnnkit_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow $<$<BOOL:${RNNKIT_WERROR}>:-Werror>)

# The kernels, compiled once. Whatever links this includes only <rnnkit/api.hpp>.
add_library(rnnkit_compiled STATIC "${CMAKE_CURRENT_LIST_DIR}/instantiate.cpp")
target_link_libraries(rnnkit_compiled PUBLIC rnnkit::rnnkit PRIVATE rnnkit_warnings)
