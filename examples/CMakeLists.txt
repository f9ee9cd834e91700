add_subdirectory(char_lm)
