# Checks the manual's code blocks in one LANGUAGE. bindings/python/tests runs those in Python.
cmake_minimum_required(VERSION 3.21)

function(run)
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${ARGN})
endfunction()

function(compile name source)
  file(WRITE "${name}.cpp" "${source}")
  # As an -isystem, /usr/include would hide the C library from the C++ one.
  list(REMOVE_ITEM INCLUDES "" /usr/include)
  list(TRANSFORM INCLUDES PREPEND -isystem)
  separate_arguments(FLAGS)
  if(NOT HEADER_ONLY AND NOT source MATCHES RNNKIT_INSTANTIATE)
    list(APPEND FLAGS -DRNNKIT_COMPILED)  # Spares instantiating the kernels for every block.
  endif()
  run("${COMPILER}" -std=c++17 ${FLAGS} ${INCLUDES} "-I${PROJECT}/include"
    "-I${CMAKE_CURRENT_FUNCTION_LIST_DIR}" -fsyntax-only "${name}.cpp")
endfunction()

# A block with an #include is a whole file, and one that defines a cell is a whole function. Any
# other is the body of a function. The last two may use the names in context.hpp.
function(check_cpp name block)
  if(block MATCHES "#include")
    compile(${name} "${block}")
  else()
    if(NOT block MATCHES "^void ")
      string(MAKE_C_IDENTIFIER ${name} function)
      set(block "namespace rnnkit { void ${function}() {\n${block}} }\n")
    endif()
    set(fragments "${fragments}#line 1 \"${name}\"\n${block}" PARENT_SCOPE)
  endif()
endfunction()

# A block is the end of a project with a program, app. It is configured, and not built:
# tests/packaging builds and runs a program by each of these routes.
function(check_cmake name block)
  file(REMOVE_RECURSE ${name})
  file(WRITE ${name}/app.cpp "")
  file(WRITE ${name}/CMakeLists.txt
    "cmake_minimum_required(VERSION 3.21)\nproject(app CXX)\nadd_executable(app app.cpp)\n${block}")
  foreach(part IN ITEMS CMakeLists.txt bindings cmake include)
    file(COPY "${PROJECT}/${part}" DESTINATION ${name}/rnnkit)
  endforeach()
  if(block MATCHES find_package)
    run("${CMAKE_COMMAND}" --install "${BUILD}" --prefix ${name}/installed)
    run("${CMAKE_COMMAND}" --install "${BUILD}" --prefix ${name}/installed --component library)
  endif()
  set(here "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  run("${CMAKE_COMMAND}" -S ${name} -B ${name}/build -G "${GENERATOR}" --no-warn-unused-cli
    "-DCMAKE_CXX_COMPILER=${COMPILER}" "-DCMAKE_PREFIX_PATH=${here}/installed"
    "-DFETCHCONTENT_SOURCE_DIR_RNNKIT=${here}/rnnkit")
endfunction()

# Most of these commands start the tests, or install packages. So a block is only parsed, and each
# source file and action of ./run that it names must exist.
function(check_sh name block)
  file(WRITE ${name}.sh "${block}")
  run(bash -n ${name}.sh)
  file(READ "${PROJECT}/run" script)
  string(REGEX MATCHALL "[.]/run [a-z]+" actions "${block}")
  foreach(action IN LISTS actions)
    if(NOT script MATCHES "${action} ")
      message(FATAL_ERROR "${name}: there is no ${action}")
    endif()
  endforeach()
  string(REGEX MATCHALL " (examples|tests|bench)/[a-z_/.]+" paths "${block}")
  foreach(path IN LISTS paths)
    string(STRIP "${path}" path)
    if(NOT EXISTS "${PROJECT}/${path}")
      message(FATAL_ERROR "${name}: there is no ${path}")
    endif()
  endforeach()
endfunction()

file(GLOB pages "${PROJECT}/README.md" "${PROJECT}/docs/*.md" "${PROJECT}/tests/README.md"
  "${PROJECT}/examples/README.md" "${PROJECT}/examples/*/README.md")
set(fragments "")
set(count 0)
foreach(page IN LISTS pages)
  file(READ "${page}" rest)
  cmake_path(GET page STEM stem)
  while(rest MATCHES "```${LANGUAGE}\n([^`]*)```(.*)")
    set(block "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    math(EXPR count "${count} + 1")
    cmake_language(CALL check_${LANGUAGE} ${stem}-${count} "${block}")
  endwhile()
endforeach()

if(count EQUAL 0)
  message(FATAL_ERROR "The manual has no block of ${LANGUAGE}")
elseif(fragments)
  compile(fragments "#include \"context.hpp\"\n${fragments}")
endif()
