#include "reference/network.hpp"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "reference/cells.hpp"

namespace rnnkit::test::reference {
namespace {

/// One direction of one layer.
struct Unrolled {
  Index layer = 0;
  Index column = 0;  ///< Where its units start in the layer's output.
  Weights weights;
  Weights weight_grads;
  std::vector<std::pair<Index, Step>> steps;  ///< With their times, in the order taken.
};

Array as_array(const Values& values, Index rows, Index cols) {
  if (values.empty()) return Array::Zero(rows, cols);
  return Eigen::Map<const Array>(values.data(), rows, cols);
}

void append(Values& values, const Array& array) {
  values.insert(values.end(), array.data(), array.data() + array.size());
}

/// Sequences are [T * N, features] and states [L * D * N, H].
class Network {
 public:
  Network(const Case& problem, const Data& data)
      : problem_(problem),
        data_(data),
        sequences_(problem.batch.batch_size),
        rows_(problem.batch.seq_length * sequences_),
        units_(problem.config.hidden_size),
        width_(problem.directions() * units_) {
    for (Index layer = 0; layer < problem.config.num_layers; ++layer) {
      for (Index column = 0; column < width_; column += units_) {
        parts_.push_back({layer, column, zero_weights(layer), zero_weights(layer), {}});
      }
    }
    const double* next = data[kParams].data();
    for (Array* tensor : flat_order(&Unrolled::weights)) {
      std::copy_n(next, tensor->size(), tensor->data());
      next += tensor->size();
    }
  }

  void forward(Results& results) {
    CellState states = read_states(kHx, kCx);
    Array input = as_array(data_[kX], rows_, problem_.config.input_size);
    for (Index layer = 0; layer < problem_.config.num_layers; ++layer) {
      Array output(rows_, width_);
      for (Unrolled& part : parts_) {
        if (part.layer == layer) unroll(part, input, output, states);
      }
      input = output;
    }
    append(results[kY], input);
    write_states(states, results[kHy], results[kCy]);
  }

  void backward(Results& results) {
    CellState state_grads = read_states(kDhy, kDcy);
    Array output_grad = as_array(data_[kDy], rows_, width_);
    for (Index layer = problem_.config.num_layers - 1; layer >= 0; --layer) {
      Array input_grad = Array::Zero(rows_, problem_.input_width(layer));
      for (Unrolled& part : parts_) {
        if (part.layer == layer) roll_back(part, output_grad, input_grad, state_grads);
      }
      output_grad = input_grad;
    }
    append(results[kDx], output_grad);
    write_states(state_grads, results[kDhx], results[kDcx]);
    results[kDparams].reserve(data_[kParams].size());
    for (const Array* grad : flat_order(&Unrolled::weight_grads)) append(results[kDparams], *grad);
  }

  Values least_preactivations() const {
    Array least = Array::Constant(sequences_, 1, std::numeric_limits<double>::infinity());
    for (const Unrolled& part : parts_) {
      for (const auto& [time, step] : part.steps) {
        least = least.min((step.from_input + step.from_hidden).abs().rowwise().minCoeff());
      }
    }
    Values values;
    append(values, least);
    return values;
  }

 private:
  Weights zero_weights(Index layer) const {
    const Index gate_units = problem_.gates() * units_;
    return {Array::Zero(gate_units, problem_.input_width(layer)), Array::Zero(gate_units, units_),
            Array::Zero(1, gate_units), Array::Zero(1, gate_units)};
  }

  /// cuDNN's order: all the matrices, then all the biases.
  std::vector<Array*> flat_order(Weights Unrolled::*which) {
    std::vector<Array*> order;
    for (Unrolled& part : parts_) {
      order.insert(order.end(), {&(part.*which).w_ih, &(part.*which).w_hh});
    }
    for (Unrolled& part : parts_) {
      order.insert(order.end(), {&(part.*which).b_ih, &(part.*which).b_hh});
    }
    return order;
  }

  CellState read_states(Input h, Input c) const {
    const Index rows = static_cast<Index>(parts_.size()) * sequences_;
    return {as_array(data_[h], rows, units_), as_array(data_[c], rows, units_)};
  }

  void write_states(const CellState& states, Values& h, Values& c) const {
    append(h, states.h);
    if (problem_.config.cell == Cell::kLstm) append(c, states.c);
  }

  /// The N rows of one time in a sequence, or of one part in a state.
  template <class Tensor>
  auto slab(Tensor& tensor, Index index) const {
    return tensor.middleRows(index * sequences_, sequences_);
  }

  CellState state_of(const Unrolled& part, const CellState& states) const {
    return {slab(states.h, &part - parts_.data()), slab(states.c, &part - parts_.data())};
  }

  void set_state(const Unrolled& part, const CellState& state, CellState& states) const {
    slab(states.h, &part - parts_.data()) = state.h;
    slab(states.c, &part - parts_.data()) = state.c;
  }

  void unroll(Unrolled& part, const Array& input, Array& output, CellState& states) const {
    const bool reverse = problem_.config.direction == Direction::kReverse || part.column > 0;
    const Index length = problem_.batch.seq_length;
    CellState state = state_of(part, states);
    for (Index taken = 0; taken < length; ++taken) {
      const Index time = reverse ? length - 1 - taken : taken;
      Step step = step_forward(problem_.config.cell, part.weights, slab(input, time), state);
      state = step.after;
      slab(output, time).middleCols(part.column, units_) = state.h;
      part.steps.emplace_back(time, std::move(step));
    }
    set_state(part, state, states);
  }

  void roll_back(Unrolled& part, const Array& output_grad, Array& input_grad,
                 CellState& state_grads) const {
    CellState grads = state_of(part, state_grads);
    for (auto taken = part.steps.rbegin(); taken != part.steps.rend(); ++taken) {
      const auto& [time, step] = *taken;
      grads.h += slab(output_grad, time).middleCols(part.column, units_);
      slab(input_grad, time) +=
          step_backward(problem_.config.cell, part.weights, step, grads, part.weight_grads);
    }
    set_state(part, grads, state_grads);
  }

  const Case& problem_;
  const Data& data_;
  Index sequences_;
  Index rows_;
  Index units_;
  Index width_;
  std::vector<Unrolled> parts_;
};

}  // namespace

Results evaluate(const Case& problem, const Data& data) {
  Network network(problem, data);
  Results results;
  network.forward(results);
  network.backward(results);
  return results;
}

Values least_preactivations(const Case& problem, const Data& data) {
  Network network(problem, data);
  Results unused;
  network.forward(unused);
  return network.least_preactivations();
}

}  // namespace rnnkit::test::reference
