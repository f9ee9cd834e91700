# Fails unless the symbols of PROGRAM match the expression HAS, and do not match LACKS. Takes NM.
execute_process(COMMAND "${NM}" -C "${PROGRAM}" OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES "${HAS}" OR symbols MATCHES "${LACKS}")
  message(FATAL_ERROR "${PROGRAM} must have ${HAS} and not ${LACKS}, but has ${CMAKE_MATCH_0}")
endif()
