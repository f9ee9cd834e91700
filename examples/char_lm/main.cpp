// Trains a character language model with rnnkit, then lets it write.
#include <omp.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <string>

#include <rnnkit/api.hpp>
#include <rnnkit/openmp.hpp>

#include "corpus.hpp"
#include "model.hpp"
#include "sampler.hpp"
#include "trainer.hpp"

namespace char_lm {
namespace {

constexpr Index kEmbeddingSize = 32;
constexpr Index kSampleLength = 600;
constexpr Index kMaxHiddenSize = 4096;
constexpr Index kMaxLayers = 8;
/// A model this small has too little work in a step for more threads.
constexpr int kDefaultMaxThreads = 4;
constexpr int kMaxThreads = 256;

struct Options {
  rnnkit::Config config{rnnkit::Cell::kLstm, kEmbeddingSize, 192};
  std::string cell = "lstm";
  std::optional<std::string> text_path;
  int threads = std::min(rnnkit::openmp()->concurrency(), kDefaultMaxThreads);
  Budget budget;
  std::mt19937::result_type seed = 1;
};

void add_options(CLI::App& app, Options& options) {
  const std::map<std::string, rnnkit::Cell> cells = {{"lstm", rnnkit::Cell::kLstm},
                                                     {"gru", rnnkit::Cell::kGru},
                                                     {"tanh", rnnkit::Cell::kRnnTanh},
                                                     {"relu", rnnkit::Cell::kRnnRelu}};
  const CLI::Validator positive(
      [](const std::string& value) {
        return std::strtod(value.c_str(), nullptr) > 0 ? "" : value + " is not a positive number";
      },
      "POSITIVE");
  app.option_defaults()->always_capture_default();
  app.add_option("--cell", options.cell, "The recurrent cell")
      ->transform(CLI::IsMember(cells, CLI::ignore_case));
  app.add_option("--text", options.text_path,
                 "Any file, read as bytes (default: rnnkit's own text)")
      ->type_name("FILE");
  app.add_option("--threads", options.threads, "Threads")->check(CLI::Range(1, kMaxThreads));
  app.add_option("--hidden", options.config.hidden_size, "Units in a layer")
      ->check(CLI::Range(Index{1}, kMaxHiddenSize));
  app.add_option("--layers", options.config.num_layers, "Recurrent layers")
      ->check(CLI::Range(Index{1}, kMaxLayers));
  auto* seconds =
      app.add_option("--seconds", options.budget.seconds, "Train for this long")->check(positive);
  app.add_option("--steps", options.budget.steps, "Train for this many steps instead")
      ->check(positive)
      ->default_str("")
      ->excludes(seconds);
  app.add_option("--seed", options.seed, "Seeds the weights, the batches and the sample");
  app.callback([&options, cells] { options.config.cell = cells.at(options.cell); });
}

/// A model of arbitrary bytes can write control codes, which a terminal would obey.
std::string without_control_codes(std::string text) {
  const auto is_control = [](unsigned char byte) {
    return std::iscntrl(byte) != 0 && byte != '\n' && byte != '\t';
  };
  text.erase(std::remove_if(text.begin(), text.end(), is_control), text.end());
  return text;
}

void run(const Options& options) {
  const std::string text = options.text_path ? read_file(*options.text_path) : read_library_text();
  const Corpus corpus(text);
  const auto alphabet_size = static_cast<Index>(corpus.alphabet().size());
  std::mt19937 random(options.seed);
  omp_set_num_threads(options.threads);
  Model model(options.config, alphabet_size, {rnnkit::openmp()}, random);

  std::cout << "Text:    " << options.text_path.value_or("rnnkit's headers and docs") << ", "
            << text.size() << " bytes, " << alphabet_size << " distinct\n"
            << "Model:   " << options.cell << ", " << options.config.num_layers << " x "
            << options.config.hidden_size << " units, " << model.params().size() << " parameters\n"
            << "Kernels: " << rnnkit::name(rnnkit::best_isa()) << ", " << options.threads
            << (options.threads == 1 ? " thread\n\n" : " threads\n\n");

  const TrainingResult result = train(model, corpus, options.budget, random, std::cout);
  std::cout << "\nBest held-out loss: " << result.held_out << " bits a character, after "
            << result.steps << " steps\n"
            << "Unigram entropy:    " << corpus.unigram_entropy() << " bits a character\n";

  const Windows prompt = corpus.training_windows(1, random);
  std::cout << "\nSample:\n"
            << without_control_codes(
                   sample(model, corpus.alphabet(), prompt, kSampleLength, random))
            << '\n';
}

}  // namespace
}  // namespace char_lm

int main(int argc, char** argv) {
  try {
    char_lm::Options options;
    CLI::App app("Trains a character language model with rnnkit, then lets it write.");
    char_lm::add_options(app, options);
    CLI11_PARSE(app, argc, argv);
    char_lm::run(options);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "char_lm: " << error.what() << '\n';
    return 1;
  }
}
