rnnkit_add_suites(rnnkit_scan_suites accuracy_test.cpp refusals_test.cpp same_bits_test.cpp)
add_executable(rnnkit_scan_tests problem.cpp reference.cpp run.cpp ../support/memory.cpp)
target_link_libraries(rnnkit_scan_tests PRIVATE rnnkit_scan_suites)
rnnkit_add_shards(rnnkit_scan_tests 1)
