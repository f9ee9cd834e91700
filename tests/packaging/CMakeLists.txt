foreach(route IN ITEMS find_package add_subdirectory fetch_content pkg_config archive bare_include)
  add_test(NAME packaging.${route} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/consume.sh" ${route})
  set_tests_properties(packaging.${route} PROPERTIES TIMEOUT 600
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
  # A route whose tool is missing exits with 77, which in CI is a failure like any other.
  if(NOT "$ENV{CI}" STREQUAL "true")
    set_tests_properties(packaging.${route} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()

# Never built here: this puts the consumer in the compile database, for editors and linters.
add_library(rnnkit_consumer OBJECT EXCLUDE_FROM_ALL consumer/train.cpp)
target_link_libraries(rnnkit_consumer PRIVATE rnnkit::openmp rnnkit_warnings)
target_compile_definitions(rnnkit_consumer PRIVATE KERNELS_ELSEWHERE)
