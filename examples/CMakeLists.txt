include(GoogleTest)

# rnnkit_add_example_test(NAME LIBRARY...) builds NAME_test.cpp and registers its tests as NAME.*.
function(rnnkit_add_example_test name)
  add_executable(${name}_test ${name}_test.cpp)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)  # Builds sooner, and the work is in LIBRARY.
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(quick_start)
add_subdirectory(amp)
add_subdirectory(c)
add_subdirectory(training)
add_subdirectory(char_lm)
add_subdirectory(operator)
add_subdirectory(vad)
add_subdirectory(char_lm_mpi)
