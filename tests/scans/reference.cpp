#include "scans/reference.hpp"

#include <cmath>

namespace rnnkit::test::scans {
namespace {

/// A number that remembers the one or two that it was made from, and its derivatives by them.
template <class T>
struct Number {
  struct Origin {
    std::int32_t first, second;
    T by_first, by_second;
  };
  static inline List<Origin> tape;  // Entry 0 stands for no number.

  Number(T result = 0, Origin origin = {})
      : value(result), id(static_cast<std::int32_t>(tape.size())) {
    tape.push_back(origin);
  }

  Number operator+(Number other) const { return {value + other.value, {id, other.id, 1, 1}}; }
  Number operator-(Number other) const { return {value - other.value, {id, other.id, 1, -1}}; }
  Number operator*(Number other) const {
    return {value * other.value, {id, other.id, other.value, value}};
  }
  Number map(T result, T derivative) const { return {result, {id, 0, derivative, 0}}; }

  Number exp() const { return map(std::exp(value), std::exp(value)); }
  Number inverse_root() const {
    return map(1 / std::sqrt(value), T{-0.5} / std::sqrt(value) / value);
  }
  T sigmoid() const { return 1 / (1 + std::exp(-value)); }
  Number softplus() const {
    return map(value > 40 ? value : std::log1p(std::exp(value)), sigmoid());
  }
  Number silu() const { return map(value * sigmoid(), sigmoid() * (1 + value * (1 - sigmoid()))); }

  T value;
  std::int32_t id;
};

/// One step of one sequence. It reads inputs by name, and updates `state`.
template <class T>
struct Step {
  using N = Number<T>;
  using Numbers = List<N>;

  const N* all(const char* name) const { return inputs.at(name).data(); }
  const N* row(const char* name) const {
    return inputs.count(name) ? all(name) + index * shapes.at(name).row_size() : nullptr;
  }

  Numbers operator()(const SelectiveScan& layer) const {
    const N *x = row("x"), *dt = row("dt"), *b = row("b"), *c = row("c"), *z = row("z");
    const N *a = all("a"), *d = all("d"), *bias = all("dt_bias");
    Numbers y;
    for (Index i = 0; i < layer.channels; ++i) {
      const Index group = i * layer.groups / layer.channels * layer.states;
      const N step = layer.softplus ? (dt[i] + bias[i]).softplus() : dt[i] + bias[i];
      N sum = d[i] * x[i];
      for (Index s = 0, at = i * layer.states; s < layer.states; ++s, ++at) {
        state[at] = (step * a[at]).exp() * state[at] + step * b[group + s] * x[i];
        sum = sum + state[at] * c[group + s];
      }
      y.push_back(z ? sum * z[i].silu() : sum);
    }
    return y;
  }

  Numbers operator()(const CausalConv& layer) const {
    const N *x = row("x"), *weight = all("weight"), *bias = all("bias");
    Numbers y;
    for (Index i = 0, past = layer.width - 1; i < layer.channels; ++i) {
      N sum = bias[i] + weight[i * layer.width + past] * x[i];
      for (Index w = 0; w < past; ++w) {
        sum = sum + weight[i * layer.width + w] * state[i * past + w];
        state[i * past + w] = w + 1 < past ? state[i * past + w + 1] : x[i];
      }
      y.push_back(layer.silu ? sum.silu() : sum);
    }
    return y;
  }

  Numbers key(const MatrixState& layer, const char* name, Index head) const {
    const Index group = layer.key_heads > 0 ? head * layer.key_heads / layer.heads : head;
    Numbers values(row(name) + group * layer.key_size, row(name) + (group + 1) * layer.key_size);
    if (!layer.unit_norm) return values;
    N squares = static_cast<T>(layer.eps);
    for (const N& value : values) squares = squares + value * value;
    for (N& value : values) value = value * squares.inverse_root();
    return values;
  }

  Numbers operator()(const MatrixState& layer) const {
    const N *v = row("v"), *beta = row("beta"), *a = row("a"), *b = row("b"),
            *log_decay = row("log_decay");
    const Index rows = layer.key_size, columns = layer.value_size;
    Numbers y;
    for (Index h = 0; h < layer.heads; ++h) {
      const Numbers q = key(layer, "q", h), k = key(layer, "k", h);
      Numbers decay(rows, T{1});
      for (Index i = 0; i < rows && log_decay; ++i)
        decay[i] = log_decay[layer.decay == Decay::kPerKey ? h * rows + i : h].exp();
      for (Index j = 0; j < columns; ++j) {
        const auto s = [&](Index i) -> N& { return state[(h * rows + i) * columns + j]; };
        N along_b, written = v[h * columns + j], sum;
        for (Index i = 0; i < rows && b; ++i) along_b = along_b + b[h * rows + i] * s(i);
        for (Index i = 0; i < rows; ++i) s(i) = decay[i] * s(i);
        for (Index i = 0; i < rows && layer.correction == Correction::kDelta; ++i)
          written = written - k[i] * s(i);
        written = beta[h] * written;
        for (Index i = 0; i < rows; ++i) {
          s(i) = s(i) + k[i] * written;
          if (a) s(i) = s(i) + a[h * rows + i] * along_b;
          sum = sum + q[i] * s(i);
        }
        y.push_back(sum * static_cast<T>(layer.scale));
      }
    }
    return y;
  }

  const std::map<std::string, Numbers>& inputs;
  const Tensors& shapes;
  Index index;  ///< t N + n
  Numbers& state;
};

}  // namespace

template <class T>
Results reference(const Problem& problem) {
  using N = Number<T>;
  N::tape.assign(1, {});
  const Tensors shapes = zeros_for(problem);
  std::map<std::string, List<N>> inputs;
  for (const auto& [name, zeros] : shapes) {
    const bool is_given = problem.inputs.count(name) > 0;
    if (name == "y" || (name == "z" && !is_given)) continue;
    List<N>& numbers = inputs[name];
    for (const double value : is_given ? problem.inputs.at(name).values : zeros.values)
      numbers.emplace_back(static_cast<T>(!is_given && name == "beta" ? 1 : value));
  }

  Results results = {{"y", shapes.at("y")}, {"final", shapes.at("state")}};
  List<std::pair<std::int32_t, T>> loss;
  const auto output = [&](const char* name, const char* grad, Index row, const List<N>& all) {
    const auto weights = problem.output_grads.find(grad);
    double* const values = results[name].values.data();
    Index at = row * static_cast<Index>(all.size());
    for (const N& number : all) {
      if (weights != problem.output_grads.end())
        loss.emplace_back(number.id, weights->second.values[at]);
      values[at++] = number.value;
    }
  };
  for (Index n = 0; n < problem.sequences; ++n) {
    const Index size = static_cast<Index>(inputs["state"].size()) / problem.sequences;
    List<N> state(inputs["state"].begin() + n * size, inputs["state"].begin() + (n + 1) * size);
    for (Index t = 0; t < problem.steps; ++t) {
      if (!problem.is_real(t, n)) continue;
      if (problem.is_reset(t, n)) state = List<N>(size);
      const Index row = t * problem.sequences + n;
      output("y", "y", row, std::visit(Step<T>{inputs, shapes, row, state}, problem.layer));
    }
    output("final", "state", n, state);
  }

  List<T> grads(N::tape.size());
  for (const auto& [id, weight] : loss) grads[id] += weight;
  for (std::size_t id = grads.size() - 1; id > 0; --id) {
    grads[N::tape[id].first] += grads[id] * N::tape[id].by_first;
    grads[N::tape[id].second] += grads[id] * N::tape[id].by_second;
  }
  for (const auto& [name, numbers] : inputs) {
    Tensor& grad = results["d" + name] = shapes.at(name);
    for (std::size_t at = 0; at < numbers.size(); ++at) grad.values[at] = grads[numbers[at].id];
  }
  return results;
}

template Results reference<float>(const Problem&);
template Results reference<double>(const Problem&);

}  // namespace rnnkit::test::scans
