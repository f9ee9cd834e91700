# rnnkit::compiled: every kernel, custom cells, model files and the C interface. It needs the target
# rnnkit::safetensors, which the Python package's build defines for itself.

# Microsoft's run-time checks cannot go with optimisation.
string(REPLACE /RTC1 "" CMAKE_CXX_FLAGS_DEBUG "${CMAKE_CXX_FLAGS_DEBUG}")

cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../../")
add_library(rnnkit_compiled float.cpp double.cpp cells.cpp files.cpp scans.cpp
  ../c/calls.cpp ../c/config.cpp ../c/model.cpp ../c/scans.cpp ../c/stream.cpp)
add_library(rnnkit::compiled ALIAS rnnkit_compiled)
set_target_properties(rnnkit_compiled PROPERTIES OUTPUT_NAME rnnkit EXPORT_NAME compiled
  CXX_STANDARD 17 POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
if(NOT RNNKIT_BUILD_LIBRARY)
  set_target_properties(rnnkit_compiled PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_compile_definitions(rnnkit_compiled PUBLIC RNNKIT_COMPILED)
target_include_directories(rnnkit_compiled PUBLIC
  "$<BUILD_INTERFACE:${root}include>" "$<BUILD_INTERFACE:${root}bindings/c/include>")
target_link_libraries(rnnkit_compiled PRIVATE "$<BUILD_INTERFACE:rnnkit::safetensors>")
# These follow the build type's flags, and so win.
target_compile_options(rnnkit_compiled PRIVATE "$<IF:$<BOOL:${MSVC}>,/O2;/EHsc,-O2;-fexceptions>")

# Only a project that has C++ is asked for C++17.
target_compile_features(rnnkit_compiled INTERFACE "$<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>")

# Has a shared library export only the C interface and the public C++ names.
function(rnnkit_set_up_shared target)
  set(names rnnkit_* _ZN6rnnkit??compiled_* _ZN6rnnkit6StreamI*4open* _ZN6rnnkit10CustomCell7compile*)
  set(file "${CMAKE_CURRENT_BINARY_DIR}/${target}.exports")
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default
    VISIBILITY_INLINES_HIDDEN OFF WINDOWS_EXPORT_ALL_SYMBOLS ON LINK_DEPENDS "${file}")
  if(APPLE)
    list(JOIN names "\n_" names)
    file(GENERATE OUTPUT "${file}" CONTENT "_${names}\n")
    target_link_options(${target} PRIVATE "LINKER:-exported_symbols_list,${file}")
  else()
    file(GENERATE OUTPUT "${file}" CONTENT "{ global: ${names}; local: *; };\n")
    target_link_options(${target} PRIVATE "$<$<NOT:$<BOOL:${MSVC}>>:LINKER:--version-script=${file}>")
  endif()
  if(MINGW)  # So that it needs none of MinGW's DLLs, and Microsoft's tools can link to it.
    target_link_options(${target} PRIVATE -static
      "LINKER:--output-def,${CMAKE_CURRENT_BINARY_DIR}/librnnkit.def")
  endif()
endfunction()

get_target_property(type rnnkit_compiled TYPE)
if(type STREQUAL SHARED_LIBRARY)
  rnnkit_set_up_shared(rnnkit_compiled)
  set_target_properties(rnnkit_compiled PROPERTIES
    VERSION "${rnnkit_VERSION}" SOVERSION "${rnnkit_VERSION_MAJOR}")
else()
  # The C compiler does not link these by itself.
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER runtime INCLUDE REGEX "^(stdc[+][+]|c[+][+]|m)$")
  list(REMOVE_DUPLICATES runtime)
  target_link_libraries(rnnkit_compiled INTERFACE "$<$<LINK_LANGUAGE:C>:${runtime}>")
  set_target_properties(rnnkit_compiled PROPERTIES RNNKIT_RUNTIME "${runtime}")
endif()
