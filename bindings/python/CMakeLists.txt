# The extension module of the Python package. pyproject.toml, at the root, has pip build it.
cmake_minimum_required(VERSION 3.21)
project(rnnkit_python LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_package(Python 3.10 REQUIRED
  COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_path(RNNKIT_EIGEN_DIR Eigen/Core PATH_SUFFIXES cmeel.prefix/include/eigen3 eigen3 REQUIRED)
find_path(RNNKIT_JSON_DIR nlohmann/json.hpp PATH_SUFFIXES nlohmann_json/include REQUIRED)
find_package(Threads REQUIRED)

add_library(rnnkit::rnnkit INTERFACE IMPORTED)
target_include_directories(rnnkit::rnnkit INTERFACE "${RNNKIT_EIGEN_DIR}")
include_directories(../../include)

option(RNNKIT_WERROR "Treat compiler warnings as errors" OFF)
add_library(rnnkit_warnings INTERFACE)
if(RNNKIT_WERROR)
  target_compile_options(rnnkit_warnings INTERFACE
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
endif()

set(with_kernels src/call.cpp src/stream.cpp)
set(others src/cell.cpp src/config.cpp src/files.cpp src/model.cpp src/module.cpp src/threads.cpp)
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${with_kernels} ${others})
target_include_directories(_native SYSTEM PRIVATE "${RNNKIT_JSON_DIR}")
target_link_libraries(_native PRIVATE rnnkit::rnnkit rnnkit_warnings Threads::Threads)

# Two translation units, so that the kernels and the large headers are each compiled once.
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${with_kernels} PROPERTIES UNITY_GROUP with_kernels)
set_source_files_properties(${others} PROPERTIES UNITY_GROUP others)

install(TARGETS _native LIBRARY DESTINATION rnnkit)

include(../onnxruntime/Headers.cmake)
rnnkit_fetch_onnxruntime()
if(RNNKIT_ONNXRUNTIME_DIR)
  add_subdirectory(../onnxruntime onnxruntime)
  install(TARGETS rnnkit_onnxruntime LIBRARY DESTINATION rnnkit)
endif()
