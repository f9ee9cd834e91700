find_path(SNDFILE_INCLUDE_DIR sndfile.hh)
find_library(SNDFILE_LIBRARY sndfile)
find_path(SOXR_INCLUDE_DIR soxr.h)
find_library(SOXR_LIBRARY soxr)
if(NOT SNDFILE_INCLUDE_DIR OR NOT SNDFILE_LIBRARY OR NOT SOXR_INCLUDE_DIR OR NOT SOXR_LIBRARY)
  message(NOTICE "rnnkit: skipping examples/vad, which needs libsndfile and soxr. On Debian and "
                 "Ubuntu, install libsndfile1-dev and libsoxr-dev.")
  return()
endif()
rnnkit_require_cli11()

add_library(vad_core STATIC audio.cpp detector.cpp weights.cpp)
target_include_directories(vad_core SYSTEM PUBLIC "${SNDFILE_INCLUDE_DIR}" "${SOXR_INCLUDE_DIR}")
target_link_libraries(vad_core
  PUBLIC rnnkit::compiled Eigen3::Eigen rnnkit_warnings "${SNDFILE_LIBRARY}" "${SOXR_LIBRARY}")

add_executable(vad main.cpp)
target_link_libraries(vad PRIVATE vad_core CLI11::CLI11)
target_compile_options(vad PRIVATE -O0)  # It does no arithmetic, and compiles much sooner.

if(RNNKIT_BUILD_TESTS)
  rnnkit_add_example_test(vad vad_core)
  target_compile_options(vad_test PRIVATE -O0)  # Quicker to compile.
  target_include_directories(vad_test PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  if(TARGET rnnkit_allocations)
    target_link_libraries(vad_test PRIVATE rnnkit_allocations)
    target_compile_definitions(vad_test PRIVATE VAD_COUNTS_ALLOCATIONS)
  endif()
  rnnkit_add_program_test(vad.help COMMAND vad --help PRINTS "silero_vad_16k.safetensors")
  rnnkit_add_program_test(vad.unknown_precision FAILS
    COMMAND vad weights audio --precision int4
    PRINTS "--precision is 'int4', not one of: full float16 bfloat16 int8")
  rnnkit_add_program_test(vad.missing_weights FAILS
    COMMAND vad missing.safetensors missing.wav PRINTS "missing.safetensors: No such file")
endif()
