# Fails unless one of the README's code blocks is quick_start.cpp, byte for byte.
file(READ "${README}" readme)
file(READ "${CMAKE_CURRENT_LIST_DIR}/quick_start.cpp" program)
string(FIND "${readme}" "```cpp\n${program}```" position)
if(position EQUAL -1)
  message(FATAL_ERROR "${README} and quick_start.cpp differ: copy the newer code over the other.")
endif()
