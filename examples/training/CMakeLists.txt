foreach(name IN ITEMS lstm custom_cell delta_rule)
  add_executable(train_${name} ${name}.cpp)
  target_link_libraries(train_${name} PRIVATE rnnkit::compiled rnnkit_warnings)
endforeach()

if(RNNKIT_BUILD_TESTS)
  rnnkit_add_program_test(training.lstm COMMAND train_lstm PRINTS "new batch: 0\\.00")
  rnnkit_add_program_test(training.custom_cell COMMAND train_custom_cell
    PRINTS "out  0\\.5.*out -0\\.5.*out -0\\.5.*out  0\\.5.*out  0\\.5\n$")
  rnnkit_add_program_test(training.delta_rule COMMAND train_delta_rule
    PRINTS "output: (1\\.00[01]|0\\.999)")
endif()
