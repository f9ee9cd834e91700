add_executable(rnnkit_peers_test peers_test.cpp shipped_cells.cpp)
target_compile_options(rnnkit_peers_test PRIVATE -O0)
target_compile_definitions(rnnkit_peers_test PRIVATE
  "RNNKIT_PEER_FIXTURES=\"${CMAKE_CURRENT_SOURCE_DIR}/fixtures\"")
target_link_libraries(rnnkit_peers_test PRIVATE
  rnnkit_test_library rnnkit_json)
gtest_discover_tests(rnnkit_peers_test NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)

# A path, not find_package, which would also take the environment's other libraries.
set(RNNKIT_ONEDNN_PREFIX "" CACHE PATH "An installation of oneDNN 3, for ./run peers")
if(RNNKIT_ONEDNN_PREFIX)
  find_library(onednn dnnl PATHS "${RNNKIT_ONEDNN_PREFIX}/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)
  add_executable(onednn_layer EXCLUDE_FROM_ALL onednn_layer.cpp)
  target_compile_options(onednn_layer PRIVATE -O0 "-idirafter${RNNKIT_ONEDNN_PREFIX}/include")
  # oneDNN may need a newer C++ library than the compiler's; it finds its own at run time.
  target_link_options(onednn_layer PRIVATE LINKER:--allow-shlib-undefined)
  target_link_libraries(onednn_layer PRIVATE
    "${onednn}" rnnkit_warnings rnnkit_json)
  add_custom_target(peers_programs DEPENDS onednn_layer rnnkit_peers_test)
endif()
