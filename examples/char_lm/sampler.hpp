// Text generation: streaming inference, one step a call, from prepacked weights.
#pragma once

#include <random>
#include <string>

#include "corpus.hpp"
#include "model.hpp"

namespace char_lm {

/// Feeds the model a prompt of at least one token, then lets it write `length` bytes.
std::string sample(const Model& model, const std::string& alphabet, const Windows& prompt,
                   Index length, std::mt19937& random);

}  // namespace char_lm
