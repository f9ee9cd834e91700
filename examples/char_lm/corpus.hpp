// Text as tokens, split into a part to train on and a part held out.
#pragma once

#include <Eigen/Core>

#include <cstdint>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

namespace char_lm {

using Index = Eigen::Index;

/// A byte's position in the alphabet.
using Token = std::uint8_t;

/// One stretch of text a row. Each column but the last is a step's input, and the next its target.
/// Column-major storage makes this time-major, as rnnkit wants it.
using Windows = Eigen::Matrix<Token, Eigen::Dynamic, Eigen::Dynamic>;

/// The bytes of a file. Throws, with the reason, if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// rnnkit's README, docs and headers, from the source tree that this program was built in.
std::string read_library_text();

class Corpus {
 public:
  /// Steps in a window, and so the furthest that a gradient flows back.
  static constexpr Index kWindowSteps = 64;

  /// Takes any bytes. Throws if there are too few to hold some out, or if a trained model's
  /// alphabet is given and lacks one of them.
  explicit Corpus(const std::string& text, std::string alphabet = {});

  /// Each token's byte: those given, or else the distinct bytes of the text.
  const std::string& alphabet() const { return alphabet_; }

  /// Bits a character: the least loss of any model of the whole text that ignores context.
  double unigram_entropy() const { return unigram_entropy_; }

  Windows training_windows(Index count, std::mt19937& random) const;

  /// Text from all over the corpus that no training window touches.
  const Windows& held_out_windows() const { return held_out_; }

 private:
  std::string alphabet_;
  double unigram_entropy_ = 0;
  std::vector<Token> training_;
  Windows held_out_;
};

}  // namespace char_lm
