foreach(name IN ITEMS stream train)
  add_executable(${name} ${name}.c)
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
  target_link_libraries(${name} PRIVATE rnnkit::compiled rnnkit_warnings)
endforeach()

if(RNNKIT_BUILD_TESTS)
  # Takes a name, the standard input, and what the program must print.
  function(add_stream_test name input prints)
    add_test(NAME c_stream.${name} COMMAND sh -c [[echo "$0" | "$1" "$2"]] "${input}"
      "$<TARGET_FILE:stream>" "${CMAKE_CURRENT_SOURCE_DIR}/lstm.safetensors")
    set_tests_properties(c_stream.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${prints}")
  endfunction()

  # The file is the state dict of a torch.nn.LSTM(2, 3), which gives these.
  add_stream_test(runs "1 -1 0.5 2" "-0.02501. 0.11356. -0.1240[23].\n-0.13993. 0.08115. -0.17583.\n$")
  add_stream_test(half_a_row "1 -1 0.5" "the input ends inside a row")
  add_stream_test(not_a_number "1,-1" "the input is not a number")
  rnnkit_add_program_test(c_stream.missing_file FAILS COMMAND stream missing PRINTS "No such file")
  rnnkit_add_program_test(c_train.learns COMMAND train PRINTS "^loss: (0\\.[1-9]|[1-9]).*loss: 0\\.0..\n$")
endif()
