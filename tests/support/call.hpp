// An example laid out in memory as the library's arguments. The suites that run on every target
// reach the library through this file alone, so that their objects can be linked with either the
// native kernels or the emulated ones.
#pragma once

#include <array>
#include <vector>

#include "support/memory.hpp"
#include "support/options.hpp"
#include "support/placement.hpp"

namespace rnnkit::test {

/// Each scalar on each instruction set that this executable is to test.
std::vector<Target> targets_under_test();
/// Those of them that have narrow precisions.
std::vector<Target> float_targets();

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

template <class T>
Status invoke(Entry entry, const Arguments<T>& arguments);

/// Owns the tensors and buffers. It refers to the example and the options, which must outlive it.
template <class T>
class Call {
 public:
  Call(const Example& example, const Options& options);

  /// Valid arguments for `entry`, with a fresh NaN-filled workspace. First runs whatever makes
  /// the buffers that `entry` reads, if that has not run yet.
  Arguments<T> prepare(Entry entry);
  /// Prepares and invokes `entry`. Fails the test on an error or a write that is not allowed.
  void run(Entry entry);

  /// In canonical form. The padding that packed rows lack is zero.
  Results results() const;
  /// Every byte that a call could write.
  std::vector<unsigned char> writable_bytes() const;

  T* data(Input input) { return tensor(input).origin(); }
  T* data(Output output) { return outputs_[output].origin(); }
  /// The buffer that `maker` fills.
  Memory& filled_by(Entry maker);

 private:
  /// A tensor in memory. Its gaps, and whatever has not been stored, hold NaN.
  struct Stored {
    Placement placement;
    Memory memory;

    void allocate(Placement where, Guard guard);
    void store(const Run& run, const Values& values);
    T* at(Index offset) {
      return memory.size() == 0 ? nullptr : static_cast<T*>(memory.data()) + offset;
    }
    T* origin() { return at(placement.origin); }
    Sequence<T> sequence();
    State<T> state();
    bool gaps_intact() const;
  };

  Stored& tensor(Input input);
  void store_input(Input input, unsigned seed);
  void store_output(Output output, unsigned seed);
  void point_at_tensors();
  void make_buffers(Entry entry);
  std::vector<Memory*> read_only_memory(Entry entry);
  void expect_no_overruns() const;

  const Example& example_;
  const Options& options_;
  std::vector<std::uint8_t> resets_;
  Config config_;
  Batch batch_;
  std::array<Stored, kInputCount> inputs_;
  std::array<Stored, kOutputCount> outputs_;
  std::vector<LayerParams<T>> layers_;
  std::vector<LayerGrads<T>> layer_grads_;
  Memory workspace_;
  Memory reserve_;
  Memory prepacked_;
  Memory deltas_;
};

/// Runs the example in the target's scalar, and returns what each destination then holds.
Results run(const Example& example, const Options& options);

/// The bytes of the reserve, the deltas, then the workspace of each pass.
template <class T>
std::vector<std::size_t> all_sizes(const Config& config, const Batch& batch) {
  std::vector<std::size_t> sizes{reserve_bytes<T>(config, batch), deltas_bytes<T>(config, batch)};
  for (const Pass pass : kPasses) sizes.push_back(workspace_bytes<T>(config, batch, pass));
  return sizes;
}

}  // namespace rnnkit::test
