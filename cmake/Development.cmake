# What the tests, benchmarks and examples share. None of it reaches a project that embeds rnnkit.

if(NOT TARGET rnnkit::openmp)
  message(FATAL_ERROR "The tests, benchmarks and examples need OpenMP. GCC has it; for Clang, "
                      "install libomp (libomp-dev on Debian and Ubuntu).")
endif()

enable_language(C)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most of a file's compile time goes on the headers of GoogleTest, Eigen and JSON.
option(CMAKE_UNITY_BUILD "Compile a target's sources together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Full speed at plain -O2 is a promise of the library, so that is what is tested and measured.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2)
endif()

add_library(rnnkit_warnings INTERFACE)
target_compile_options(rnnkit_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow $<$<BOOL:${RNNKIT_WERROR}>:-Werror>)

target_link_libraries(rnnkit_compiled PRIVATE "$<BUILD_INTERFACE:rnnkit_warnings>")
set_target_properties(rnnkit_compiled PROPERTIES EXPORT_COMPILE_COMMANDS ON)

# rnnkit_add_program_test(NAME [FAILS] COMMAND TARGET ARGUMENT... PRINTS REGEX)
# Checks both what a program prints and its exit status: 1 with FAILS, and otherwise 0.
function(rnnkit_add_program_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg FAILS PRINTS COMMAND)
  list(POP_FRONT arg_COMMAND target)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}"
    "-DPROGRAM=$<TARGET_FILE:${target}>" "-DARGUMENTS=${arg_COMMAND}"
    "-DSTATUS=$<BOOL:${arg_FAILS}>" "-DPRINTS=${arg_PRINTS}"
    -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckProgram.cmake")
endfunction()

# rnnkit_add_symbols_test(NAME TARGET HAS REGEX LACKS REGEX) checks which kernels a program has.
function(rnnkit_add_symbols_test name target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "HAS;LACKS" "")
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}"
    "-DPROGRAM=$<TARGET_FILE:${target}>" "-DHAS=${arg_HAS}" "-DLACKS=${arg_LACKS}"
    -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckSymbols.cmake")
endfunction()
