#include "custom/harness.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/executors.hpp"

namespace rnnkit::test::dual {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Values in a Memory, whose margins it checks at the end.
template <class T>
class Guarded {
 public:
  Guarded() = default;
  Guarded(std::size_t count, Guard guard) : memory_(count * sizeof(T), guard) {}
  Guarded(const std::vector<T>& values, Guard guard) : Guarded(values.size(), guard) {
    std::copy(values.begin(), values.end(), data());
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(Guarded&& other) noexcept {
    std::swap(memory_, other.memory_);
    return *this;
  }
  ~Guarded() { EXPECT_TRUE(memory_.margins_intact()); }

  T* data() { return static_cast<T*>(memory_.data()); }
  const T* data() const { return static_cast<const T*>(memory_.data()); }
  std::size_t size() const { return memory_.size() / sizeof(T); }

 private:
  Memory memory_;
};

/// Owns the arguments of the calls in one scalar.
template <class T>
class Run {
 public:
  Run(const Problem& problem, const Data& data, const How& how)
      : problem_(problem), how_(how), config_(problem.config), threads_(how.threads) {
    config_.precision = how.precision;
    for (Index outer = 0; outer < std::max(problem.steps, problem.sequences); ++outer)
      add_rows(outer);
    for (const auto& [name, values] : data.inputs) {
      inputs_[name] = stored(name, values);
      grads_[name] = {inputs_[name].size(), how.guard};
    }
    for (const auto& [name, values] : data.output_grads) {
      output_grads_[name] = stored(name, values);
      outputs_[name] = {output_grads_[name].size(), how.guard};
    }
    for (const Declared& side : problem.side_inputs) {
      SideInput input = inputs_[side.name];
      if (how.side_rows == SideRows::kShared)
        input.count /= size(config_.num_layers * problem.directions());
      sides_.push_back(how.side_rows == SideRows::kEmpty ? SideInput{} : input);
    }
    resets_ = flags(problem.resets);
    mask_ = flags(problem.mask);
    batch_ = {problem.steps,
              problem.sequences,
              how.layout,
              problem.lengths.empty() ? nullptr : problem.lengths.data(),
              resets_.data(),
              problem.dropout,
              how.checkpoint_interval,
              0,
              mask_.data(),
              sides_};
    for (Index n = 0; n < problem.sequences && how.has_max_rows; ++n)
      batch_.max_rows += problem.length(n);
    runtime_ = {how.threads > 1 ? &threads_ : nullptr, 0, how.isa, 1};
    if (how.observe && how.threads > 1) runtime_.executor = &serial_;
  }

  Tensors operator()(const std::string& wanted, GradReq request) {
    forward();
    Tensors results;
    for (const auto& [name, values] : outputs_) results[name] = canonical(name, values);
    if (how_.pass != Pass::kBackward && how_.pass != Pass::kBackwardData) return results;
    for (auto& [name, values] : grads_) {
      requests_[name] = wanted.empty() || name == wanted ? request : GradReq::kNull;
      if (!wanted.empty()) std::fill_n(values.data(), values.size(), T{1});
    }
    backward();
    for (const auto& [name, values] : grads_) results["d" + name] = canonical(name, values);
    return results;
  }

 private:
  using Vector = Guarded<T>;
  using Bytes = Guarded<std::uint8_t>;

  Bytes buffer(std::size_t bytes) const { return {bytes, how_.guard}; }
  Bytes workspace(Pass pass) const { return buffer(workspace_bytes<T>(config_, batch_, pass)); }

  /// In the order of the layout.
  Bytes flags(const std::vector<std::uint8_t>& given) const {
    std::vector<std::uint8_t> result;
    for (const Index row : rows_) {
      if (!given.empty()) result.push_back(given[size(row)]);
    }
    return {result, how_.guard};
  }

  /// Those of one step, or of one sequence.
  void add_rows(Index outer) {
    const bool by_sequence = how_.layout == Layout::kBatchMajor;
    for (Index inner = 0; inner < (by_sequence ? problem_.steps : problem_.sequences); ++inner) {
      const Index time = by_sequence ? inner : outer, sequence = by_sequence ? outer : inner;
      if (time >= problem_.steps || sequence >= problem_.sequences) return;
      if (how_.layout != Layout::kPacked || time < problem_.length(sequence))
        rows_.push_back(time * problem_.sequences + sequence);
    }
  }

  /// Of a tensor that has a row for each step; or else 0.
  Index width_of(const std::string& name) const {
    for (const Declared& side : problem_.side_inputs) {
      if (side.name == name && !side.is_per_sequence) return side.width;
    }
    return name == "x" ? config_.input_size : name == "y" ? problem_.y_width() : 0;
  }

  /// Calls visit(index, is_live) for each value of such a tensor, in the order of the layout.
  template <class Visit>
  void walk(const std::string& name, const Visit& visit) const {
    const Index width = width_of(name);
    const Index slabs = name == "x" || name == "y" ? 1 : config_.num_layers * problem_.directions();
    for (Index slab = 0; slab < slabs; ++slab) {
      for (const Index row : rows_) {
        for (Index column = 0; column < width; ++column) {
          visit(size((slab * problem_.steps * problem_.sequences + row) * width + column),
                problem_.is_live(row / problem_.sequences, row % problem_.sequences));
        }
      }
    }
  }

  Vector stored(const std::string& name, const Values& values) {
    sizes_[name] = values.size();
    std::vector<T> result;
    const auto add = [&](std::size_t index, bool is_live) {
      result.push_back(static_cast<T>(is_live ? values[index] : kNan));
    };
    for (std::size_t index = 0; index < values.size() && width_of(name) == 0; ++index)
      add(index, true);
    walk(name, add);
    return {result, how_.guard};
  }

  Values canonical(const std::string& name, const Vector& values) const {
    if (width_of(name) == 0) return {values.data(), values.data() + values.size()};
    Values result(sizes_.at(name));
    const T* next = values.data();
    walk(name, [&](std::size_t index, bool /*is_live*/) { result[index] = *next++; });
    return result;
  }

  /// Into one flat array, in the order of a list of separate tensors.
  std::vector<T*> separate(Vector& flat) const {
    std::vector<T*> tensors;
    for (Index layer = 0; layer < config_.num_layers; ++layer) {
      for (Index direction = 0; direction < problem_.directions(); ++direction) {
        for (const std::string& name : param_names(config_, layer))
          tensors.push_back(flat.data() +
                            named_block(config_, layer, direction, name.c_str()).offset);
      }
    }
    return tensors;
  }

  Params<T> params() {
    if (!how_.has_separate_params) return inputs_["params"];
    return tensors_ = separate(inputs_["params"]);
  }

  /// At least two.
  template <class View>
  std::vector<View> states(std::map<std::string, Vector>& tensors) const {
    std::vector<View> views(std::max<std::size_t>(problem_.states.size(), 2));
    for (std::size_t state = 0; state < problem_.states.size(); ++state)
      views[state] = tensors[state_name(state)];
    return views;
  }
  template <class View>
  static Span<const View> more(const std::vector<View>& views) {
    return {views.data() + 2, views.size() - 2};
  }

  template <class Call>
  void expect_ok(const Call& call) const {
    Status status;
    const auto make = [&] { status = call(); };
    how_.observe ? how_.observe(make) : make();
    EXPECT_STREQ(status.message(), "");
  }

  void forward() {
    const auto first = states<State<const T>>(inputs_);
    const auto last = states<State<T>>(outputs_);
    const Inputs<T> inputs = {inputs_["x"], first[0], first[1], more(first)};
    const Outputs<T> outputs = {outputs_["y"], last[0], last[1], more(last)};
    const bool trains = how_.pass != Pass::kInference && how_.pass != Pass::kPrepacked;
    Bytes room = workspace(trains ? Pass::kForwardTraining : how_.pass);
    const Params<T> weights = params();
    if (trains) {
      reserve_ = buffer(reserve_bytes<T>(config_, batch_));
      expect_ok([&] {
        return forward_training<T>(config_, batch_, weights, inputs, outputs, reserve_, room,
                                   runtime_);
      });
    } else if (how_.pass == Pass::kInference) {
      expect_ok([&] {
        return forward_inference<T>(config_, batch_, weights, inputs, outputs, room, runtime_);
      });
    } else {
      Bytes packed = buffer(prepacked_bytes<T>(config_));
      expect_ok([&] { return prepack<T>(config_, weights, packed); });
      expect_ok([&] {
        return forward_prepacked<T>(config_, batch_, packed, inputs, outputs, room, runtime_);
      });
    }
  }

  void backward() {
    const auto given = states<State<const T>>(output_grads_);
    std::vector<Grad<State<T>>> asked;
    for (const State<T>& view : states<State<T>>(grads_))
      asked.emplace_back(view, requests_[state_name(asked.size())]);
    std::vector<Grad<Span<T>>> sides;
    sides.reserve(problem_.side_inputs.size());
    for (const Declared& side : problem_.side_inputs)
      sides.emplace_back(grads_[side.name], requests_[side.name]);
    const OutputGrads<T> from = {output_grads_["y"], given[0], given[1], more(given)};
    const InputGrads<T> to = {
        {grads_["x"], requests_["x"]}, asked[0], asked[1], more(asked), sides};

    Vector& flat = grads_["params"];
    std::vector<Grad<T*>> list;
    ParamGrads<T> param_grads(flat.data(), flat.size(), requests_["params"]);
    if (how_.has_separate_params) {
      for (T* const tensor : separate(flat)) list.emplace_back(tensor, requests_["params"]);
      param_grads = {list.data(), list.size()};
    }
    Bytes room = workspace(how_.pass);
    const Vector& x = inputs_["x"];
    const Params<T> weights = params();
    if (how_.pass == Pass::kBackward) {
      return expect_ok([&] {
        return rnnkit::backward<T>(config_, batch_, weights, x, from, to, param_grads, reserve_,
                                   room, runtime_);
      });
    }
    Bytes deltas = buffer(deltas_bytes<T>(config_, batch_));
    const Vector unread(x.size(), how_.guard);
    expect_ok([&] {
      return backward_data<T>(config_, batch_, weights, unread, from, to, reserve_, deltas, room,
                              runtime_);
    });
    room = workspace(Pass::kBackwardWeights);
    expect_ok([&] {
      return backward_weights<T>(config_, batch_, x, param_grads, reserve_, deltas, room, runtime_);
    });
  }

  const Problem& problem_;
  const How& how_;
  Config config_;
  Batch batch_;
  ThreadExecutor threads_;
  SerialExecutor serial_;
  Runtime runtime_;
  std::vector<Index> rows_;  ///< The canonical number of each row of the layout.
  Bytes resets_, mask_;
  std::map<std::string, Vector> inputs_, outputs_, output_grads_, grads_;
  std::map<std::string, std::size_t> sizes_;
  std::map<std::string, GradReq> requests_;
  std::vector<SideInput> sides_;
  std::vector<T*> tensors_;
  Bytes reserve_;
};

}  // namespace

Values random_values(std::size_t count, double bound, Dice& dice) {
  Values values(count);
  for (double& value : values) value = static_cast<float>(dice.within(bound));
  return values;
}

Data random_data(const Problem& problem, Dice& dice) {
  const Index rows = problem.steps * problem.sequences;
  const Index slabs = problem.config.num_layers * problem.directions();
  Data data;
  data.inputs["params"] =
      random_values(param_count(problem.config),
                    1 / std::sqrt(static_cast<double>(problem.config.hidden_size)), dice);
  data.inputs["x"] = random_values(size(rows * problem.config.input_size), 1, dice);
  data.output_grads["y"] = random_values(size(rows * problem.y_width()), 1, dice);
  for (std::size_t state = 0; state < problem.states.size(); ++state) {
    const std::size_t count = size(slabs * problem.sequences * problem.states[state].width);
    data.inputs[state_name(state)] = random_values(count, 1, dice);
    data.output_grads[state_name(state)] = random_values(count, 1, dice);
  }
  for (const auto& [name, width, is_per_sequence] : problem.side_inputs)
    data.inputs[name] =
        random_values(size(slabs * (is_per_sequence ? problem.sequences : rows) * width), 1, dice);
  return data;
}

Data with_shared_side_inputs(const Problem& problem, Data data) {
  for (const Declared& side : problem.side_inputs) {
    Values& values = data.inputs[side.name];
    const Values given = values;
    const std::size_t once = given.size() / size(problem.config.num_layers * problem.directions());
    for (std::size_t index = 0; index < values.size(); ++index) values[index] = given[index % once];
  }
  return data;
}

void draw_batch(Problem& problem, Dice& dice) {
  for (Index n = dice.one_in(2) ? problem.sequences : 0; n > 0; --n)
    problem.lengths.push_back(static_cast<std::int32_t>(dice.between(0, problem.steps)));
  if (dice.one_in(2)) std::sort(problem.lengths.rbegin(), problem.lengths.rend());
  const Index rows = problem.steps * problem.sequences;
  for (Index row = dice.one_in(3) ? rows : 0; row > 0; --row)
    problem.resets.push_back(dice.one_in(6));
  for (Index row = dice.one_in(3) ? rows : 0; row > 0; --row)
    problem.mask.push_back(!dice.one_in(3));
  if (dice.one_in(3)) problem.dropout = {0.25, dice.bits()};
}

std::ostream& operator<<(std::ostream& out, const How& how) {
  return out << (how.is_float ? "float " : "double ") << name(how.precision) << ' ' << name(how.isa)
             << ", pass " << static_cast<int>(how.pass) << ", " << how.threads
             << " threads, layout " << static_cast<int>(how.layout) << ", checkpoints "
             << how.checkpoint_interval << (how.has_separate_params ? ", separate" : "")
             << (how.has_max_rows ? ", max_rows" : "");
}

How any_other_way(const Problem& problem, How how, Dice& dice) {
  const bool can_train = how.precision == Precision::kFull || how.precision == Precision::kInt16;
  how.pass = !can_train || (problem.dropout.rate == 0 && dice.one_in(3))
                 ? dice.pick(std::array{Pass::kInference, Pass::kPrepacked})
                 : dice.pick(std::array{Pass::kBackward, Pass::kBackward, Pass::kBackwardData});
  how.threads = static_cast<int>(dice.between(1, 5));
  const bool can_pack =
      problem.mask.empty() && std::is_sorted(problem.lengths.rbegin(), problem.lengths.rend());
  how.layout = static_cast<Layout>(dice.between(0, can_pack ? 2 : 1));
  how.checkpoint_interval = how.pass == Pass::kBackward ? dice.between(0, 2) : 0;
  how.has_separate_params = problem.config.cell == Cell::kCustom && dice.one_in(2);
  return how;
}

Tensors run(const Problem& problem, const Data& data, const How& how, const std::string& wanted,
            GradReq request) {
  return how.is_float ? Run<float>(problem, data, how)(wanted, request)
                      : Run<double>(problem, data, how)(wanted, request);
}

}  // namespace rnnkit::test::dual
