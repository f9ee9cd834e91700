// How an example is put to the library.
#pragma once

#include <array>
#include <iosfwd>
#include <optional>
#include <vector>

#include "support/example.hpp"
#include "support/memory.hpp"

namespace rnnkit::test {

/// One set of kernels.
struct Target {
  Isa isa = Isa::kBest;
  Scalar scalar = Scalar::kFloat;
};

/// What a call is given of each side input: all of it, its first layer direction, or nothing.
enum class SideRows { kAll, kShared, kEmpty };

using Requests = std::array<GradReq, kOutputCount>;

constexpr Requests write_everything() {
  Requests requests{};
  for (GradReq& request : requests) request = GradReq::kWrite;
  return requests;
}

struct Options {
  Target target = {};
  /// kPrepacked runs prepack first, and kBackward runs forward_training first.
  Pass pass = Pass::kBackward;
  /// Indexed by Output. For y and the last states, kNull passes a null pointer. A gradient's
  /// pointer is passed whatever its request.
  Requests requests = write_everything();
  /// If there are any, one for each of Case::tensors(), in place of requests[kDparams].
  std::vector<GradReq> tensor_requests = {};
  bool separate_params = false;
  /// kBackward calls backward_data and then backward_weights.
  bool split = false;
  /// Unless it is 0, draws other strides for each sequence and state, or leaves it dense.
  unsigned stride_seed = 0;
  /// Dense views say how many elements they have.
  bool sized_views = false;
  SideRows side_rows = SideRows::kAll;
  /// hy is hx, cy is cx, dhx is dhy and dcx is dcy.
  bool in_place = false;
  /// The reserve, the deltas and prepacked weights are moved between their making and their use.
  bool relocate = false;
  int backward_calls = 1;
  /// Sizes the buffers for this batch and not for the one that is run.
  std::optional<Batch> sized_for = {};
  /// Its instruction set is replaced by the target's.
  Runtime runtime = {};
  /// Of every tensor and buffer. With a guard, what a call may only read is mapped read-only.
  Guard guard = Guard::kNone;
  /// What prepack is given.
  Precision precision = Precision::kFull;
  /// What the config says.
  Precision config_precision = Precision::kFull;

  /// Copies with one thing changed.
  Options with(Pass other) const;
  Options with(const Runtime& other) const;
  Options with(SideRows other) const;
  Options with(Output output, GradReq request) const;
  Options with_gradients(GradReq request) const;
  /// A copy that runs kPrepacked in this precision.
  Options prepacked_in(Precision other) const;
  /// A copy that runs every pass in this precision.
  Options in(Precision other) const;

  /// The request for the parameter tensor at `index`.
  GradReq tensor_request(std::size_t index) const;
  /// Whether the library is given a destination for `output`.
  bool passes(Output output) const;
  /// The input whose memory `output` takes over, if any.
  std::optional<Input> overwrites(Output output) const;
};

/// What the destination of `output` holds before the call; null if that is NaN. A parameter tensor
/// whose request is kWrite holds NaN in any case.
const Values* initial_contents(const Example& example, const Options& options, Output output);

std::ostream& operator<<(std::ostream& out, const Target& target);
std::ostream& operator<<(std::ostream& out, const Options& options);

}  // namespace rnnkit::test
