# matrix.sh replays what this program records, in each kind of build.
add_executable(rnnkit_record record.cpp)
target_link_libraries(rnnkit_record PRIVATE rnnkit_native_calls rnnkit_test_support rnnkit_compiled)

# Never built here: this puts matrix.sh's program in the compile database, for editors and linters.
add_library(rnnkit_replay OBJECT EXCLUDE_FROM_ALL replay.cpp)
target_link_libraries(rnnkit_replay PRIVATE rnnkit_test_settings)
target_compile_definitions(rnnkit_replay PRIVATE SCALAR=float)

add_test(NAME Headers.IncludeOnlyTheLayersBelow COMMAND "${CMAKE_COMMAND}"
  "-DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include" -P "${CMAKE_CURRENT_SOURCE_DIR}/check_layers.cmake")
