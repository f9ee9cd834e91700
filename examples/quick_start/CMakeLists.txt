add_executable(quick_start quick_start.cpp)
target_link_libraries(quick_start PRIVATE rnnkit::rnnkit rnnkit_warnings)

if(RNNKIT_BUILD_TESTS)
  # All units are alike, so this is 100 steps of a scalar LSTM whose gates see 0.01 (34 + 128 h).
  rnnkit_add_program_test(quick_start.runs COMMAND quick_start PRINTS "^last output: 0.793\n$")
  add_test(NAME quick_start.is_in_the_readme COMMAND "${CMAKE_COMMAND}"
    "-DREADME=${PROJECT_SOURCE_DIR}/README.md" -P "${CMAKE_CURRENT_SOURCE_DIR}/CheckReadme.cmake")
endif()
