add_executable(quick_start quick_start.cpp)
target_link_libraries(quick_start PRIVATE rnnkit::rnnkit rnnkit_warnings)
# It has its own copy of the kernels, which would take twice as long to optimise in full.
target_compile_options(quick_start PRIVATE -Og)

if(RNNKIT_BUILD_TESTS)
  # torch.nn.LSTM gives this with the same weights.
  rnnkit_add_program_test(quick_start.runs COMMAND quick_start PRINTS "^last output: -0.095\n$")
  rnnkit_add_symbols_test(quick_start.has_no_backward_pass quick_start
    HAS "forward_stage" LACKS "backward_stage|BackwardSteps|any_width|quantise_rhs<")
endif()
