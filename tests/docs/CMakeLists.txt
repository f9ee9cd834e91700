foreach(library IN ITEMS Eigen3::Eigen rnnkit_json OpenMP::OpenMP_CXX)
  string(APPEND includes "$<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>$<SEMICOLON>")
endforeach()

set(check "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DGENERATOR=${CMAKE_GENERATOR}"
  "-DFLAGS=${OpenMP_CXX_FLAGS} ${CMAKE_CXX_FLAGS}" "-DINCLUDES=${includes}"
  "-DPROJECT=${PROJECT_SOURCE_DIR}" "-DBUILD=${PROJECT_BINARY_DIR}")
set(script -P "${CMAKE_CURRENT_SOURCE_DIR}/check_blocks.cmake")
foreach(language IN ITEMS cpp cmake sh)
  add_test(NAME docs.${language} COMMAND ${check} -DLANGUAGE=${language} ${script})
endforeach()

# For ./run builds: every block instantiates its kernels, which takes several times as long.
add_test(NAME builds.manual CONFIGURATIONS builds
  COMMAND ${check} -DLANGUAGE=cpp -DHEADER_ONLY=ON ${script})
