# Each dependency is the installed package where there is one, and otherwise a pinned release that
# CMake fetches. These are macros, so that what find_package sets stays in the caller's scope.

# Further arguments go to FetchContent_Declare.
macro(rnnkit_fetch name repository tag)
  message(NOTICE "rnnkit: ${name} is not installed; fetching ${tag} from ${repository}")
  include(FetchContent)
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON ${ARGN})
  FetchContent_MakeAvailable(${name})
endmacro()

# Takes only the headers, so that the dependency's own targets and options stay out of the build.
macro(rnnkit_fetch_headers target name repository tag include_dir)
  rnnkit_fetch(${name} ${repository} ${tag} SOURCE_SUBDIR headers-only)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE "${${name}_SOURCE_DIR}/${include_dir}")
endmacro()

macro(rnnkit_require_eigen)
  if(NOT TARGET Eigen3::Eigen)
    # Eigen 5 rejects a request for 3.4, so ask for no version and check it afterwards.
    find_package(Eigen3 QUIET CONFIG)
    if(NOT Eigen3_FOUND)
      rnnkit_fetch_headers(Eigen3::Eigen eigen https://gitlab.com/libeigen/eigen.git 3.4.0 .)
    elseif(Eigen3_VERSION VERSION_LESS 3.4)
      message(FATAL_ERROR "rnnkit needs Eigen 3.4 or later, but found ${Eigen3_VERSION}. Upgrade "
                          "it, or pass -DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON to fetch a release.")
    endif()
  endif()
endmacro()

macro(rnnkit_require_googletest)
  find_package(GTest QUIET CONFIG)
  if(NOT GTest_FOUND)
    set(INSTALL_GTEST OFF CACHE BOOL "Install GoogleTest")
    rnnkit_fetch(googletest https://github.com/google/googletest.git v1.14.0)
  elseif(NOT TARGET GTest::gmock)
    message(FATAL_ERROR "GoogleTest is installed without GoogleMock. Install it (libgmock-dev), "
                        "or pass -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON to fetch both.")
  endif()
endmacro()

macro(rnnkit_require_benchmark)
  find_package(benchmark QUIET CONFIG)
  if(NOT benchmark_FOUND)
    set(BENCHMARK_ENABLE_TESTING OFF CACHE BOOL "Build Google Benchmark's own tests")
    set(BENCHMARK_ENABLE_INSTALL OFF CACHE BOOL "Install Google Benchmark")
    set(BENCHMARK_ENABLE_WERROR OFF CACHE BOOL "Build Google Benchmark with -Werror")
    rnnkit_fetch(benchmark https://github.com/google/benchmark.git v1.8.3)
  endif()
endmacro()

macro(rnnkit_require_cli11)
  if(NOT TARGET CLI11::CLI11)
    find_package(CLI11 2 QUIET CONFIG)
    if(NOT CLI11_FOUND)
      rnnkit_fetch_headers(CLI11::CLI11 cli11 https://github.com/CLIUtils/CLI11.git v2.4.2 include)
    endif()
  endif()
endmacro()

# Adds the target rnnkit_json. Most users of the headers need no JSON, so a missing one is fetched
# only when something that links it is built.
function(rnnkit_add_json)
  add_library(rnnkit_json INTERFACE)
  if(NOT TARGET nlohmann_json::nlohmann_json)
    find_package(nlohmann_json 3.9 QUIET CONFIG)
  endif()
  if(TARGET nlohmann_json::nlohmann_json)
    target_link_libraries(rnnkit_json INTERFACE nlohmann_json::nlohmann_json)
    return()
  endif()
  find_package(Git QUIET)
  if(NOT Git_FOUND)  # Only what links the target then fails, for want of the header.
    return()
  endif()
  include(ExternalProject)
  ExternalProject_Add(rnnkit_json_fetch SOURCE_DIR json EXCLUDE_FROM_ALL ON
    GIT_REPOSITORY https://github.com/nlohmann/json.git GIT_TAG v3.11.3 GIT_SHALLOW ON
    UPDATE_COMMAND "" CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")
  add_dependencies(rnnkit_json rnnkit_json_fetch)
  target_include_directories(rnnkit_json SYSTEM INTERFACE
    "${CMAKE_CURRENT_BINARY_DIR}/json/single_include")
endfunction()
