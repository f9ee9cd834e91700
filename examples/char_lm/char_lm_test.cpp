#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>

#include "corpus.hpp"
#include "model.hpp"
#include "model_file.hpp"
#include "sampler.hpp"
#include "trainer.hpp"

namespace char_lm {
namespace {

constexpr Budget kBudget{400};

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

/// A small two-layer model of a text.
struct Experiment {
  Experiment(const std::string& cell, const std::string& text)
      : corpus(text),
        model({find_cell(cell), {{}, 32, 32, 2}}, static_cast<Index>(corpus.alphabet().size()), {},
              random) {}

  TrainingResult run(const Budget& budget = kBudget) {
    std::ostringstream log;
    return train(model, corpus, budget, random, log);
  }

  std::mt19937 random;
  Corpus corpus;
  Model model;
};

class EachCell : public testing::TestWithParam<std::string> {};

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

INSTANTIATE_TEST_SUITE_P(Training, EachCell, testing::Values("lstm", "gru", "tanh", "relu"));

TEST(Model, GradientMatchesCentralDifferences) {
  constexpr float kStep = 0.02F;
  constexpr Index kStride = 23;
  Experiment experiment("gru", repeated("the quick brown fox ", 50));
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

class EveryCell : public testing::TestWithParam<std::string> {};

TEST_P(EveryCell, LearnsThenWritesFromItsFile) {
  // What follows an 'a' depends on the character before it, so only a state gets below 0.5 bits.
  const std::string text = repeated("abac", 300), path = GetParam() + ".safetensors";
  Experiment experiment(GetParam(), text);
  const TrainingResult result = experiment.run({150});
  EXPECT_LT(result.held_out, 0.1);

  save(path, {experiment.model, experiment.corpus.alphabet()});
  LanguageModel loaded = load(path, {});
  std::filesystem::remove(path);
  const Windows& held_out = experiment.corpus.held_out_windows();
  EXPECT_EQ(loaded.model.layers().kind->name, GetParam());
  EXPECT_EQ(loaded.model.loss(held_out), result.held_out);
  const std::string written =
      sample(loaded.model, loaded.alphabet, held_out.topLeftCorner(1, 8), 24, experiment.random);
  EXPECT_EQ(written.size(), 24U);
  EXPECT_NE(text.find(written), std::string::npos) << written;
}

INSTANTIATE_TEST_SUITE_P(Cells, EveryCell, testing::ValuesIn(cell_names()),
                         [](const auto& test) { return test.param; });

TEST(Model, MasksAreRandomInTrainingAlone) {
  for (const char* cell : {"zoneout_lstm", "variational_dropout_lstm"}) {
    Experiment experiment(cell, repeated("the quick brown fox ", 50));
    Model& model = experiment.model;
    const Windows& windows = experiment.corpus.held_out_windows();
    const double training = model.loss_and_gradient(windows), inference = model.loss(windows);
    EXPECT_NE(model.loss_and_gradient(windows), training) << cell;
    EXPECT_EQ(model.loss(windows), inference) << cell;
    EXPECT_NEAR(training, inference, 0.01) << cell;
  }
}

TEST(ModelFile, RestoresTheWholeModel) {
  const std::string path = "whole_model.safetensors";
  const Experiment experiment("relu", repeated(std::string("a\0\xFF b", 5), 200));
  LanguageModel saved{experiment.model, experiment.corpus.alphabet()};
  save(path, saved);
  LanguageModel loaded = load(path, {});
  EXPECT_EQ(loaded.alphabet, saved.alphabet);
  ASSERT_EQ(loaded.model.params(), saved.model.params());
  const Windows& windows = experiment.corpus.held_out_windows();
  EXPECT_EQ(loaded.model.loss(windows), saved.model.loss(windows));

  saved.alphabet[0] = 'a';
  save(path, saved);
  EXPECT_THROW(load(path, {}), std::runtime_error);
  std::filesystem::remove(path);
}

TEST(Corpus, KeepsTheTokensOfAGivenAlphabet) {
  const Corpus corpus(repeated("b", 1000), "cab");
  EXPECT_EQ(corpus.alphabet(), "cab");
  EXPECT_EQ(corpus.held_out_windows().minCoeff(), 2);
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
