# Custom cells, and the options whose reference is simplest one sequence at a time.
add_library(rnnkit_custom_support OBJECT
  bounds.cpp builtin.cpp published.cpp random_cell.cpp rows.cpp unrolled.cpp verdicts.cpp)
target_link_libraries(rnnkit_custom_support PUBLIC rnnkit_test_library)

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

add_executable(rnnkit_custom_tests)
target_link_libraries(rnnkit_custom_tests PRIVATE rnnkit_custom_support
  ${native_harness} rnnkit_streamed rnnkit_custom_suites)
rnnkit_add_shards(rnnkit_custom_tests 7)
