// Trains a character language model with rnnkit, then lets it write.
#include <omp.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>

#include <rnnkit/api.hpp>
#include <rnnkit/openmp.hpp>

#include "cell_kinds.hpp"
#include "corpus.hpp"
#include "model.hpp"
#include "model_file.hpp"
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
  std::string precision = "full";
  std::optional<std::string> text_path, load_path, save_path;
  bool trains = true;
  int threads = std::min(rnnkit::openmp()->concurrency(), kDefaultMaxThreads);
  Budget budget;
  std::mt19937::result_type seed = 1;
};

/// Finds a mistyped path before the training, not after it.
void check_can_save(const std::string& name) {
  const std::filesystem::path path = std::filesystem::current_path() / name;
  if (is_directory(path)) throw std::runtime_error("cannot save " + name + ": it is a directory");
  if (!is_directory(path.parent_path()))
    throw std::runtime_error("cannot save " + name + ": its directory does not exist");
}

void add_options(CLI::App& app, Options& options) {
  const std::map<std::string, rnnkit::Precision> precisions = {
      {"full", rnnkit::Precision::kFull}, {"int16", rnnkit::Precision::kInt16}};
  const CLI::Validator positive(
      [](const std::string& value) {
        return std::strtod(value.c_str(), nullptr) > 0 ? "" : value + " is not a positive number";
      },
      "POSITIVE");
  const auto refuse_augru = [](const std::string& name) {
    if (name != "augru") return name;
    throw std::runtime_error(
        "augru needs an attention weight for each step from another model, and a text has none");
  };
  app.option_defaults()->always_capture_default();
  app.add_option("--cell", options.cell, "The recurrent cell")
      ->transform(CLI::IsMember(cell_names(), CLI::ignore_case))
      ->transform(refuse_augru);  // The last transform runs first.
  app.add_option("--precision", options.precision, "How the recurrent layers multiply")
      ->transform(CLI::IsMember(precisions, CLI::ignore_case));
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
  app.add_option("--save", options.save_path, "Save the trained model, as safetensors")
      ->type_name("FILE");
  app.add_option("--load", options.load_path,
                 "Let a saved model write, or with --seconds or --steps train it further")
      ->type_name("FILE")
      ->excludes("--cell", "--precision", "--hidden", "--layers");
  app.callback([&options, &app, precisions] {
    options.config.precision = precisions.at(options.precision);
    options.trains = !options.load_path || app.count("--seconds") + app.count("--steps") > 0;
    if (!options.trains && (options.text_path || options.save_path))
      throw std::runtime_error("with --load, --text and --save need --seconds or --steps");
    if (options.save_path) check_can_save(*options.save_path);
  });
}

/// A model of arbitrary bytes can write control codes, which a terminal would obey.
std::string without_control_codes(std::string text) {
  const auto is_control = [](unsigned char byte) {
    return std::iscntrl(byte) != 0 && byte != '\n' && byte != '\t';
  };
  text.erase(std::remove_if(text.begin(), text.end(), is_control), text.end());
  return text;
}

void describe(Model& model, int threads) {
  const rnnkit::Config& config = model.config();
  std::cout << "Model:   " << model.layers().kind->name << ", " << config.num_layers << " x "
            << config.hidden_size << " units, " << model.params().size() << " parameters\n"
            << "Kernels: " << rnnkit::name(rnnkit::best_isa()) << ", "
            << rnnkit::name(config.precision) << " precision, " << threads
            << (threads == 1 ? " thread\n" : " threads\n");
}

/// Starts from `language`, if there is one. Returns some of the text, as a prompt.
Windows learn(const Options& options, std::optional<LanguageModel>& language,
              std::mt19937& random) {
  const std::string text = options.text_path ? read_file(*options.text_path) : read_library_text();
  const Corpus corpus(text, language ? language->alphabet : "");
  const auto alphabet_size = static_cast<Index>(corpus.alphabet().size());
  if (!language) {
    const Layers layers(find_cell(options.cell), options.config);
    language = {{layers, alphabet_size, {rnnkit::openmp()}, random}, corpus.alphabet()};
  }

  std::cout << "Text:    " << options.text_path.value_or("rnnkit's headers and docs") << ", "
            << text.size() << " bytes, an alphabet of " << alphabet_size << '\n';
  describe(language->model, options.threads);
  std::cout << '\n';
  const TrainingResult result = train(language->model, corpus, options.budget, random, std::cout);
  std::cout << "\nBest held-out loss: " << result.held_out << " bits a character, after "
            << result.steps << " steps\n"
            << "Unigram entropy:    " << corpus.unigram_entropy() << " bits a character\n";
  if (options.save_path) {
    save(*options.save_path, *language);
    std::cout << "Saved:              " << *options.save_path << '\n';
  }
  return corpus.training_windows(1, random);
}

/// The start of a line, or the first token if the model knows no line break.
Windows empty_prompt(const std::string& alphabet) {
  const std::size_t token = alphabet.find('\n');
  return Windows::Constant(1, 1, static_cast<Token>(token == std::string::npos ? 0 : token));
}

void run(const Options& options) {
  std::mt19937 random(options.seed);
  omp_set_num_threads(options.threads);
  std::optional<LanguageModel> language;
  if (options.load_path) language = load(*options.load_path, {rnnkit::openmp()});
  if (!options.trains) describe(language->model, options.threads);
  const Windows prompt =
      options.trains ? learn(options, language, random) : empty_prompt(language->alphabet);
  std::cout << "\nSample:\n"
            << without_control_codes(
                   sample(language->model, language->alphabet, prompt, kSampleLength, random))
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
