#include "custom/unrolled.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

namespace rnnkit::test::dual {
namespace {

Row zeros(Index width) {
  Row row;
  row.numbers.resize(size(width));
  return row;
}

/// Takes a step on zeros, and notes what it declares.
class Survey final : public Step {
 public:
  explicit Survey(Case& problem) : problem_(problem) {}

  Index hidden_size() const override { return problem_.config.hidden_size; }
  Index layer() const override { return 0; }
  Row x() const override { return zeros(problem_.config.input_size); }
  Row state(const std::string& name, Index width) override {
    return note(problem_.states, {name, width});
  }
  void update(const std::string& /*name*/, const Row& /*next*/) override {}
  Row step_input(const std::string& name, Index width) override {
    return note(problem_.side_inputs, {name, width});
  }
  Row sequence_input(const std::string& name, Index width) override {
    return note(problem_.side_inputs, {name, width, true});
  }
  Row vector(const std::string& /*name*/, Index width) override { return zeros(width); }
  Row product(const std::string& /*name*/, const Row& /*operand*/, Index rows,
              Index /*blocks*/) override {
    return zeros(rows);
  }

 private:
  static Row note(std::vector<Declared>& list, const Declared& declared) {
    list.push_back(declared);
    return zeros(declared.width);
  }

  Case& problem_;
};

class Unrolling final : public Step {
 public:
  Unrolling(const Case& problem, const Data& inputs, const Data& direction)
      : problem_(problem), config_(problem.config), inputs_(inputs), direction_(direction) {
    for (const Output output : problem.outputs()) {
      if (!is_gradient(output) && problem.computes(output))
        result_.values[output].resize(problem.size(output));
    }
    result_.slopes = result_.values;
  }

  Unrolled run() {
    std::vector<Values> factors(size(config_.num_layers - 1));
    for (layer_ = 0; layer_ + 1 < config_.num_layers; ++layer_)
      factors[size(layer_)] = dropout_factors(problem_, layer_);
    for (sequence_ = 0; sequence_ < problem_.batch.batch_size; ++sequence_) run_sequence(factors);
    return result_;
  }

  Index hidden_size() const override { return config_.hidden_size; }
  Index layer() const override { return layer_; }
  Row x() const override { return x_; }
  Row state(const std::string& name, Index /*width*/) override { return old_.at(name); }
  void update(const std::string& name, const Row& next) override {
    new_[name] = next + zeros(old_.at(name).width());
  }
  Row step_input(const std::string& name, Index width) override {
    return read(
        side(name),
        ((index() * problem_.batch.seq_length + time_) * problem_.batch.batch_size + sequence_) *
            width,
        width);
  }
  Row sequence_input(const std::string& name, Index width) override {
    return read(side(name), state_row() * width, width);
  }
  Row vector(const std::string& name, Index width) override {
    return read(kParams, find(name, width, 1), width);
  }
  Row product(const std::string& name, const Row& operand, Index rows, Index blocks) override {
    const Index k = operand.width() / blocks;
    const Index first = find(name, rows, k), block_rows = rows / blocks;
    Row result = zeros(rows), part;
    for (Index row = 0; row < rows; ++row) {
      if (row % block_rows == 0)
        part = rounded_for_product(operand.slice(row / block_rows * k, k), block_rows);
      const Row weights = rounded_for_product(read(kParams, first + row * k, k), block_rows);
      Number& total = result.numbers[size(row)];
      for (Index column = 0; column < k; ++column) {
        const Number w = weights.numbers[size(column)], v = part.numbers[size(column)];
        total = rounded(
            {total.value + w.value * v.value, total.slope + w.slope * v.value + w.value * v.slope});
      }
    }
    return result;
  }

 private:
  Index index() const { return layer_ * problem_.directions() + way_; }
  Index state_row() const { return index() * problem_.batch.batch_size + sequence_; }
  Index row_at(Index time) const { return time * problem_.batch.batch_size + sequence_; }

  Index find(const std::string& name, Index rows, Index columns) const {
    const Block block = named_block(config_, layer_, way_, name.c_str());
    if (block.rows != rows || block.cols != columns) throw std::logic_error("no such " + name);
    return block.offset;
  }

  Input side(const std::string& name) const {
    std::size_t number = 0;
    while (problem_.side_inputs.at(number).name != name) ++number;
    return nth(kSide, number);
  }

  Row read(Input input, Index first, Index count) const {
    const Values& values = inputs_[input];
    const Values& moving = direction_[input];
    Row row = zeros(count);
    for (std::size_t at = size(first); at < size(first + count) && !values.empty(); ++at)
      row.numbers[at - size(first)] = {values[at], moving.empty() ? 0 : moving[at]};
    return row;
  }

  void write(Output output, Index row, const Row& values) {
    for (Index column = 0; column < values.width(); ++column) {
      result_.values[output][size(row * values.width() + column)] = values.at(column).value;
      result_.slopes[output][size(row * values.width() + column)] = values.at(column).slope;
    }
  }

  void run_sequence(const std::vector<Values>& factors) {
    std::map<Index, Row> rows;  // By time.
    for (Index time = 0; time < problem_.batch.seq_length; ++time) {
      if (problem_.is_live(time, sequence_))
        rows[time] = read(kX, row_at(time) * config_.input_size, config_.input_size);
    }
    for (layer_ = 0; layer_ < config_.num_layers; ++layer_) {
      std::map<Index, Row> outputs;
      for (way_ = 0; way_ < problem_.directions(); ++way_) {
        for (const auto& [time, h] : run_direction(rows))
          outputs[time] =
              way_ == 1 && config_.sum_directions ? outputs[time] + h : concat({outputs[time], h});
      }
      rows = outputs;
      for (auto& [time, row] : rows) {
        if (layer_ + 1 == config_.num_layers) write(kY, row_at(time), row);
        for (Index unit = 0; unit < row.width() && layer_ + 1 < config_.num_layers; ++unit) {
          const double factor = factors[size(layer_)][size(row_at(time) * row.width() + unit)];
          row.numbers[size(unit)] = {row.at(unit).value * factor, row.at(unit).slope * factor};
        }
      }
    }
  }

  std::map<Index, Row> run_direction(const std::map<Index, Row>& inputs) {
    const std::vector<Declared>& states = problem_.states;
    for (std::size_t state = 0; state < states.size(); ++state)
      old_[states[state].name] =
          read(nth(kHx, state), state_row() * states[state].width, states[state].width);
    std::vector<std::pair<Index, Row>> order(inputs.begin(), inputs.end());
    const bool is_reversed = way_ == 1 || config_.direction == Direction::kReverse;
    if (is_reversed) std::reverse(order.begin(), order.end());

    std::map<Index, Row> outputs;
    for (const auto& [time, row] : order) {
      const Index later = is_reversed ? time_ : time;
      if (!problem_.resets.empty() && !(is_reversed && outputs.empty()) &&
          problem_.resets[size(row_at(later))] != 0) {
        for (const Declared& state : states) old_[state.name] = zeros(state.width);
      }
      time_ = time;
      x_ = row;
      problem_.equations(*this);
      old_ = new_;
      outputs[time] = old_[states[0].name];
    }
    for (std::size_t state = 0; state < states.size(); ++state)
      write(nth(kHy, state), state_row(), old_[states[state].name]);
    return outputs;
  }

  const Case& problem_;
  const Config& config_;
  const Data& inputs_;
  const Data& direction_;
  Unrolled result_;
  Index sequence_ = 0, layer_ = 0, way_ = 0, time_ = 0;
  Row x_;
  std::map<std::string, Row> old_, new_;
};

}  // namespace

Case case_of(const Config& config, const Equations& equations, const Batch& batch) {
  Case problem{config, batch};
  problem.equations = equations;
  Survey survey(problem);
  equations(survey);
  return problem;
}

Unrolled unroll(const Case& problem, const Data& data, const Data& direction, const Rounding& how) {
  rounding() = how;
  return Unrolling(problem, data, direction).run();
}

}  // namespace rnnkit::test::dual
