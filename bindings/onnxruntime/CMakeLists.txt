# The execution provider, which hosts load by its path. Headers.cmake has found what it needs.
add_library(rnnkit_onnxruntime MODULE attributes.cpp kernel.cpp provider.cpp threads.cpp)
target_link_libraries(rnnkit_onnxruntime PRIVATE rnnkit::compiled)
target_link_options(rnnkit_onnxruntime PRIVATE "$<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>")
target_include_directories(rnnkit_onnxruntime SYSTEM PRIVATE "${RNNKIT_ONNXRUNTIME_DIR}")
target_compile_definitions(rnnkit_onnxruntime PRIVATE ORT_API_MANUAL_INIT)
set_target_properties(rnnkit_onnxruntime PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ON)
if(TARGET rnnkit_warnings)
  target_link_libraries(rnnkit_onnxruntime PRIVATE rnnkit_warnings)
endif()
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  target_compile_options(rnnkit_onnxruntime PRIVATE -O2)
endif()
