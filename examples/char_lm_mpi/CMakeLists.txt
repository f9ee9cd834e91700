set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Use only MPI's C interface")
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND OR NOT MPIEXEC_EXECUTABLE)
  message(NOTICE "rnnkit: skipping examples/char_lm_mpi, which needs MPI. On Debian and Ubuntu, "
                 "install libopenmpi-dev and openmpi-bin.")
  return()
endif()

add_library(char_lm_mpi_core STATIC data_parallel.cpp)
target_link_libraries(char_lm_mpi_core PUBLIC char_lm_core MPI::MPI_CXX)

add_executable(char_lm_mpi main.cpp)
target_link_libraries(char_lm_mpi PRIVATE char_lm_mpi_core)

if(RNNKIT_BUILD_TESTS)
  add_executable(data_parallel_test data_parallel_test.cpp)
  target_link_libraries(data_parallel_test PRIVATE char_lm_mpi_core GTest::gtest)

  set(two_ranks "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS})
  add_test(NAME char_lm_mpi.two_ranks_match_one
    COMMAND ${two_ranks} $<TARGET_FILE:data_parallel_test>)
  add_test(NAME char_lm_mpi.trains
    COMMAND ${two_ranks} $<TARGET_FILE:char_lm_mpi> "${PROJECT_SOURCE_DIR}/LICENSE" 16)
  add_test(NAME char_lm_mpi.missing_file
    COMMAND ${two_ranks} $<TARGET_FILE:char_lm_mpi> missing.txt)
  # An untrained model of that text loses more than 5 bits a character.
  set_tests_properties(char_lm_mpi.trains PROPERTIES
    PASS_REGULAR_EXPRESSION "ranks: 2.*step 16: training loss [0-4][.]")
  set_tests_properties(char_lm_mpi.missing_file PROPERTIES
    PASS_REGULAR_EXPRESSION "cannot read missing.txt: No such file")

  set(environment
    # Containers run as root, often on few cores, and may not read another process's memory.
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_btl_vader_single_copy_mechanism=none
    # Shared memory and the loopback interface only: no ssh, no fabric, no search for displays.
    OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm
    OMPI_MCA_oob_tcp_if_include=lo PMIX_MCA_ptl_base_if_include=lo HWLOC_COMPONENTS=-gl
    # Open MPI does not free all that it allocates.
    LSAN_OPTIONS=detect_leaks=0)
  set_tests_properties(char_lm_mpi.two_ranks_match_one char_lm_mpi.trains char_lm_mpi.missing_file
    PROPERTIES ENVIRONMENT "${environment}" PROCESSORS 2 TIMEOUT 120)
endif()
