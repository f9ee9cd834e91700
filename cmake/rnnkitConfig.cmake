# find_package(rnnkit) defines rnnkit::rnnkit, and rnnkit::compiled if that was installed. The
# components openmp and safetensors define the targets of those names.

include("${CMAKE_CURRENT_LIST_DIR}/rnnkitCompiled.cmake" OPTIONAL)

# Eigen 5 rejects a request for 3.4, so ask for no version and check it afterwards.
if(NOT TARGET Eigen3::Eigen)
  find_package(Eigen3 QUIET CONFIG)
endif()
if(TARGET Eigen3::Eigen AND NOT (DEFINED Eigen3_VERSION AND Eigen3_VERSION VERSION_LESS 3.4))
  include("${CMAKE_CURRENT_LIST_DIR}/rnnkitTargets.cmake")
elseif(NOT rnnkit_FIND_COMPONENTS STREQUAL "compiled")  # That alone needs no Eigen.
  set(rnnkit_NOT_FOUND_MESSAGE "rnnkit needs Eigen 3.4 or later: install it, or set Eigen3_DIR.")
  set(rnnkit_FOUND FALSE)
  return()
endif()

# Takes a component, the target that it adds to rnnkit::rnnkit, and arguments for find_package. It
# is the consumer's system that decides whether there is one, not the one that installed rnnkit.
macro(rnnkit_add_component component target)
  if("${component}" IN_LIST rnnkit_FIND_COMPONENTS)
    if(NOT TARGET ${target})
      find_package(${ARGN} QUIET)
    endif()
    if(TARGET ${target} AND NOT TARGET rnnkit::${component})
      add_library(rnnkit::${component} INTERFACE IMPORTED)
      target_link_libraries(rnnkit::${component} INTERFACE rnnkit::rnnkit ${target})
    endif()
  endif()
endmacro()
rnnkit_add_component(openmp OpenMP::OpenMP_CXX OpenMP COMPONENTS CXX)
rnnkit_add_component(safetensors nlohmann_json::nlohmann_json nlohmann_json 3.9 CONFIG)

foreach(rnnkit_component IN LISTS rnnkit_FIND_COMPONENTS)
  if(TARGET rnnkit::${rnnkit_component})
    set(rnnkit_${rnnkit_component}_FOUND TRUE)
  elseif(rnnkit_FIND_REQUIRED_${rnnkit_component})
    string(CONCAT rnnkit_NOT_FOUND_MESSAGE "The component ${rnnkit_component} is not available. "
      "openmp needs a compiler with OpenMP, safetensors needs nlohmann/json 3.9, and compiled needs "
      "rnnkit to be installed with -DRNNKIT_BUILD_LIBRARY=ON.")
    set(rnnkit_FOUND FALSE)
  endif()
endforeach()
