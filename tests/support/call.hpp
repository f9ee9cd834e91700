// An example laid out in memory as the library's arguments. The suites that run on every target
// reach the library through this file alone, so that their objects can be linked with either the
// native kernels or the emulated ones.
#pragma once

#include <map>
#include <vector>

#include "support/arguments.hpp"
#include "support/memory.hpp"
#include "support/options.hpp"
#include "support/placement.hpp"

namespace rnnkit::test {

/// Each scalar on each instruction set that this executable is to test.
std::vector<Target> targets_under_test();
/// Those of them that have narrow precisions.
std::vector<Target> float_targets();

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
    bool is_sized = false;

    void allocate(Placement where, const Options& options);
    void store(const Run& run, const Values& values);
    T* at(Index offset) {
      return memory.size() == 0 ? nullptr : static_cast<T*>(memory.data()) + offset;
    }
    T* origin() { return at(placement.origin); }
    Span<T> span() { return {at(0), memory.size() / sizeof(T)}; }
    Sequence<T> sequence();
    State<T> state();
    bool gaps_intact() const;
  };

  Stored& tensor(Input input);
  void store_input(Input input, unsigned seed);
  void store_output(Output output, unsigned seed);
  void point_at_tensors();
  void list_further_tensors();
  void make_buffers(Entry entry);
  std::vector<Memory*> read_only_memory(Entry entry);
  void expect_no_overruns() const;

  const Example& example_;
  const Options& options_;
  Memory resets_;
  Memory mask_;
  Config config_;
  Batch batch_;
  std::map<Input, Stored> inputs_;
  std::map<Output, Stored> outputs_;
  std::vector<LayerParams<T>> layers_;
  std::vector<LayerGrads<T>> layer_grads_;
  // The lists that a custom cell takes.
  std::vector<const T*> tensors_;
  std::vector<Grad<T*>> tensor_grads_;
  std::vector<State<const T>> first_states_, last_state_grads_;
  std::vector<State<T>> last_states_;
  std::vector<Grad<State<T>>> first_state_grads_;
  std::vector<SideInput> sides_;
  std::vector<Grad<Span<T>>> side_grads_;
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
