add_executable(rnnkit_files_test
  custom_cell_test.cpp init_test.cpp safetensors_test.cpp save_test.cpp state_dict_test.cpp
  stored_test.cpp)
target_compile_options(rnnkit_files_test PRIVATE -O0)
target_compile_definitions(rnnkit_files_test PRIVATE
  "RNNKIT_FILE_FIXTURES=\"${CMAKE_CURRENT_SOURCE_DIR}\"")
target_link_libraries(rnnkit_files_test PRIVATE
  rnnkit_test_library rnnkit_json)
gtest_discover_tests(rnnkit_files_test NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)
