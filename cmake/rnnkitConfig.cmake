# find_package(rnnkit) defines rnnkit::rnnkit. With the component openmp, it also defines
# rnnkit::openmp.

include(CMakeFindDependencyMacro)

if(NOT TARGET Eigen3::Eigen)
  # Eigen 5 rejects a request for 3.4, so ask for no version and check it afterwards.
  find_dependency(Eigen3 CONFIG)
  if(Eigen3_VERSION VERSION_LESS 3.4)
    set(rnnkit_NOT_FOUND_MESSAGE "rnnkit needs Eigen 3.4 or later, but found ${Eigen3_VERSION}.")
    set(rnnkit_FOUND FALSE)
    return()
  endif()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/rnnkitTargets.cmake")

# The consumer's compiler decides whether there is OpenMP, not the one that rnnkit was installed by.
if("openmp" IN_LIST rnnkit_FIND_COMPONENTS)
  find_package(OpenMP QUIET COMPONENTS CXX)
  set(rnnkit_openmp_FOUND ${OpenMP_CXX_FOUND})
  if(rnnkit_openmp_FOUND AND NOT TARGET rnnkit::openmp)
    add_library(rnnkit::openmp INTERFACE IMPORTED)
    target_link_libraries(rnnkit::openmp INTERFACE rnnkit::rnnkit OpenMP::OpenMP_CXX)
  endif()
endif()

foreach(rnnkit_component IN LISTS rnnkit_FIND_COMPONENTS)
  if(rnnkit_FIND_REQUIRED_${rnnkit_component} AND NOT rnnkit_${rnnkit_component}_FOUND)
    string(CONCAT rnnkit_NOT_FOUND_MESSAGE "The component ${rnnkit_component} is not available. "
      "The only one is openmp, which needs a compiler with OpenMP.")
    set(rnnkit_FOUND FALSE)
  endif()
endforeach()
