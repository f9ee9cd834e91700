// A whole model in one safetensors file. The tensors are those of a PyTorch module with the members
// `embedding`, `rnn` and `output`, and the buffer `alphabet`, which has each token's byte. With a
// custom cell the buffer `cell` has the bytes of its name, which says what masks it takes.
#pragma once

#include <string>

#include "model.hpp"

namespace char_lm {

struct LanguageModel {
  Model model;
  std::string alphabet;
};

// Both throw, naming the file and the cause.
void save(const std::string& path, const LanguageModel& language);
LanguageModel load(const std::string& path, rnnkit::Runtime runtime);

}  // namespace char_lm
