// The files in data/. Each line is a record's name, a tensor's name, and then hexadecimal words:
// the IEEE 754 bits of each value.
#pragma once

#include <cstdint>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "calls.hpp"

namespace rnnkit::frozen {

using Words = Tensors<std::uint64_t>;
using Records = std::map<std::string, Words>;

template <class T>
using BitsOf = std::conditional_t<std::is_same_v<T, float>, std::uint32_t, std::uint64_t>;

template <class T>
inline constexpr const char* kScalarName = std::is_same_v<T, float> ? "float" : "double";

template <class T>
Tensors<T> from_words(const Words& words) {
  Tensors<T> tensors;
  for (const auto& [key, of_tensor] : words) {
    for (const std::uint64_t word : of_tensor) {
      const auto bits = static_cast<BitsOf<T>>(word);
      std::memcpy(&tensors[key].emplace_back(), &bits, sizeof(T));
    }
  }
  return tensors;
}

/// `stem` is the file's name without ".txt".
inline Records read_records(const std::string& directory, const std::string& stem) {
  const std::string path = directory + "/" + stem + ".txt";
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  Records records;
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string record;
    std::string key;
    fields >> record >> key >> std::hex;
    for (std::uint64_t word = 0; fields >> word;) records[record][key].push_back(word);
  }
  return records;
}

}  // namespace rnnkit::frozen
