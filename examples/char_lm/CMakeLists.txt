rnnkit_require_cli11()

# All but the command line, for other examples to build on.
add_library(char_lm_core STATIC corpus.cpp model.cpp sampler.cpp trainer.cpp)
target_include_directories(char_lm_core PUBLIC .)
target_compile_definitions(char_lm_core PRIVATE RNNKIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(char_lm_core PUBLIC rnnkit_compiled rnnkit_warnings)

add_executable(char_lm main.cpp)
target_link_libraries(char_lm PRIVATE char_lm_core rnnkit::openmp CLI11::CLI11)

if(RNNKIT_BUILD_TESTS)
  rnnkit_add_example_test(char_lm char_lm_core)

  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/short.txt" "Too short.")
  rnnkit_add_program_test(char_lm.trains_and_samples
    COMMAND char_lm --text "${PROJECT_SOURCE_DIR}/README.md" --cell gru --threads 2 --steps 3
    PRINTS "gru.*2 threads.*characters/s.*after 3 steps.*Sample")
  rnnkit_add_program_test(char_lm.help
    COMMAND char_lm --help PRINTS "--cell.*--text.*--threads")
  rnnkit_add_program_test(char_lm.missing_file FAILS
    COMMAND char_lm --text missing.txt PRINTS "cannot read missing.txt: No such file")
  rnnkit_add_program_test(char_lm.directory FAILS
    COMMAND char_lm --text . PRINTS "cannot read .: it is a directory")
  rnnkit_add_program_test(char_lm.short_file FAILS
    COMMAND char_lm --text short.txt PRINTS "too short: it has 10 bytes.*at least [0-9]+")
endif()
