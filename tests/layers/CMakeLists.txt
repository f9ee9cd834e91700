# A program of their own, which needs neither the kernels nor the harness.
rnnkit_add_suites(rnnkit_layer_suites batch_norm_test.cpp pooling_test.cpp)
target_compile_options(rnnkit_layer_suites PRIVATE -Og)
add_executable(rnnkit_layer_tests)
target_link_libraries(rnnkit_layer_tests PRIVATE rnnkit_layer_suites)
add_test(NAME rnnkit_layer_tests COMMAND rnnkit_layer_tests --gtest_brief=1)
# Its largest packed batch takes a second, and would take many minutes if its time were quadratic.
set_tests_properties(rnnkit_layer_tests PROPERTIES TIMEOUT 120)
