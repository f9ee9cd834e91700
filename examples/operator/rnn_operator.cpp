#include "rnn_operator.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

namespace host {
namespace {

using rnnkit::Index;
using rnnkit::Pass;

void require(const rnnkit::Status& status) {
  if (!status.ok()) throw std::invalid_argument(status.message());
}

/// rnnkit sees only pointers to sequences and states, so their shapes are the host's to check.
template <class Tensors, class Shapes>
void require_shapes(const char* role, const Tensors& tensors, const Shapes& shapes) {
  for (std::size_t slot = 0; slot < shapes.size(); ++slot) {
    if (tensors[slot].values.empty() || tensors[slot].shape == shapes[slot]) continue;
    std::string message = role + std::to_string(slot) + " must have the shape";
    for (const Index size : shapes[slot]) message += ' ' + std::to_string(size);
    throw std::invalid_argument(message);
  }
}

template <class AnyTensor>
auto* data(AnyTensor& tensor) {
  return tensor.values.empty() ? nullptr : tensor.values.data();
}

Index directions(const rnnkit::Config& config) {
  return config.direction == rnnkit::Direction::kBidirectional ? 2 : 1;
}

}  // namespace

Tensor::Tensor(Shape sizes)
    : shape(std::move(sizes)),
      values(static_cast<std::size_t>(
          std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies<>()))) {}

RnnOperator::RnnOperator(const rnnkit::Config& config, Eigen::ThreadPoolInterface& pool)
    : config_(config), executor_(pool) {
  require(rnnkit::check<float>(config, {1, 1}, Pass::kInference));
}

std::array<Tensor::Shape, RnnOperator::kParameters + 1> RnnOperator::input_shapes(
    const rnnkit::Batch& batch) const {
  const auto outputs = output_shapes(batch);
  return {{{batch.seq_length, batch.batch_size, config_.input_size},
           outputs[kState],
           outputs[kCellState],
           {static_cast<Index>(rnnkit::param_count(config_))}}};
}

RnnOperator::Outputs RnnOperator::forward(const Inputs& inputs, bool is_train) {
  const rnnkit::Batch batch = checked_batch(inputs);
  const auto shapes = output_shapes(batch);
  Outputs outputs{Tensor(shapes[kData]), Tensor(shapes[kState]), Tensor(shapes[kCellState])};
  const rnnkit::Inputs<float> in{data(inputs[kData]), data(inputs[kState]),
                                 data(inputs[kCellState])};
  const rnnkit::Outputs<float> out{data(outputs[kData]), data(outputs[kState]),
                                   data(outputs[kCellState])};
  if (is_train) {
    reserve_.resize(std::max(reserve_.size(), rnnkit::reserve_bytes<float>(config_, batch)));
    require(rnnkit::forward_training<float>(config_, batch, inputs[kParameters].values, in, out,
                                            reserve_, workspace(batch, Pass::kForwardTraining),
                                            {&executor_}));
  } else {
    require(rnnkit::forward_inference<float>(config_, batch, inputs[kParameters].values, in, out,
                                             workspace(batch, Pass::kInference), {&executor_}));
  }
  return outputs;
}

void RnnOperator::backward(const Inputs& inputs, const Outputs& output_grads,
                           const Requests& requests, Inputs& input_grads) {
  const rnnkit::Batch batch = checked_batch(inputs);
  require_shapes("output gradient ", output_grads, output_shapes(batch));
  require_shapes("input gradient ", input_grads, input_shapes(batch));
  const auto request = [&](Slot slot) { return static_cast<rnnkit::GradReq>(requests[slot]); };
  Tensor& parameter_grads = input_grads[kParameters];
  require(rnnkit::backward<float>(
      config_, batch, inputs[kParameters].values, data(inputs[kData]),
      {data(output_grads[kData]), data(output_grads[kState]), data(output_grads[kCellState])},
      {{data(input_grads[kData]), request(kData)},
       {data(input_grads[kState]), request(kState)},
       {data(input_grads[kCellState]), request(kCellState)}},
      {data(parameter_grads), parameter_grads.values.size(), request(kParameters)}, reserve_,
      workspace(batch, Pass::kBackward), {&executor_}));
}

Tensor RnnOperator::get_gate(const Tensor& parameters, const GateId& id) const {
  const auto block = rnnkit::param_block(config_, id.layer, id.direction, id.param, id.gate);
  Tensor gate({block.rows, block.cols});
  require(rnnkit::read_gate<float>(config_, parameters.values, id.layer, id.direction, id.param,
                                   id.gate, gate.values));
  return gate;
}

void RnnOperator::set_gate(Tensor& parameters, const GateId& id, const Tensor& values) const {
  require(rnnkit::write_gate<float>(config_, parameters.values, id.layer, id.direction, id.param,
                                    id.gate, values.values));
}

std::array<Tensor::Shape, RnnOperator::kParameters> RnnOperator::output_shapes(
    const rnnkit::Batch& batch) const {
  const Index width = config_.projection_size > 0 ? config_.projection_size : config_.hidden_size;
  const Index cell_width = config_.cell == rnnkit::Cell::kLstm ? config_.hidden_size : 0;
  const Index states = config_.num_layers * directions(config_);
  return {{{batch.seq_length, batch.batch_size, directions(config_) * width},
           {states, batch.batch_size, width},
           {states, batch.batch_size, cell_width}}};
}

rnnkit::Batch RnnOperator::checked_batch(const Inputs& inputs) const {
  const Tensor::Shape& shape = inputs[kData].shape;
  if (shape.size() != 3) throw std::invalid_argument("the data must be [steps, batch, features]");
  const rnnkit::Batch batch{shape[0], shape[1]};
  require_shapes("input ", inputs, input_shapes(batch));
  return batch;
}

rnnkit::Workspace RnnOperator::workspace(const rnnkit::Batch& batch, Pass pass) {
  const std::size_t bytes = rnnkit::workspace_bytes<float>(config_, batch, pass);
  if (bytes > workspace_.size()) workspace_.resize(bytes);
  return workspace_;
}

}  // namespace host
