// An example laid out in memory as the library's arguments. The suites that run on every target
// reach the library through this file alone, so that their objects can be linked with either the
// native kernels or the emulated ones.
#pragma once

#include <array>
#include <vector>

#include "support/memory.hpp"
#include "support/options.hpp"

namespace rnnkit::test {

enum class Entry { kInference, kPrepack, kPrepacked, kTraining, kBackward };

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
};

template <class T>
Status invoke(Entry entry, const Arguments<T>& arguments);

/// Owns the tensors and buffers. It refers to the example and the options, which must outlive it.
template <class T>
class Call {
 public:
  Call(const Example& example, const Options& options);

  /// Valid arguments for `entry`, with a fresh NaN-filled workspace. First runs prepack or
  /// forward_training, if `entry` needs what they make and has not had it yet.
  Arguments<T> prepare(Entry entry);
  /// Prepares and invokes `entry`. Fails the test on an error or a write that is not allowed.
  void run(Entry entry);

  Results results() const;
  /// Every byte that a call could write.
  std::vector<unsigned char> writable_bytes() const;

  T* data(Input input);
  T* data(Output output) { return static_cast<T*>(outputs_[output].data()); }
  Memory& reserve() { return reserve_; }
  Memory& prepacked() { return prepacked_; }

 private:
  void make_buffers(Entry entry);
  void expect_no_stray_writes() const;

  const Example& example_;
  const Options& options_;
  std::array<Memory, kInputCount> inputs_;
  std::array<Memory, kOutputCount> outputs_;
  Memory workspace_;
  Memory reserve_;
  Memory prepacked_;
};

/// Runs the example in the target's scalar, and returns what each destination then holds.
Results run(const Example& example, const Options& options);

}  // namespace rnnkit::test
