cmake_minimum_required(VERSION 3.21)
include(cmake/Version.cmake)
project(rnnkit VERSION ${rnnkit_release} LANGUAGES CXX
  DESCRIPTION "Header-only RNN kernels for CPUs")

include(cmake/Dependencies.cmake)
if(PROJECT_IS_TOP_LEVEL)
  option(RNNKIT_BUILD_LIBRARY "Build and install the compiled library" OFF)
endif()

# The library exports no instruction-set flags: it picks its kernels at run time.
rnnkit_require_eigen()
add_library(rnnkit INTERFACE)
add_library(rnnkit::rnnkit ALIAS rnnkit)
target_compile_features(rnnkit INTERFACE cxx_std_17)
target_include_directories(rnnkit INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(rnnkit INTERFACE Eigen3::Eigen)

# For callers of <rnnkit/openmp.hpp>.
find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  add_library(rnnkit_openmp INTERFACE)
  add_library(rnnkit::openmp ALIAS rnnkit_openmp)
  target_link_libraries(rnnkit_openmp INTERFACE rnnkit::rnnkit OpenMP::OpenMP_CXX)
endif()

# For callers of <rnnkit/safetensors.hpp>.
rnnkit_add_json()
add_library(rnnkit_safetensors INTERFACE)
add_library(rnnkit::safetensors ALIAS rnnkit_safetensors)
target_link_libraries(rnnkit_safetensors INTERFACE rnnkit::rnnkit rnnkit_json)

add_subdirectory(bindings/compiled)

# A project that embeds rnnkit gets the targets above, and builds only those that it links.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

option(RNNKIT_BUILD_TESTS "Build the tests" ON)
option(RNNKIT_BUILD_EXAMPLES "Build the examples" ON)
option(RNNKIT_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(RNNKIT_WERROR "Treat compiler warnings as errors" OFF)

include(bindings/onnxruntime/Headers.cmake)
rnnkit_find_onnxruntime()
if(RNNKIT_ONNXRUNTIME_DIR)
  set(has_onnxruntime ON)
endif()
option(RNNKIT_BUILD_ONNXRUNTIME "Build the execution provider, fetching its headers if need be"
  ${has_onnxruntime})

include(cmake/Install.cmake)
if(RNNKIT_BUILD_TESTS OR RNNKIT_BUILD_EXAMPLES OR RNNKIT_BUILD_BENCHMARKS)
  include(cmake/Development.cmake)
endif()

if(RNNKIT_BUILD_TESTS)
  enable_testing()
  rnnkit_require_googletest()
  find_package(Threads REQUIRED)
  add_subdirectory(tests)
  add_subdirectory(tests/docs)
endif()
if(RNNKIT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(RNNKIT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(RNNKIT_BUILD_ONNXRUNTIME)
  rnnkit_fetch_onnxruntime()
  if(RNNKIT_ONNXRUNTIME_DIR)
    add_subdirectory(bindings/onnxruntime)
    install(TARGETS rnnkit_onnxruntime LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
  endif()
endif()
