# Two files that each compile a set from the headers, linked beside one that calls the library.
add_library(rnnkit_every_kernel OBJECT every_kernel.cpp)
target_link_libraries(rnnkit_every_kernel PRIVATE rnnkit_test_library)
add_executable(rnnkit_kernel_set_tests gru_set.cpp kernel_set_test.cpp lstm_set_test.cpp)
set_target_properties(rnnkit_kernel_set_tests PROPERTIES UNITY_BUILD OFF)
target_compile_options(rnnkit_kernel_set_tests PRIVATE -Og)
target_link_libraries(rnnkit_kernel_set_tests PRIVATE rnnkit_test_settings rnnkit_every_kernel)
add_test(NAME rnnkit_kernel_set_tests COMMAND rnnkit_kernel_set_tests --gtest_brief=1)
