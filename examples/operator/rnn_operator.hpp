// An RNN operator as MXNet or Caffe2 would have it, with all parameters in one flat tensor.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include <rnnkit/api.hpp>
#include <rnnkit/eigen_pool.hpp>

namespace host {

/// The host's tensor: dense and row-major.
struct Tensor {
  using Shape = std::vector<rnnkit::Index>;

  Tensor() = default;
  explicit Tensor(Shape sizes);

  Shape shape;
  std::vector<float> values;
};

/// The host's gradient requests, with MXNet's numbers.
enum class Request { kNull = 0, kWriteTo = 1, kAddTo = 3 };

/// Names one gate's rows of a matrix or bias.
struct GateId {
  rnnkit::Index layer;
  rnnkit::Index direction;
  rnnkit::Param param;
  rnnkit::Gate gate;
};

/// A call throws std::invalid_argument, and writes nothing, if its arguments are wrong.
class RnnOperator {
 public:
  /// Outputs are the first three, with y for x. An empty state or output gradient counts as zero.
  enum Slot { kData, kState, kCellState, kParameters };
  using Inputs = std::array<Tensor, kParameters + 1>;
  using Outputs = std::array<Tensor, kParameters>;
  using Requests = std::array<Request, kParameters + 1>;

  /// Runs on the host's pool, which must outlive it.
  RnnOperator(const rnnkit::Config& config, Eigen::ThreadPoolInterface& pool);

  std::array<Tensor::Shape, kParameters + 1> input_shapes(const rnnkit::Batch& batch) const;

  /// The data is [T, N, I]. With `is_train`, keeps what backward needs.
  Outputs forward(const Inputs& inputs, bool is_train);

  /// Takes the inputs of the last training forward. A gradient under kNull may be empty.
  void backward(const Inputs& inputs, const Outputs& output_grads, const Requests& requests,
                Inputs& input_grads);

  Tensor get_gate(const Tensor& parameters, const GateId& id) const;
  void set_gate(Tensor& parameters, const GateId& id, const Tensor& values) const;

 private:
  std::array<Tensor::Shape, kParameters> output_shapes(const rnnkit::Batch& batch) const;
  rnnkit::Batch checked_batch(const Inputs& inputs) const;
  rnnkit::Workspace workspace(const rnnkit::Batch& batch, rnnkit::Pass pass);

  rnnkit::Config config_;
  rnnkit::EigenPool executor_;
  std::vector<std::byte> workspace_;
  std::vector<std::byte> reserve_;
};

}  // namespace host
