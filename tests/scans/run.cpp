#include "scans/run.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "support/memory.hpp"

namespace rnnkit::test::scans {
namespace {

constexpr Index kNotStored = -1;

/// A tensor in memory.
template <class T>
class Placed {
 public:
  /// With no dice it is dense.
  Placed(const Problem& problem, const Tensor& tensor, Dice* dice)
      : problem_(problem), tensor_(tensor) {
    List<Index> shape = tensor.shape;
    const List<Index> rows = packed_rows();
    const bool is_packed = tensor.has_steps && problem.layout == Layout::kPacked;
    if (is_packed) {
      shape[0] = 1;
      shape[1] = static_cast<Index>(rows.size()) - std::count(rows.begin(), rows.end(), kNotStored);
    }
    List<std::size_t> order(shape.size());  // Outermost first.
    std::iota(order.begin(), order.end(), 0);
    if (tensor.has_steps && problem.layout == Layout::kBatchMajor) std::swap(order[0], order[1]);
    for (Index i = dice && dice->one_in(2) ? static_cast<Index>(order.size()) - 1 : 0; i > 0; --i)
      std::swap(order[i], order[dice->between(0, i)]);

    Index size = 1, first = 0, stride = dice && shape.size() < 4 && dice->one_in(8) ? 2 : 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      const bool is_reversed = dice && stride > 1 && dice->one_in(6);
      view_.strides[*axis] = is_reversed ? -stride : stride;
      size += stride * (shape[*axis] - 1);
      first += is_reversed ? stride * (shape[*axis] - 1) : 0;
      stride = stride * shape[*axis] + (dice && dice->one_in(3) ? dice->between(1, 5) : 0);
    }
    if (std::count(shape.begin(), shape.end(), 0) > 0) size = first = 0;
    memory_ = Memory(static_cast<std::size_t>(size) * sizeof(T),
                     dice && dice->one_in(2) ? Guard::kFront : Guard::kBack);
    view_.data = values() + first;
    view_.rank = dice ? static_cast<int>(shape.size()) : 0;

    for (Index element = 0; element < static_cast<Index>(tensor.values.size()); ++element) {
      Index offset = first, rest = element;
      for (int axis = static_cast<int>(shape.size()) - 1; axis >= (is_packed ? 2 : 0); --axis) {
        offset += rest % shape[axis] * view_.strides[axis];
        rest /= shape[axis];
      }
      if (is_packed)
        offset = rows[rest] == kNotStored ? kNotStored : offset + rows[rest] * view_.strides[1];
      offsets_.push_back(offset);
    }
  }

  Strided<T> view() const { return view_; }

  /// Leaves the padding NaN.
  void write(const Tensor& from) {
    for (std::size_t at = 0; at < offsets_.size(); ++at) {
      if (is_real(at)) values()[offsets_[at]] = static_cast<T>(from.values[at]);
    }
  }
  void protect() { memory_.set_read_only(true); }

  /// Reads the values and gives up the memory, in which nothing else may have changed.
  Tensor take(bool zeroes_padding) {
    Tensor result = tensor_;
    bool is_padding_right = true;
    for (std::size_t at = 0; at < offsets_.size(); ++at) {
      result.values[at] = is_real(at) ? values()[offsets_[at]] : 0;
      if (offsets_[at] == kNotStored || (!is_real(at) && !zeroes_padding)) continue;
      is_padding_right &= is_real(at) || values()[offsets_[at]] == 0;
      std::memcpy(values() + offsets_[at], Placed::poison(), sizeof(T));
    }
    EXPECT_TRUE(is_padding_right);
    EXPECT_TRUE(is_untouched());
    return result;
  }
  bool is_untouched() const {
    return memory_.poisoned(0, memory_.size()) && memory_.margins_intact();
  }

 private:
  static const void* poison() {
    static const Memory fresh(sizeof(T));
    return fresh.data();
  }

  T* values() { return static_cast<T*>(memory_.data()); }

  bool is_real(std::size_t element) const {
    if (!tensor_.has_steps) return true;
    const Index row = static_cast<Index>(element) / row_size_;
    return problem_.is_real(row / problem_.sequences, row % problem_.sequences);
  }

  /// The packed row of each t N + n.
  List<Index> packed_rows() const {
    List<Index> rows;
    for (Index row = 0, next = 0; row < problem_.steps * problem_.sequences; ++row)
      rows.push_back(row / problem_.sequences < problem_.length(row % problem_.sequences)
                         ? next++
                         : kNotStored);
    return rows;
  }

  const Problem& problem_;
  const Tensor& tensor_;
  Index row_size_ = tensor_.has_steps ? tensor_.row_size() : 1;
  Memory memory_;
  Strided<T> view_;
  List<Index> offsets_;
};

/// From [T, N] to the layout's order.
List<std::uint8_t> in_layout(const Problem& problem, const List<std::uint8_t>& flags) {
  List<std::uint8_t> ordered;
  const bool by_sequence = problem.layout == Layout::kBatchMajor;
  for (Index row = 0; row < static_cast<Index>(flags.size()); ++row) {
    const Index t = by_sequence ? row % problem.steps : row / problem.sequences;
    const Index n = by_sequence ? row / problem.steps : row % problem.sequences;
    if (problem.layout != Layout::kPacked || t < problem.length(n))
      ordered.push_back(flags[t * problem.sequences + n]);
  }
  return ordered;
}

/// The library's struct of tensors, from a function of their names.
template <class L, class Get>
auto by_name(const Get& get) -> typename L::template Tensors<decltype(get(""))> {
  if constexpr (std::is_same_v<L, SelectiveScan>) {
    return {get("x"), get("dt"), get("a"),       get("b"),    get("c"),
            get("d"), get("z"),  get("dt_bias"), get("state")};
  } else if constexpr (std::is_same_v<L, MatrixState>) {
    return {get("q"),    get("k"), get("v"), get("log_decay"),
            get("beta"), get("a"), get("b"), get("state")};
  } else {
    return {get("x"), get("weight"), get("bias"), get("state")};
  }
}

template <class T>
class Runner {
 public:
  Runner(const Problem& problem, const Options& options)
      : problem_(problem), options_(options), dice_(options.placement) {
    batch_.lengths = problem.lengths.empty() ? nullptr : problem.lengths.data();
    batch_.resets = resets_.empty() ? nullptr : resets_.data();
    batch_.mask = mask_.empty() ? nullptr : mask_.data();
    if (options.placement % 2 == 1)
      batch_.max_rows = std::accumulate(problem.lengths.begin(), problem.lengths.end(), Index{0});
  }

  template <class L>
  Results operator()(const L& layer) {
    const std::string values = std::is_same_v<L, MatrixState> ? "v" : "x";
    const bool y_in_place = options_.in_place && !options_.trains;
    for (const auto& [name, tensor] : problem_.inputs) {
      place(name, name).write(tensor);
      if (!(name == "state" && options_.in_place) && !(name == values && y_in_place))
        placed_.at(name).protect();
    }
    Placed<T>& y = y_in_place ? placed_.at(values) : place("y", "y");
    Placed<T>& last = place(options_.in_place ? "state" : "final", "state");
    const auto inputs = by_name<L>([&](const char* name) {
      return problem_.inputs.count(name) ? view(name) : Strided<const T>();
    });

    Memory reserve(scan_reserve_bytes<T>(layer, batch_), Guard::kBack);
    Memory workspace(
        scan_workspace_bytes<T>(layer, batch_,
                                options_.trains ? Pass::kForwardTraining : Pass::kInference),
        Guard::kBack);
    const ScanOutputs<T> outputs = {y.view(), last.view()};
    const Status status =
        options_.trains
            ? scan_forward_training<T>(layer, batch_, inputs, outputs,
                                       {reserve.data(), reserve.size()},
                                       {workspace.data(), workspace.size()}, options_.runtime)
            : scan_forward_inference<T>(layer, batch_, inputs, outputs,
                                        {workspace.data(), workspace.size()}, options_.runtime);
    EXPECT_STREQ(status.message(), "");
    EXPECT_TRUE(reserve.margins_intact() && workspace.margins_intact());
    Results results = {{"y", y.take(true)}, {"final", last.take(true)}};
    if (options_.trains) {
      reserve.set_read_only(true);
      backward(layer, inputs, {reserve.data(), reserve.size()}, results);
    }
    return results;
  }

 private:
  template <class L>
  void backward(const L& layer, const ScanInputs<L, T>& inputs, ConstReserve reserve,
                Results& results) {
    const std::string dfinal = options_.in_place ? "dstate" : "dfinal";
    for (const auto& [name, tensor] : problem_.output_grads) {
      Placed<T>& placed = place(name == "y" ? "dy" : dfinal, name);
      placed.write(tensor);
      if (name == "y" || !options_.in_place) placed.protect();
    }
    const ScanOutputs<const T> output_grads = {view("dy"), view(dfinal)};
    std::map<std::string, GradReq> requests;
    const auto grads = by_name<L>([&](const std::string& name) {
      if (!shapes_.count(name) || (name == "z" && !problem_.inputs.count(name)))
        return Grad<Strided<T>>();
      requests[name] = options_.requests.count(name) ? options_.requests.at(name) : GradReq::kWrite;
      Placed<T>& placed = place("d" + name, name);
      Tensor ones = shapes_.at(name);
      ones.values.assign(ones.values.size(), 1);
      if (requests[name] == GradReq::kAddTo) placed.write(ones);
      return Grad<Strided<T>>(placed.view(), requests[name]);
    });
    Memory workspace(scan_workspace_bytes<T>(layer, batch_, Pass::kBackward), Guard::kBack);
    const Status status = scan_backward<T>(layer, batch_, inputs, output_grads, grads, reserve,
                                           {workspace.data(), workspace.size()}, options_.runtime);
    EXPECT_STREQ(status.message(), "");
    EXPECT_TRUE(workspace.margins_intact());
    for (const auto& [name, request] : requests) {
      Placed<T>& placed = placed_.at("d" + name);
      if (request != GradReq::kNull) results["d" + name] = placed.take(request == GradReq::kWrite);
      EXPECT_TRUE(placed.is_untouched()) << name;
    }
  }

  /// Finds a tensor, or places a new one with the shape of `like`.
  Placed<T>& place(const std::string& name, const std::string& like) {
    return placed_
        .try_emplace(name, problem_, shapes_.at(like), options_.placement ? &dice_ : nullptr)
        .first->second;
  }

  Strided<const T> view(const std::string& name) const {
    return placed_.count(name) ? placed_.at(name).view() : Strided<T>();
  }

  const Problem& problem_;
  const Options& options_;
  Dice dice_;
  const Tensors shapes_ = zeros_for(problem_);
  const List<std::uint8_t> resets_ = in_layout(problem_, problem_.resets);
  const List<std::uint8_t> mask_ = in_layout(problem_, problem_.mask);
  Batch batch_ = {problem_.steps, problem_.sequences, problem_.layout};
  std::map<std::string, Placed<T>> placed_;
};

}  // namespace

template <class T>
Results run(const Problem& problem, const Options& options) {
  return std::visit(Runner<T>(problem, options), problem.layer);
}

template Results run<float>(const Problem&, const Options&);
template Results run<double>(const Problem&, const Options&);

double relative_error(const Tensor& actual, const Tensor& expected) {
  double error = 0, norm = 0;
  for (std::size_t at = 0; at < expected.values.size(); ++at) {
    error += std::pow(actual.values.at(at) - expected.values[at], 2);
    norm += std::pow(expected.values[at], 2);
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

testing::AssertionResult same_bits(const Results& some, const Results& all) {
  for (const auto& [name, tensor] : some) {
    const List<double>&a = tensor.values, &b = all.at(name).values;
    if (a.size() != b.size() ||
        (!a.empty() && std::memcmp(a.data(), b.data(), a.size() * sizeof(double)) != 0))
      return testing::AssertionFailure()
             << name << " differs by " << relative_error(tensor, all.at(name));
  }
  return testing::AssertionSuccess();
}

}  // namespace rnnkit::test::scans
