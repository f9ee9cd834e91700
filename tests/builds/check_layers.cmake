# Fails if a folder of detail/ includes one above it, or a header of public types includes any but
# util/. Takes INCLUDE_DIR.
cmake_minimum_required(VERSION 3.21)

# From the bottom up, as in docs/design.md.
set(layers util simd gemm cells plan exec custom convert calls layers)
set(headers_with_calls
  api cell cells convert dropout_mask eigen flat_layout gates init rnnkit safetensors shapes stream)

# Sets `result` to the height of a path under rnnkit/.
function(height_of path result)
  get_filename_component(stem "${path}" NAME_WE)
  if(path MATCHES "^detail/([^/]+)")
    list(FIND layers "${CMAKE_MATCH_1}" height)
    if(height LESS 0)
      message(FATAL_ERROR "${path} is in no layer")
    endif()
  elseif(stem STREQUAL "layers")
    list(FIND layers layers height)
  elseif(stem IN_LIST headers_with_calls)
    list(FIND layers calls height)  # Beside calls/, which defines what api.hpp declares.
  else()
    set(height 0)
  endif()
  set(${result} ${height} PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE files RELATIVE "${INCLUDE_DIR}/rnnkit" "${INCLUDE_DIR}/rnnkit/*")
if(NOT files)
  message(FATAL_ERROR "There are no headers in ${INCLUDE_DIR}/rnnkit")
endif()
foreach(file IN LISTS files)
  height_of("${file}" own)
  file(STRINGS "${INCLUDE_DIR}/rnnkit/${file}" lines REGEX "^#include [<\"]rnnkit/")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^#include .rnnkit/([^>\"]*).*" "\\1" included "${line}")
    height_of("${included}" other)
    if(other GREATER own)
      message(SEND_ERROR "${file} includes ${included}, which is above it")
    endif()
  endforeach()
endforeach()
