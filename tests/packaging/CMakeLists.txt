set(routes find_package add_subdirectory fetch_content pkg_config archive bare_include)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")  # A user's program would lack its runtime.
  list(APPEND routes installed_library)
endif()
foreach(route IN LISTS routes)
  add_test(NAME packaging.${route} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/consume.sh" ${route})
  set_tests_properties(packaging.${route} PROPERTIES TIMEOUT 600
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR};BUILD=${PROJECT_BINARY_DIR}")
  # A route whose tool is missing exits with 77, which in CI is a failure like any other.
  if(NOT "$ENV{CI}" STREQUAL "true")
    set_tests_properties(packaging.${route} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()

# Never built here: this puts the consumer in the compile database, for editors and linters.
add_library(rnnkit_consumer OBJECT EXCLUDE_FROM_ALL consumer/run_model.cpp consumer/train.cpp)
set_target_properties(rnnkit_consumer PROPERTIES UNITY_BUILD OFF)
target_link_libraries(rnnkit_consumer PRIVATE rnnkit::compiled rnnkit::openmp rnnkit_warnings)
target_compile_definitions(rnnkit_consumer PRIVATE KERNELS_ELSEWHERE)
