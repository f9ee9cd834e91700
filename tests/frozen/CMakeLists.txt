# Release 1.0 as tests. The data and names/ never change.

add_executable(rnnkit_frozen_names
  names/calls.cpp names/types.cpp names/weights.cpp)
target_compile_options(rnnkit_frozen_names PRIVATE -O0)
target_link_libraries(rnnkit_frozen_names PRIVATE
  rnnkit::compiled rnnkit::openmp rnnkit_warnings GTest::gtest_main Threads::Threads)
add_test(NAME frozen.names COMMAND rnnkit_frozen_names --gtest_brief=1)

set(eigen "$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>")
add_test(NAME frozen.one_header COMMAND_EXPAND_LISTS
  COMMAND "${CMAKE_CXX_COMPILER}" -std=c++17 -fsyntax-only "-I${PROJECT_SOURCE_DIR}/include"
    "-isystem$<JOIN:${eigen},;-isystem>" "${CMAKE_CURRENT_SOURCE_DIR}/names/one_header.cpp")

add_executable(rnnkit_frozen_results cases.cpp results.cpp)
target_compile_options(rnnkit_frozen_results PRIVATE -O0)
target_compile_definitions(rnnkit_frozen_results PRIVATE
  "RNNKIT_FROZEN_DATA=\"${CMAKE_CURRENT_SOURCE_DIR}/data\"")
target_link_libraries(rnnkit_frozen_results PRIVATE
  rnnkit_native_calls rnnkit_test_support)
add_test(NAME frozen.values COMMAND rnnkit_frozen_results)
