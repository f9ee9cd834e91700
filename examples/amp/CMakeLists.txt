add_executable(amp amp.cpp)
target_link_libraries(amp PRIVATE rnnkit::rnnkit rnnkit_warnings)

if(RNNKIT_BUILD_TESTS)
  # torch.nn.LSTM gives 0.1795 with the same weights.
  rnnkit_add_program_test(amp.runs COMMAND amp PRINTS "^last output: 0.179[456]\n$")
  rnnkit_add_symbols_test(amp.has_only_its_kernels amp
    HAS "Lstm<float>" LACKS "gru::|Vanilla<|Int8In|Int16Arith|Float16|double>|backward_stage|BackwardSteps")
endif()
