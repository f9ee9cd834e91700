// The library's entry points behind one signature.
#pragma once

#include <array>

#include <rnnkit/api.hpp>

namespace rnnkit::test {

enum class Entry {
  kInference,
  kPrepack,
  kPrepacked,
  kTraining,
  kBackward,
  kBackwardData,
  kBackwardWeights
};

inline constexpr std::array kEntries{Entry::kInference,      Entry::kPrepack,  Entry::kPrepacked,
                                     Entry::kTraining,       Entry::kBackward, Entry::kBackwardData,
                                     Entry::kBackwardWeights};

constexpr Pass pass_of(Entry entry) {
  switch (entry) {
    case Entry::kInference: return Pass::kInference;
    case Entry::kTraining: return Pass::kForwardTraining;
    case Entry::kBackward: return Pass::kBackward;
    case Entry::kBackwardData: return Pass::kBackwardData;
    case Entry::kBackwardWeights: return Pass::kBackwardWeights;
    default: return Pass::kPrepacked;
  }
}

/// The arguments of all the entry points.
template <class T>
struct Arguments {
  Config config;
  Batch batch;
  Params<T> params;
  Inputs<T> inputs = {};
  Outputs<T> outputs = {};
  OutputGrads<T> output_grads = {};
  InputGrads<T> input_grads = {};
  ParamGrads<T> param_grads = {};
  Runtime runtime = {};
  Workspace workspace = {};
  Reserve reserve = {};
  Prepacked prepacked = {};
  Deltas deltas = {};
  Precision precision = Precision::kFull;
};

/// Defined in invoke.hpp.
template <class T>
Status invoke(Entry entry, const Arguments<T>& arguments);

}  // namespace rnnkit::test
