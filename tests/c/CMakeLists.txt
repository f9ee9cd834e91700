rnnkit_add_suites(rnnkit_c_suites bits_test.cpp models_test.cpp refusals_test.cpp scans_test.cpp)
add_executable(rnnkit_c_tests)
target_link_libraries(rnnkit_c_tests PRIVATE rnnkit_c_suites)
if(TARGET rnnkit_allocations)
  target_link_libraries(rnnkit_c_tests PRIVATE rnnkit_allocations)
  target_compile_definitions(rnnkit_c_suites PRIVATE RNNKIT_COUNTS_ALLOCATIONS)
endif()
add_test(NAME rnnkit_c_tests COMMAND rnnkit_c_tests --gtest_brief=1)

# Other languages cannot load a library that needs a sanitizer's runtime.
if(CMAKE_CROSSCOMPILING OR WIN32 OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()

# The shared library, from the same objects.
add_library(rnnkit_shared SHARED "$<TARGET_OBJECTS:rnnkit_compiled>")
rnnkit_set_up_shared(rnnkit_shared)
set(library "$<TARGET_FILE:rnnkit_shared>")

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_test(NAME c.exports COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DLIBRARY=${library}"
    "-DHEADER=${PROJECT_SOURCE_DIR}/bindings/c/include/rnnkit/rnnkit.h"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake")
endif()

# A missing language is skipped, or fails in CI.
add_test(NAME c.from_python COMMAND sh -c [[command -v python3 || exit 77; python3 "$0" "$1"]]
  "${CMAKE_CURRENT_SOURCE_DIR}/from_python.py" "${library}")
add_test(NAME c.from_rust COMMAND sh -c [[
  command -v rustc || exit 77
  rustc --edition 2021 -D warnings -L "$1" -l rnnkit_shared -C link-arg="-Wl,-rpath,$1" "$0" &&
  ./from_rust]] "${CMAKE_CURRENT_SOURCE_DIR}/from_rust.rs" "$<TARGET_FILE_DIR:rnnkit_shared>")
if(NOT "$ENV{CI}" STREQUAL "true")
  set_tests_properties(c.from_python c.from_rust PROPERTIES SKIP_RETURN_CODE 77)
endif()
