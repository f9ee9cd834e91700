#include "corpus.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iterator>
#include <set>
#include <stdexcept>
#include <utility>

namespace char_lm {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kByteValues = 256;
constexpr std::size_t kWindowTokens = Corpus::kWindowSteps + 1;
constexpr std::size_t kMinBytes = 10 * kWindowTokens;  ///< At most a tenth is held out.
constexpr std::size_t kMaxHeldOutWindows = 128;        ///< Keeps evaluation quick on a large text.

using Window = Eigen::Map<const Eigen::Matrix<Token, 1, kWindowTokens>>;

}  // namespace

std::string read_file(const fs::path& path) {
  const std::string failure = "cannot read " + path.string() + ": ";
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(failure + std::strerror(errno));
  if (fs::is_directory(path)) throw std::runtime_error(failure + "it is a directory");
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string read_library_text() {
  const fs::path root = RNNKIT_SOURCE_DIR;
  const std::set<fs::path> extensions = {".md", ".hpp", ".inc"};
  std::set<fs::path> paths = {root / "README.md"};
  for (const char* folder : {"docs", "include"}) {
    if (!fs::is_directory(root / folder)) continue;
    for (const auto& entry : fs::recursive_directory_iterator(root / folder)) {
      if (extensions.count(entry.path().extension()) > 0) paths.insert(entry.path());
    }
  }
  std::string text;
  for (const fs::path& path : paths) text += read_file(path);
  return text;
}

Corpus::Corpus(const std::string& text, std::string alphabet) : alphabet_(std::move(alphabet)) {
  if (text.size() < kMinBytes) {
    throw std::runtime_error("the text is too short: it has " + std::to_string(text.size()) +
                             " bytes, and training needs at least " + std::to_string(kMinBytes));
  }

  std::vector<Token> tokens(text.begin(), text.end());
  std::array<std::size_t, kByteValues> counts = {};
  for (const Token byte : tokens) ++counts[byte];
  const bool is_alphabet_given = !alphabet_.empty();
  std::array<Token, kByteValues> token_of = {};
  for (std::size_t byte = 0; byte < kByteValues; ++byte) {
    if (counts[byte] == 0) continue;
    if (!is_alphabet_given) alphabet_.push_back(static_cast<char>(byte));
    const std::size_t token = alphabet_.find(static_cast<char>(byte));
    if (token == std::string::npos) {
      throw std::runtime_error("the model's alphabet lacks the byte " + std::to_string(byte) +
                               ", which the text has at offset " +
                               std::to_string(text.find(static_cast<char>(byte))));
    }
    token_of[byte] = static_cast<Token>(token);
    const double share = static_cast<double>(counts[byte]) / static_cast<double>(text.size());
    unigram_entropy_ -= share * std::log2(share);
  }
  for (Token& token : tokens) token = token_of[token];

  // Cut the text into equal parts, and hold out the last window of each.
  const std::size_t parts = std::min(text.size() / kMinBytes, kMaxHeldOutWindows);
  const std::size_t part_size = text.size() / parts;
  held_out_.resize(static_cast<Index>(parts), kWindowTokens);
  const Token* next = tokens.data();
  for (auto window : held_out_.rowwise()) {
    const Token* held_out = next + (part_size - kWindowTokens);
    training_.insert(training_.end(), next, held_out);
    window = Window(held_out);
    next += part_size;
  }
}

Windows Corpus::training_windows(Index count, std::mt19937& random) const {
  std::uniform_int_distribution<std::size_t> start(0, training_.size() - kWindowTokens);
  Windows windows(count, kWindowTokens);
  for (auto window : windows.rowwise()) window = Window(&training_[start(random)]);
  return windows;
}

}  // namespace char_lm
