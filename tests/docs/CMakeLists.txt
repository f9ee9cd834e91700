foreach(library IN ITEMS Eigen3::Eigen rnnkit_json OpenMP::OpenMP_CXX)
  string(APPEND includes "$<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>$<SEMICOLON>")
endforeach()

foreach(language IN ITEMS cpp cmake sh)
  add_test(NAME docs.${language} COMMAND "${CMAKE_COMMAND}" -DLANGUAGE=${language}
    "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DGENERATOR=${CMAKE_GENERATOR}"
    "-DFLAGS=${OpenMP_CXX_FLAGS} ${CMAKE_CXX_FLAGS}"
    "-DINCLUDES=${includes}"
    "-DPROJECT=${PROJECT_SOURCE_DIR}" "-DBUILD=${PROJECT_BINARY_DIR}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/check_blocks.cmake")
endforeach()
