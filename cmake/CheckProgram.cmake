# The script behind rnnkit_add_program_test.
execute_process(COMMAND "${PROGRAM}" ${ARGUMENTS}
  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(NOT status STREQUAL STATUS OR NOT output MATCHES "${PRINTS}")
  message(FATAL_ERROR "Expected status ${STATUS} and '${PRINTS}', but got ${status} and:\n${output}")
endif()
