#include <gtest/gtest.h>

#include <random>
#include <sstream>
#include <string>

#include "corpus.hpp"
#include "model.hpp"
#include "sampler.hpp"
#include "trainer.hpp"

namespace char_lm {
namespace {

using rnnkit::Cell;

constexpr Budget kBudget{400};

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

/// A small two-layer model of a text.
struct Experiment {
  Experiment(Cell cell, const std::string& text)
      : corpus(text),
        model({cell, 32, 32, 2}, static_cast<Index>(corpus.alphabet().size()), {}, random) {}

  TrainingResult run() {
    std::ostringstream log;
    return train(model, corpus, kBudget, random, log);
  }

  std::mt19937 random;
  Corpus corpus;
  Model model;
};

class EachCell : public testing::TestWithParam<Cell> {};

TEST_P(EachCell, HeldOutLossEndsBelowUnigramEntropy) {
  Experiment experiment(GetParam(), read_library_text());
  const Windows& held_out = experiment.corpus.held_out_windows();
  const double entropy = experiment.corpus.unigram_entropy();
  ASSERT_GT(experiment.model.loss(held_out), entropy);

  const TrainingResult result = experiment.run();
  EXPECT_EQ(experiment.model.loss(held_out), result.held_out);
  // By more than the held-out text's frequencies could differ from the whole text's by chance.
  EXPECT_LT(result.held_out, entropy - 0.5);
}

INSTANTIATE_TEST_SUITE_P(Training, EachCell,
                         testing::Values(Cell::kLstm, Cell::kGru, Cell::kRnnTanh, Cell::kRnnRelu));

TEST(Model, GradientMatchesCentralDifferences) {
  constexpr float kStep = 0.02F;
  constexpr Index kStride = 23;
  Experiment experiment(Cell::kGru, repeated("the quick brown fox ", 50));
  Model& model = experiment.model;
  const Windows windows = experiment.corpus.training_windows(3, experiment.random).leftCols(6);
  model.loss_and_gradient(windows);

  // From the end, so that the short block of output biases is among those checked.
  for (Index i = model.params().size() - 1; i >= 0; i -= kStride) {
    const float value = model.params()[i];
    model.params()[i] = value + kStep;
    const double above = model.loss(windows);
    model.params()[i] = value - kStep;
    const double below = model.loss(windows);
    model.params()[i] = value;
    ASSERT_NEAR(model.gradient()[i], (above - below) / (2 * kStep), 5e-5) << "parameter " << i;
  }
}

TEST(Sampler, CarriesTheStateFromStepToStep) {
  // What follows an 'a' depends on the character before it.
  const std::string text = repeated("abac", 300);
  Experiment experiment(Cell::kLstm, text);
  experiment.run();
  const Windows prompt = experiment.corpus.held_out_windows().topLeftCorner(1, 8);
  const std::string written =
      sample(experiment.model, experiment.corpus.alphabet(), prompt, 24, experiment.random);
  EXPECT_EQ(written.size(), 24U);
  EXPECT_NE(text.find(written), std::string::npos) << written;
}

TEST(Corpus, TakesEveryByteValue) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes.push_back(static_cast<char>(byte));
  const Corpus corpus(repeated(bytes, 4));
  EXPECT_EQ(corpus.alphabet(), bytes);
  EXPECT_DOUBLE_EQ(corpus.unigram_entropy(), 8);
}

TEST(Corpus, NeverTrainsOnHeldOutText) {
  const std::size_t window = Corpus::kWindowSteps + 1;
  const Corpus corpus(repeated(std::string(9 * window, 'a') + std::string(window, 'b'), 3));
  std::mt19937 random;
  EXPECT_EQ(corpus.held_out_windows().minCoeff(), 1);
  EXPECT_EQ(corpus.training_windows(1000, random).maxCoeff(), 0);
}

}  // namespace
}  // namespace char_lm
