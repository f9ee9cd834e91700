find_package(Threads REQUIRED)

add_library(rnn_operator STATIC rnn_operator.cpp)
target_link_libraries(rnn_operator PUBLIC rnnkit::compiled Eigen3::Eigen rnnkit_warnings Threads::Threads)

if(RNNKIT_BUILD_TESTS)
  rnnkit_add_example_test(rnn_operator rnn_operator)
  target_compile_options(rnn_operator_test PRIVATE -O0)  # Quicker to compile.
endif()
