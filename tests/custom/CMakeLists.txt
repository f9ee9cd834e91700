# Custom cells, and the options whose reference is simplest one sequence at a time.
add_library(rnnkit_custom_support OBJECT
  bounds.cpp builtin.cpp published.cpp random_cell.cpp rows.cpp unrolled.cpp verdicts.cpp)
target_link_libraries(rnnkit_custom_support PUBLIC rnnkit_test_settings)

# The one source that compiles the interpreter.
add_library(rnnkit_custom_define OBJECT define.cpp)
target_link_libraries(rnnkit_custom_define PUBLIC rnnkit_test_settings)

rnnkit_add_suites(rnnkit_custom_suites
  bad_calls_test.cpp
  bad_definitions_test.cpp
  builtin_options_test.cpp
  functions_test.cpp
  int16_test.cpp
  order_test.cpp
  params_test.cpp
  published_test.cpp
  random_programs_test.cpp
  stream_test.cpp)
set_source_files_properties(stream_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The optimised objects come first, so that the linker keeps their copies of inline functions.
add_executable(rnnkit_custom_tests)
target_link_libraries(rnnkit_custom_tests PRIVATE rnnkit_custom_support rnnkit_custom_define
  ${native_harness} rnnkit_streamed rnnkit_custom_suites)
rnnkit_add_shards(rnnkit_custom_tests)
