include(CheckCXXSourceRuns)
include(CheckCXXSymbolExists)
include(GoogleTest)

add_library(rnnkit_test_settings INTERFACE)
target_include_directories(rnnkit_test_settings INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(rnnkit_test_settings INTERFACE
  rnnkit::openmp rnnkit_warnings GTest::gmock GTest::gtest_main Threads::Threads)

# Nearly every test takes its kernels from the compiled library.
add_library(rnnkit_test_library INTERFACE)
target_link_libraries(rnnkit_test_library INTERFACE rnnkit::compiled rnnkit_test_settings)

# The reference and the harness do arithmetic on large tensors, so they are optimised.
add_library(rnnkit_test_support OBJECT
  reference/activations.cpp
  reference/cells.cpp
  reference/network.cpp
  reference/tape.cpp
  support/case.cpp
  support/compare.cpp
  support/example.cpp
  support/memory.cpp
  support/options.cpp
  support/placement.cpp
  support/probes.cpp
  support/properties.cpp
  support/random_cases.cpp)
target_link_libraries(rnnkit_test_support PUBLIC rnnkit_test_library)
target_compile_definitions(rnnkit_test_support PRIVATE EIGEN_DONT_PARALLELIZE)

# The suites only describe cases, and compile several times faster unoptimised.
function(rnnkit_add_suites name)
  add_library(${name} OBJECT ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PUBLIC rnnkit_test_library)
endfunction()

# These reach the library through support/call.hpp alone, so they also run on emulated kernels.
rnnkit_add_suites(rnnkit_kernel_suites
  accuracy/edges_test.cpp
  accuracy/extreme_values_test.cpp
  accuracy/gradients_test.cpp
  options/batches_test.cpp
  options/cell_options_test.cpp
  options/combinations_test.cpp
  options/dropout_test.cpp
  options/max_rows_test.cpp
  options/optional_arguments_test.cpp
  options/separate_tensors_test.cpp
  precisions/halves_test.cpp
  precisions/int16_test.cpp
  precisions/int8_test.cpp
  precisions/narrow_bits_test.cpp
  resources/buffers_test.cpp
  same_bits/checkpoints_test.cpp
  same_bits/few_rows_test.cpp
  same_bits/float_modes_test.cpp
  same_bits/passes_and_cuts_test.cpp
  same_bits/threads_test.cpp)

rnnkit_add_suites(rnnkit_native_suites
  accuracy/full_size_test.cpp
  interface/convert_test.cpp
  interface/defaults_test.cpp
  interface/gates_test.cpp
  interface/param_layout_test.cpp
  interface/stream_test.cpp
  reference/reference_test.cpp
  refusals/bad_input_test.cpp
  refusals/bad_options_test.cpp
  refusals/bad_prepack_test.cpp
  refusals/headers_test.cpp
  refusals/overlaps_test.cpp
  refusals/regions_test.cpp
  resources/limits_test.cpp
  resources/sizes_test.cpp
  same_bits/hosts_test.cpp
  same_bits/targets_test.cpp)

rnnkit_add_suites(rnnkit_refusals support/refusals.cpp)
rnnkit_add_suites(rnnkit_streamed support/streamed.cpp)

# The harness, bound to the native kernels. Programs link it before their suites, so that the linker
# keeps its optimised copies of inline functions.
add_library(rnnkit_native_calls OBJECT support/call.cpp)
target_link_libraries(rnnkit_native_calls PUBLIC rnnkit_test_library)
set(native_harness rnnkit_native_calls rnnkit_test_support rnnkit_refusals)

# A few shards keep the cores busy; a process for each test would spend much of its time starting.
function(rnnkit_add_shards program shards)
  # glibc would otherwise return each large tensor to the system, and fault the next one in afresh.
  set(keep_freed_memory
    "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0xffffffff")
  foreach(number RANGE 1 ${shards})
    math(EXPR index "${number} - 1")
    add_test(NAME ${program}.${number} COMMAND ${program} --gtest_brief=1)
    set_tests_properties(${program}.${number} PROPERTIES TIMEOUT 1800
      ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index};${keep_freed_memory}")
  endforeach()
endfunction()

add_executable(rnnkit_tests)
target_link_libraries(rnnkit_tests PRIVATE
  ${native_harness} rnnkit_kernel_suites rnnkit_native_suites rnnkit_streamed)
rnnkit_add_shards(rnnkit_tests 7)

add_test(NAME OpenMp.CallsCompleteWithOneThreadAllowed
  COMMAND rnnkit_tests --gtest_filter=*Hosts*OpenMp*)
set_tests_properties(OpenMp.CallsCompleteWithOneThreadAllowed PROPERTIES
  ENVIRONMENT OMP_THREAD_LIMIT=1 FAIL_REGULAR_EXPRESSION " 0 tests" TIMEOUT 600)

# This program replaces glibc's malloc and caps its own memory, and a sanitizer allows neither.
check_cxx_symbol_exists(__GLIBC__ cstdlib RNNKIT_HAS_GLIBC)
if(RNNKIT_HAS_GLIBC AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  rnnkit_add_suites(rnnkit_allocations support/allocations.cpp)
  rnnkit_add_suites(rnnkit_footprint_suites resources/footprint_test.cpp)
  add_executable(rnnkit_footprint_tests)
  target_link_libraries(rnnkit_footprint_tests PRIVATE rnnkit_allocations
    rnnkit_footprint_suites rnnkit_custom_support ${native_harness})
  # A process for each test, so that each makes the very first call.
  gtest_discover_tests(rnnkit_footprint_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)
else()
  message(STATUS "Allocation and stack use are not tested: that needs glibc and no sanitizer")
endif()

# For ./run long. ctest only sees that it works.
rnnkit_require_cli11()
rnnkit_add_suites(rnnkit_long_suites long/large_test.cpp long/random_test.cpp)
target_link_libraries(rnnkit_long_suites PRIVATE CLI11::CLI11)
add_executable(rnnkit_long_tests)
target_link_libraries(rnnkit_long_tests PRIVATE
  rnnkit_custom_support ${native_harness} rnnkit_streamed rnnkit_long_suites)
rnnkit_add_program_test(Long.RunsTheSeedsThatItIsGiven
  COMMAND rnnkit_long_tests --count 1 --first-seed 7 --gtest_filter=Random* PRINTS "seeds 7 to 7")

add_subdirectory(builds)
add_subdirectory(c)
add_subdirectory(custom)
add_subdirectory(files)
add_subdirectory(frozen)
add_subdirectory(internals)
add_subdirectory(kernel_sets)
add_subdirectory(layers)
add_subdirectory(packaging)
add_subdirectory(peers)
add_subdirectory(scans)

# Sets `result` to whether this machine is an x86 with `feature`.
function(rnnkit_check_cpu feature result)
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"${feature}\"); }" ${result})
endfunction()

rnnkit_check_cpu(avx2 RNNKIT_CPU_HAS_AVX2)
rnnkit_check_cpu(fma RNNKIT_CPU_HAS_FMA)
rnnkit_check_cpu(avx512f RNNKIT_CPU_HAS_AVX512)
find_path(RNNKIT_SIMDE_INCLUDE_DIR simde/x86/avx512.h)

option(RNNKIT_ALWAYS_EMULATE "Test AVX-512 through SIMDe even on a CPU that has it" OFF)

if(RNNKIT_CPU_HAS_AVX512 AND NOT RNNKIT_ALWAYS_EMULATE)
  message(STATUS "AVX-512 is tested natively")
elseif(NOT RNNKIT_CPU_HAS_AVX2 OR NOT RNNKIT_CPU_HAS_FMA)
  message(STATUS "AVX-512 is not tested: emulating it needs an x86 with AVX2 and FMA")
elseif(NOT RNNKIT_SIMDE_INCLUDE_DIR)
  message(STATUS "AVX-512 is not tested: emulating it needs SIMDe (libsimde-dev on Debian)")
else()
  message(STATUS "AVX-512 is tested through SIMDe")
  add_library(rnnkit_emulated STATIC builds/emulated_avx512.cpp)
  # The namespace keeps these functions apart from the native ones that the suites' objects name.
  target_compile_definitions(rnnkit_emulated PUBLIC RNNKIT_EMULATE_AVX512 RNNKIT_ABI=emulated)
  target_compile_options(rnnkit_emulated PRIVATE -mavx2 -mfma -Wno-psabi)
  target_include_directories(rnnkit_emulated SYSTEM PRIVATE "${RNNKIT_SIMDE_INCLUDE_DIR}")
  target_link_libraries(rnnkit_emulated PUBLIC rnnkit::rnnkit PRIVATE rnnkit_warnings)
  # Only this source sees which kernels a program has.
  add_executable(rnnkit_emulated_tests support/call.cpp)
  target_link_libraries(rnnkit_emulated_tests PRIVATE
    rnnkit_kernel_suites rnnkit_test_support rnnkit_emulated)
  target_compile_options(rnnkit_emulated_tests PRIVATE -URNNKIT_COMPILED)
  rnnkit_add_shards(rnnkit_emulated_tests 7)
endif()
