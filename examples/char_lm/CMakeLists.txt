rnnkit_require_cli11()

# All but the command line, for other examples to build on.
add_library(char_lm_core STATIC
  cell_kinds.cpp corpus.cpp model.cpp model_file.cpp sampler.cpp trainer.cpp)
target_include_directories(char_lm_core PUBLIC .)
target_compile_definitions(char_lm_core PRIVATE RNNKIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(char_lm_core
  PUBLIC rnnkit::compiled Eigen3::Eigen rnnkit_warnings)

add_executable(char_lm main.cpp)
target_link_libraries(char_lm PRIVATE char_lm_core rnnkit::openmp CLI11::CLI11)

# These do no arithmetic. They compile much sooner unoptimised.
set_source_files_properties(main.cpp model_file.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(RNNKIT_BUILD_TESTS)
  rnnkit_add_example_test(char_lm char_lm_core)

  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/short.txt" "Too short.")
  rnnkit_add_program_test(char_lm.trains_and_samples
    COMMAND char_lm --text "${PROJECT_SOURCE_DIR}/README.md" --cell gru --threads 2 --steps 3
    PRINTS "gru.*2 threads.*characters/s.*after 3 steps.*Sample")
  rnnkit_add_program_test(char_lm.takes_a_custom_cell
    COMMAND char_lm --text "${PROJECT_SOURCE_DIR}/LICENSE" --cell sLSTM --hidden 6 --steps 3
    PRINTS "slstm, 1 x 6 units.*after 3 steps.*Sample")
  rnnkit_add_program_test(char_lm.augru FAILS
    COMMAND char_lm --cell augru PRINTS "augru needs an attention weight")
  rnnkit_add_program_test(char_lm.help
    COMMAND char_lm --help PRINTS "--cell.*--text.*--threads")
  rnnkit_add_program_test(char_lm.missing_file FAILS
    COMMAND char_lm --text missing.txt PRINTS "cannot read missing.txt: No such file")
  rnnkit_add_program_test(char_lm.directory FAILS
    COMMAND char_lm --text . PRINTS "cannot read .: it is a directory")
  rnnkit_add_program_test(char_lm.short_file FAILS
    COMMAND char_lm --text short.txt PRINTS "too short: it has 10 bytes.*at least [0-9]+")

  set(license "${PROJECT_SOURCE_DIR}/LICENSE")
  rnnkit_add_program_test(char_lm.saves
    COMMAND char_lm --text "${license}" --cell relu --hidden 8 --steps 3 --save saved.safetensors
    PRINTS "Saved: +saved.safetensors")
  rnnkit_add_program_test(char_lm.loads_and_writes
    COMMAND char_lm --load saved.safetensors PRINTS "^Model: +relu, 1 x 8 units[^:]*:[^:]*Sample")
  rnnkit_add_program_test(char_lm.loads_and_trains
    COMMAND char_lm --load saved.safetensors --text "${license}" --steps 2
    PRINTS "relu, 1 x 8 units.*Best held-out loss.*Sample")
  rnnkit_add_program_test(char_lm.text_outside_the_alphabet FAILS
    COMMAND char_lm --load saved.safetensors --steps 1 PRINTS "alphabet lacks the byte [0-9]+")
  set_tests_properties(char_lm.saves PROPERTIES FIXTURES_SETUP char_lm_saved)
  set_tests_properties(char_lm.loads_and_writes char_lm.loads_and_trains
    char_lm.text_outside_the_alphabet PROPERTIES FIXTURES_REQUIRED char_lm_saved)
  rnnkit_add_program_test(char_lm.load_of_another_kind FAILS
    COMMAND char_lm --load short.txt PRINTS "cannot load short.txt: not a safetensors file")
  rnnkit_add_program_test(char_lm.save_without_training FAILS
    COMMAND char_lm --load a --save b PRINTS "--save need --seconds or --steps")
  rnnkit_add_program_test(char_lm.save_to_no_directory FAILS
    COMMAND char_lm --save missing/model PRINTS "^char_lm: cannot save missing/model")
  add_test(NAME char_lm.load_excludes_sizes COMMAND char_lm --load a --hidden 8)
  set_tests_properties(char_lm.load_excludes_sizes PROPERTIES PASS_REGULAR_EXPRESSION excludes)
endif()
