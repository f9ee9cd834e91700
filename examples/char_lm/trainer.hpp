// The training loop.
#pragma once

#include <ostream>
#include <random>

#include "corpus.hpp"
#include "model.hpp"

namespace char_lm {

/// How long to train: a number of steps if that is positive, and otherwise a time.
struct Budget {
  Index steps = 0;
  double seconds = 20;
};

struct TrainingResult {
  Index steps = 0;      ///< Taken by the parameters that were kept.
  double held_out = 0;  ///< Their loss, in bits a character.
};

/// Trains until the budget is spent, printing a table of progress. A small text is soon learnt by
/// heart, so the model is left with the parameters that did best on the held-out text.
TrainingResult train(Model& model, const Corpus& corpus, const Budget& budget, std::mt19937& random,
                     std::ostream& log);

}  // namespace char_lm
