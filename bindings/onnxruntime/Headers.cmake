# Finding ONNX Runtime's headers. The provider needs nothing else of it: the host passes it the API.

# Sets RNNKIT_ONNXRUNTIME_DIR if release 1.24 or later is installed.
function(rnnkit_find_onnxruntime)
  find_path(RNNKIT_ONNXRUNTIME_DIR onnxruntime_env_config_keys.h
    PATH_SUFFIXES onnxruntime onnxruntime/core/session DOC "The folder of onnxruntime_c_api.h")
endfunction()

# Otherwise takes them from conda-forge's package, if that can be had. They are the same on every
# platform.
function(rnnkit_fetch_onnxruntime)
  rnnkit_find_onnxruntime()
  if(RNNKIT_ONNXRUNTIME_DIR)
    return()
  endif()
  set(package onnxruntime-cpp-1.24.2-hc421db2_0_cpu)
  set(sha256 b7bfb985994f2fd5efec3e513e07f4ee54b5b452db93f9e3c377fbffc4a1561c)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${package}")
  message(NOTICE "rnnkit: ONNX Runtime's headers are not installed; fetching ${package}")
  file(DOWNLOAD "https://conda.anaconda.org/conda-forge/linux-64/${package}.conda"
    "${folder}.zip" STATUS status INACTIVITY_TIMEOUT 30)
  file(SHA256 "${folder}.zip" found)
  if(NOT found STREQUAL sha256)
    message(WARNING "rnnkit: that failed (${status}), so there will be no execution provider")
    return()
  endif()
  file(ARCHIVE_EXTRACT INPUT "${folder}.zip" DESTINATION "${folder}")
  file(ARCHIVE_EXTRACT INPUT "${folder}/pkg-${package}.tar.zst" DESTINATION "${folder}"
    PATTERNS "include/onnxruntime/core/session/*")
  set(RNNKIT_ONNXRUNTIME_DIR "${folder}/include/onnxruntime/core/session" CACHE PATH "" FORCE)
endfunction()
