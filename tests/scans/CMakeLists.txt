rnnkit_add_suites(rnnkit_scan_suites accuracy_test.cpp refusals_test.cpp same_bits_test.cpp)
add_executable(rnnkit_scan_tests problem.cpp reference.cpp run.cpp ../support/memory.cpp)
target_link_libraries(rnnkit_scan_tests PRIVATE rnnkit_scan_suites)
add_test(NAME rnnkit_scan_tests COMMAND rnnkit_scan_tests --gtest_brief=1)
