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

# The module and the execution provider each link the static library.
add_library(rnnkit::safetensors INTERFACE IMPORTED)
target_include_directories(rnnkit::safetensors INTERFACE "${RNNKIT_EIGEN_DIR}" "${RNNKIT_JSON_DIR}")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(BUILD_SHARED_LIBS OFF)
add_subdirectory(../compiled compiled)

option(RNNKIT_WERROR "Treat compiler warnings as errors" OFF)
add_library(rnnkit_warnings INTERFACE)
if(RNNKIT_WERROR)
  target_compile_options(rnnkit_warnings INTERFACE
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
endif()

nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS src/call.cpp src/cell.cpp
  src/config.cpp src/files.cpp src/model.cpp src/module.cpp src/scans.cpp src/stream.cpp
  src/threads.cpp)
target_include_directories(_native SYSTEM PRIVATE "${RNNKIT_EIGEN_DIR}")
target_link_libraries(_native PRIVATE rnnkit::compiled rnnkit_warnings Threads::Threads)
set_target_properties(_native PROPERTIES UNITY_BUILD ON)

install(TARGETS _native LIBRARY DESTINATION rnnkit)

include(../onnxruntime/Headers.cmake)
rnnkit_fetch_onnxruntime()
if(RNNKIT_ONNXRUNTIME_DIR)
  add_subdirectory(../onnxruntime onnxruntime)
  install(TARGETS rnnkit_onnxruntime LIBRARY DESTINATION rnnkit)
endif()
