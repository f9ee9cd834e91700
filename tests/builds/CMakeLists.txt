# variant.sh replays what this program records, in each kind of build.
add_executable(rnnkit_record EXCLUDE_FROM_ALL record.cpp)
target_link_libraries(rnnkit_record PRIVATE
  rnnkit_native_calls rnnkit_custom_support rnnkit_test_support)

# The slowest come first.
set(variants aarch64_suites mingw_suites macos_arm64 macos_x86_64 address fetched_library
  mingw_library newest_clang mingw aarch64 aarch64_clang
  aarch64_double no_avx mixed_flags thread newest_gcc old_binutils undefined no_avx_unoptimised
  fast_math_gcc fast_math_clang gcc9 eigen5 native wasm wasm_double wasm_scalar clang_cl i386
  headers header_orders unoptimised conan avx512_warnings neon_pipelines cpus too_old workflow apt_lock)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  list(REMOVE_ITEM variants mingw_suites mingw_library mingw no_avx no_avx_unoptimised mixed_flags gcc9 newest_gcc
    old_binutils clang_cl i386 avx512_warnings cpus)
endif()

# ctest sees these tests only with `-C builds`, which ./run builds passes.
set(recordings "${CMAKE_CURRENT_BINARY_DIR}/recordings")
add_test(NAME recordings CONFIGURATIONS builds
  COMMAND sh -c [["$0" >"$1"]] "$<TARGET_FILE:rnnkit_record>" "${recordings}")
set_tests_properties(recordings PROPERTIES FIXTURES_SETUP recordings)
foreach(variant IN LISTS variants)
  add_test(NAME builds.${variant} CONFIGURATIONS builds
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/variant.sh" ${variant}
      "${PROJECT_BINARY_DIR}/variants/${variant}" "${recordings}"
      "$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>")
  set_tests_properties(builds.${variant} PROPERTIES FIXTURES_REQUIRED recordings TIMEOUT 7200)
endforeach()

# Never built here: this puts variant.sh's programs in the compile database, for editors and linters.
add_library(rnnkit_replay OBJECT EXCLUDE_FROM_ALL
  address_space.cpp instantiate.cpp print_cpu.cpp replay.cpp)
target_link_libraries(rnnkit_replay PRIVATE rnnkit_test_settings)
target_compile_definitions(rnnkit_replay PRIVATE SCALAR=float)
set_target_properties(rnnkit_replay PROPERTIES UNITY_BUILD OFF)

add_test(NAME Headers.IncludeOnlyTheLayersBelow COMMAND "${CMAKE_COMMAND}"
  "-DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include" -P "${CMAKE_CURRENT_SOURCE_DIR}/check_layers.cmake")
