#include "reference/network.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "reference/cells.hpp"

namespace rnnkit::test::reference {
namespace {

/// A matrix of N rows for each step, or for each layer and direction.
using Slabs = std::vector<Var>;

/// Zeros if there are no values.
Array as_array(const Values& values, Index offset, Index rows, Index cols) {
  if (values.empty()) return Array::Zero(rows, cols);
  return Eigen::Map<const Array>(values.data() + offset, rows, cols);
}

Values joined(const Slabs& slabs, Array Node::*part) {
  Index count = 0;
  for (const Var slab : slabs) count += slab->value.size();
  Values values;
  values.reserve(static_cast<std::size_t>(count));
  for (const Var slab : slabs) {
    const Array& array = slab.operator->()->*part;
    values.insert(values.end(), array.data(), array.data() + array.size());
  }
  return values;
}

class Network {
 public:
  Network(const Case& problem, const Data& data, const Masks& masks)
      : problem_(problem),
        data_(data),
        sequences_(problem.batch.batch_size),
        kink_distances_(static_cast<std::size_t>(sequences_),
                        std::numeric_limits<double>::infinity()) {
    read_inputs();
    Slabs& output = slabs_[kDy] = slabs_[kX];
    for (Index layer = 0; layer < problem.config.num_layers; ++layer) {
      if (layer > 0 && !masks.empty()) drop(masks[static_cast<std::size_t>(layer - 1)], output);
      output = run_layer(layer, output);
    }
  }

  Forward outputs() const {
    Forward forward{{}, kink_distances_};
    for (const Output output : kForwardOutputs) collect(output, &Node::value, forward.results);
    return forward;
  }

  Results outputs_and_gradients() {
    for (const Input grad : {kDy, kDhy, kDcy}) {
      if (grad == kDcy && problem_.config.cell != Cell::kLstm) continue;
      Index index = 0;
      for (const Var output : slabs_[grad]) {
        tape_.add_to_loss(output, slab(data_[grad], index++, output->value.cols()));
      }
    }
    tape_.differentiate();
    Results results = outputs().results;
    for (const Output gradient : kGradients) collect(gradient, &Node::grad, results);
    return results;
  }

 private:
  Array slab(const Values& values, Index index, Index width) const {
    return as_array(values, index * sequences_ * width, sequences_, width);
  }

  void collect(Output output, Array Node::*part, Results& results) const {
    if ((output == kCy || output == kDcx) && problem_.config.cell != Cell::kLstm) return;
    results[output] = joined(slabs_[counterpart(output)], part);
  }

  void read_inputs() {
    for (const Input input : {kX, kHx, kCx}) {
      for (Index index = 0; index < problem_.slabs(input); ++index) {
        slabs_[input].push_back(tape_.record(slab(data_[input], index, problem_.width(input))));
      }
    }
    const Var zeros = tape_.record(slab({}, 0, problem_.gates() * problem_.config.hidden_size));
    weights_.assign(slabs_[kHx].size(), {{}, {}, zeros, zeros, {}, {}});
    for (const Tensor& tensor : problem_.tensors()) {
      const bool is_vector = !tensor.is_matrix();
      const auto [offset, rows, cols] = tensor.block;
      const Var given = tape_.record(is_vector ? as_array(data_[kParams], offset, 1, rows)
                                               : as_array(data_[kParams], offset, rows, cols));
      slabs_[kParams].push_back(given);
      member(weights_[tensor.layer_direction], tensor.param) =
          is_vector ? repeated(given, sequences_) : given;
    }
  }

  void drop(const Values& mask, Slabs& steps) const {
    const double rate = problem_.batch.dropout.rate;
    Index time = 0;
    for (Var& step : steps) {
      step = scaled(step, slab(mask, time++, step->value.cols()) * (rate < 1 ? 1 / (1 - rate) : 0));
    }
  }

  Slabs run_layer(Index layer, const Slabs& input) {
    Slabs output = run_direction(layer, 0, input);
    if (problem_.directions() == 1) return output;
    const Slabs reverse = run_direction(layer, 1, input);
    std::transform(output.begin(), output.end(), reverse.begin(), output.begin(), side_by_side);
    return output;
  }

  /// Every sequence takes every step; one that is in its padding keeps its state and puts out zero.
  Slabs run_direction(Index layer, Index direction, const Slabs& input) {
    const auto layer_direction =
        static_cast<std::size_t>(layer * problem_.directions() + direction);
    const bool reverse = problem_.config.direction == Direction::kReverse || direction == 1;
    const Index steps = problem_.batch.seq_length;
    CellState state{slabs_[kHx][layer_direction], slabs_[kCx][layer_direction]};
    Slabs output(input.size());
    for (Index taken = 0; taken < steps; ++taken) {
      const Index time = reverse ? steps - 1 - taken : taken;
      const auto index = static_cast<std::size_t>(time);
      const auto carries = [&](Index n) { return !problem_.resets_at(time + reverse, n); };
      const auto is_live = [&](Index n) { return problem_.is_live(time, n); };
      const auto is_padding = [&](Index n) { return !is_live(n); };
      if (!problem_.resets.empty()) state = {only(carries, state.h), only(carries, state.c)};
      const Step step =
          take_step(problem_.config, direction, weights_[layer_direction], input[index], state);
      for (std::size_t n = 0; n < kink_distances_.size(); ++n) {
        if (is_padding(static_cast<Index>(n))) continue;
        kink_distances_[n] = std::min(kink_distances_[n], step.kink_distances[n]);
      }
      if (problem_.lengths.empty()) {
        output[index] = step.after.h;
        state = step.after;
      } else {
        output[index] = only(is_live, step.after.h);
        state = {output[index] + only(is_padding, state.h),
                 only(is_live, step.after.c) + only(is_padding, state.c)};
      }
    }
    slabs_[kDhy].push_back(state.h);
    slabs_[kDcy].push_back(state.c);
    return output;
  }

  /// Zeroes the rows of the sequences that are not `chosen`.
  Var only(const std::function<bool(Index)>& chosen, Var x) const {
    Array factors(sequences_, x->value.cols());
    for (Index n = 0; n < sequences_; ++n) factors.row(n).setConstant(chosen(n) ? 1 : 0);
    return scaled(x, factors);
  }

  const Case& problem_;
  const Data& data_;
  Index sequences_;
  Values kink_distances_;
  Tape tape_;
  std::vector<Weights> weights_;
  /// Indexed by Input; y, hy and cy are in the places of their gradients.
  std::array<Slabs, kInputCount> slabs_;
};

}  // namespace

Results evaluate(const Case& problem, const Data& data, const Masks& masks) {
  return Network(problem, data, masks).outputs_and_gradients();
}

Forward forward(const Case& problem, const Data& data, const Masks& masks) {
  return Network(problem, data, masks).outputs();
}

}  // namespace rnnkit::test::reference
