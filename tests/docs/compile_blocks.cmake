# Compiles every C++ block of the manual. One with an #include is a whole file. Any other is the body
# of a function, and may use the names in context.hpp.

function(compile name source)
  file(WRITE "${name}.cpp" "${source}")
  list(TRANSFORM EIGEN PREPEND -isystem)
  separate_arguments(OPENMP_FLAGS)
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${COMPILER}" -std=c++17 -fsyntax-only
    ${OPENMP_FLAGS} ${EIGEN} "-I${PROJECT}/include" "-I${CMAKE_CURRENT_LIST_DIR}" "${name}.cpp")
endfunction()

file(GLOB pages "${PROJECT}/docs/*.md")
set(fragments "#include \"context.hpp\"\n")
set(count 0)
foreach(page IN LISTS pages)
  file(READ "${page}" rest)
  cmake_path(GET page STEM stem)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    set(block "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    math(EXPR count "${count} + 1")
    if(block MATCHES "#include")
      compile("${stem}-${count}" "${block}")
    else()
      string(APPEND fragments "#line 1 \"a block of ${stem}.md\"\n"
        "namespace rnnkit { void block_${count}() {\n${block}} }\n")
    endif()
  endwhile()
endforeach()

if(count EQUAL 0)
  message(FATAL_ERROR "no C++ block was found in ${PROJECT}/docs")
endif()
compile(fragments "${fragments}")
