include(CheckCXXSourceRuns)
include(GoogleTest)

add_library(rnnkit_test_settings INTERFACE)
target_include_directories(rnnkit_test_settings INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(rnnkit_test_settings INTERFACE
  rnnkit::openmp rnnkit_warnings GTest::gmock GTest::gtest_main Threads::Threads)

# The reference and the harness do arithmetic on large tensors, so they are optimised.
add_library(rnnkit_test_support OBJECT
  reference/activations.cpp
  reference/cells.cpp
  reference/network.cpp
  reference/tape.cpp
  support/case.cpp
  support/compare.cpp
  support/example.cpp
  support/masks.cpp
  support/memory.cpp
  support/options.cpp
  support/placement.cpp
  support/random_cases.cpp)
target_link_libraries(rnnkit_test_support PUBLIC rnnkit_test_settings)
target_compile_definitions(rnnkit_test_support PRIVATE EIGEN_DONT_PARALLELIZE)

# The suites only describe cases, and compile several times faster unoptimised.
function(rnnkit_add_suites name)
  add_library(${name} OBJECT ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PUBLIC rnnkit_test_settings)
endfunction()

rnnkit_add_suites(rnnkit_kernel_suites
  arguments_test.cpp
  batches_test.cpp
  buffers_test.cpp
  cell_options_test.cpp
  combinations_test.cpp
  dropout_test.cpp
  edges_test.cpp
  gradients_test.cpp
  same_bits_test.cpp
  tensors_test.cpp
  threads_test.cpp)

rnnkit_add_suites(rnnkit_native_suites
  convert_test.cpp
  errors_test.cpp
  full_size_test.cpp
  gates_test.cpp
  interface_test.cpp
  option_errors_test.cpp
  params_test.cpp
  reference_test.cpp
  sizes_test.cpp
  stamps_test.cpp
  support/refusals.cpp)

# An executable that runs the kernel suites. Only its own two sources see which kernels it has.
function(rnnkit_add_test_program name prefix)
  add_executable(${name} support/call.cpp support/targets.cpp)
  target_link_libraries(${name} PRIVATE rnnkit_kernel_suites rnnkit_test_support ${ARGN})
  # glibc would otherwise return each large tensor to the system, and fault the next one in afresh.
  set(keep_freed_memory
    "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0xffffffff")
  gtest_discover_tests(${name} TEST_PREFIX "${prefix}" NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
    PROPERTIES ENVIRONMENT "${keep_freed_memory}" TIMEOUT 600)
endfunction()

rnnkit_add_test_program(rnnkit_tests "" rnnkit_native_suites rnnkit_compiled)

add_subdirectory(peers)

# Sets `result` to whether this machine is an x86 with `feature`.
function(rnnkit_check_cpu feature result)
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"${feature}\"); }" ${result})
endfunction()

rnnkit_check_cpu(avx2 RNNKIT_CPU_HAS_AVX2)
rnnkit_check_cpu(fma RNNKIT_CPU_HAS_FMA)
rnnkit_check_cpu(avx512f RNNKIT_CPU_HAS_AVX512)
find_path(RNNKIT_SIMDE_INCLUDE_DIR simde/x86/avx512.h)

if(RNNKIT_CPU_HAS_AVX512)
  message(STATUS "AVX-512 is tested natively")
elseif(NOT RNNKIT_CPU_HAS_AVX2 OR NOT RNNKIT_CPU_HAS_FMA)
  message(STATUS "AVX-512 is not tested: emulating it needs an x86 with AVX2 and FMA")
elseif(NOT RNNKIT_SIMDE_INCLUDE_DIR)
  message(STATUS "AVX-512 is not tested: emulating it needs SIMDe (libsimde-dev on Debian)")
else()
  message(STATUS "AVX-512 is tested through SIMDe")
  add_library(rnnkit_emulated STATIC support/emulated_avx512.cpp)
  # The namespace keeps these functions apart from the native ones that the suites' objects name.
  target_compile_definitions(rnnkit_emulated PUBLIC RNNKIT_EMULATE_AVX512 RNNKIT_ABI=emulated)
  target_compile_options(rnnkit_emulated PRIVATE -mavx2 -mfma -Wno-psabi)
  target_include_directories(rnnkit_emulated SYSTEM PRIVATE "${RNNKIT_SIMDE_INCLUDE_DIR}")
  target_link_libraries(rnnkit_emulated PUBLIC rnnkit::rnnkit PRIVATE rnnkit_warnings)
  rnnkit_add_test_program(rnnkit_emulated_tests "Emulated." rnnkit_emulated)
endif()
