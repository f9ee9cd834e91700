// Forward, backward and prepack, on arrays that Python has allocated.
#include <nanobind/stl/variant.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <variant>
#include <vector>

#include <rnnkit/rnnkit.hpp>

#include "model.hpp"
#include "workspace.hpp"

namespace native {
namespace {

using rnnkit::Pass;
using rnnkit::Sequence;
using rnnkit::State;
using Arrays = std::vector<Array>;

struct Prepacked : Bytes {
  using Bytes::Bytes;
};

/// The flat array, or one array for each of Model::tensors.
struct Weights {
  Array flat;
  Arrays separate;
};

template <class View, class Destination>
rnnkit::Grad<View> written_to(const Array& array, Destination destination) {
  return {destination, array.data ? rnnkit::GradReq::kWrite : rnnkit::GradReq::kNull};
}

/// Separate tensors as the library takes them: in one list for a custom cell, and otherwise in a
/// Set for each layer and direction.
template <class Set, class Member>
struct Separate {
  template <class Convert>
  Separate(const Model& model, const Arrays& arrays, Convert convert) {
    if (arrays.empty()) return;
    if (!model.config.custom_cell)
      sets.resize(static_cast<std::size_t>(model.config.num_layers * model.directions));
    for (std::size_t index = 0; index < model.tensors.size(); ++index) {
      const Tensor& tensor = model.tensors[index];
      const Member member = convert(arrays.at(index));
      if (sets.empty()) {
        list.push_back(member);
        continue;
      }
      Set& set = sets[static_cast<std::size_t>(tensor.layer * model.directions + tensor.direction)];
      Member* const members[] = {&set.w_ih, &set.w_hh, &set.b_ih,
                                 &set.b_hh, &set.w_hr, &set.peephole};
      *members[static_cast<int>(tensor.param)] = member;
    }
  }

  /// As Params or ParamGrads.
  template <class Result>
  Result or_else(Result flat) const {
    if (!sets.empty()) return {sets.data(), sets.size()};
    return list.empty() ? flat : Result{list.data(), list.size()};
  }

  std::vector<Set> sets;
  std::vector<Member> list;
};

/// Calls use(Params<T>).
template <class T, class Use>
void with_params(const Model& model, const Weights& weights, Use use) {
  const Separate<rnnkit::LayerParams<const T>, const T*> separate(
      model, weights.separate, [](const Array& array) { return array.as<T>(); });
  use(separate.or_else(rnnkit::Params<T>(weights.flat.as<const T>(), model.param_count)));
}

/// A cell's states, as the structs of tensors.hpp have them.
template <class View>
struct States {
  template <class Convert>
  States(const Arrays& arrays, Convert convert) {
    for (std::size_t index = 0; index < arrays.size(); ++index)
      (index == 0 ? h : index == 1 ? c : more.emplace_back()) = convert(arrays[index]);
  }

  View h = {};
  View c = {};
  std::vector<View> more;
};

template <class T>
States<State<T>> states_in(const Arrays& arrays) {
  return {arrays, [](const Array& array) { return array.view<State, T>(); }};
}

/// One batch through one model. It copies the lengths, resets and mask, so that backward sees those
/// that forward saw. Python keeps the model and the side inputs alive.
class Call {
 public:
  Call(const Model& model, bool is_double, Index steps, Index sequences, int layout)
      : model_(model), is_double_(is_double), batch_{steps, sequences, rnnkit::Layout{layout}} {}

  /// `rows` is the length of the last two.
  void set_rows(Array lengths, Array resets, Array mask, Index rows) {
    batch_.lengths = copy(lengths, batch_.batch_size, lengths_);
    batch_.resets = copy(resets, rows, resets_);
    batch_.mask = copy(mask, rows, mask_);
    // Memory then follows the real rows. The library refuses any length that is out of range.
    if (batch_.lengths)
      batch_.max_rows =
          std::max<Index>(std::accumulate(lengths_.begin(), lengths_.end(), Index{0}), 1);
  }

  void set_training(double dropout, std::uint64_t seed, Index checkpoint_interval) {
    batch_.dropout = {dropout, seed};
    batch_.checkpoint_interval = checkpoint_interval;
  }

  void add_side_input(Array values, std::size_t count) {
    side_inputs_.push_back(is_double_ ? rnnkit::SideInput(values.as<double>(), count)
                                      : rnnkit::SideInput(values.as<float>(), count));
    batch_.side_inputs = side_inputs_;
  }

  bool is_double() const { return is_double_; }

  template <class T>
  std::size_t reserve_bytes() const {
    require(rnnkit::check<T>(model_.config, batch_, Pass::kForwardTraining));
    return rnnkit::reserve_bytes<T>(model_.config, batch_);
  }

  template <class T>
  void dropout_mask(Index layer, Array factors, std::size_t count) const {
    require(rnnkit::dropout_mask<T>(model_.config, batch_, layer, {factors.as<T>(), count}));
  }

  /// `weights` are the flat array, separate tensors or a Prepacked. A reserve makes it training.
  template <class T>
  void forward(const std::variant<Prepacked*, Weights>& weights, Array x,
               const Arrays& first_states, Array y, const Arrays& last_states, Array reserve,
               std::size_t reserve_bytes, const Threads& threads) const {
    const auto first = states_in<const T>(first_states);
    const auto last = states_in<T>(last_states);
    const rnnkit::Inputs<T> in = {x.view<Sequence, const T>(), first.h, first.c, first.more};
    const rnnkit::Outputs<T> out = {y.view<Sequence, T>(), last.h, last.c, last.more};
    const rnnkit::Config& config = model_.config;
    if (const auto* packed = std::get_if<Prepacked*>(&weights)) {
      return require(rnnkit::forward_prepacked<T>(config, batch_,
                                                  (*packed)->lend<rnnkit::Prepacked>(), in, out,
                                                  workspace<T>(Pass::kPrepacked), threads.runtime));
    }
    with_params<T>(model_, std::get<Weights>(weights), [&](rnnkit::Params<T> params) {
      require(reserve.data
                  ? rnnkit::forward_training<T>(
                        config, batch_, params, in, out, {reserve.data, reserve_bytes},
                        workspace<T>(Pass::kForwardTraining), threads.runtime)
                  : rnnkit::forward_inference<T>(config, batch_, params, in, out,
                                                 workspace<T>(Pass::kInference), threads.runtime));
    });
  }

  /// Writes each gradient that has an array, and skips the work for the others.
  template <class T>
  void backward(const Weights& weights, Array x, Array dy, const Arrays& d_last_states, Array dx,
                const Arrays& d_first_states, const Weights& d_weights,
                const std::vector<std::tuple<Array, std::size_t>>& d_side_inputs, Array reserve,
                std::size_t reserve_bytes, const Threads& threads) const {
    const auto last = states_in<const T>(d_last_states);
    const States<rnnkit::Grad<State<T>>> first(d_first_states, [](const Array& array) {
      return written_to<State<T>>(array, array.view<State, T>());
    });
    std::vector<rnnkit::Grad<rnnkit::Span<T>>> sides;
    sides.reserve(d_side_inputs.size());
    for (const auto& [array, count] : d_side_inputs)
      sides.push_back(
          written_to<rnnkit::Span<T>>(array, rnnkit::Span<T>(array.template as<T>(), count)));
    const Separate<rnnkit::LayerGrads<T>, rnnkit::Grad<T*>> separate(
        model_, d_weights.separate,
        [](const Array& array) { return written_to<T*>(array, array.as<T>()); });
    rnnkit::ParamGrads<T> flat;
    if (d_weights.flat.data)
      flat = {d_weights.flat.as<T>(), model_.param_count, rnnkit::GradReq::kWrite};

    with_params<T>(model_, weights, [&](rnnkit::Params<T> params) {
      require(rnnkit::backward<T>(model_.config, batch_, params, x.view<Sequence, const T>(),
                                  {dy.view<Sequence, const T>(), last.h, last.c, last.more},
                                  {written_to<Sequence<T>>(dx, dx.view<Sequence, T>()), first.h,
                                   first.c, first.more, sides},
                                  separate.or_else(flat), {reserve.data, reserve_bytes},
                                  workspace<T>(Pass::kBackward), threads.runtime));
    });
  }

 private:
  template <class T>
  static const T* copy(Array from, Index count, std::vector<T>& to) {
    if (!from.data) return nullptr;
    to.assign(from.as<T>(), from.as<T>() + count);
    return to.data();
  }

  /// Empty for an invalid call, which then says what is wrong with it.
  template <class T>
  Workspace workspace(Pass pass) const {
    return Workspace(rnnkit::workspace_bytes<T>(model_.config, batch_, pass));
  }

  const Model& model_;
  bool is_double_;
  rnnkit::Batch batch_;
  std::vector<std::int32_t> lengths_;
  std::vector<std::uint8_t> resets_;
  std::vector<std::uint8_t> mask_;
  std::vector<rnnkit::SideInput> side_inputs_;
};

/// A method that runs in the call's scalar.
template <class Result, class... Arguments>
auto in_scalar(Result (Call::*in_float)(Arguments...) const,
               Result (Call::*in_double)(Arguments...) const) {
  return [=](const Call& call, Arguments... arguments) {
    return (call.*(call.is_double() ? in_double : in_float))(arguments...);
  };
}

template <class T>
Prepacked prepack(const Model& model, const Weights& weights) {
  Prepacked packed(rnnkit::prepacked_bytes<T>(model.config));
  with_params<T>(model, weights, [&](rnnkit::Params<T> params) {
    require(rnnkit::prepack<T>(model.config, params, packed.lend<rnnkit::Prepacked>()));
  });
  return packed;
}

}  // namespace
}  // namespace native

/// From a list of arrays, or from one.
template <>
struct nanobind::detail::type_caster<native::Weights> {
  NB_TYPE_CASTER(native::Weights, const_name("Weights"))

  template <class Flags>
  bool from_python(handle source, Flags /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return isinstance<list>(source) ? try_cast(source, value.separate)
                                    : try_cast(source, value.flat);
  }
};

void native::require_valid(const rnnkit::Config& config) {
  require(rnnkit::check<float>(config, {0, 0}, rnnkit::Pass::kInference));
}

void native::bind_calls(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  const auto array = nb::arg().none();
  const nb::arg other;
  nb::class_<Prepacked>(module, "Prepacked").def_ro("nbytes", &Prepacked::count);
  module.def(
      "prepack",
      [](const Model& model, const Weights& weights, bool is_double) {
        return is_double ? prepack<double>(model, weights) : prepack<float>(model, weights);
      },
      without_gil);
  nb::class_<Call>(module, "Call")
      .def(nb::init<const Model&, bool, Index, Index, int>())
      .def("set_rows", &Call::set_rows, array, array, array, other)
      .def("set_training", &Call::set_training)
      .def("add_side_input", &Call::add_side_input, array, other)
      .def("reserve_bytes", in_scalar(&Call::reserve_bytes<float>, &Call::reserve_bytes<double>))
      .def("dropout_mask", in_scalar(&Call::dropout_mask<float>, &Call::dropout_mask<double>))
      .def("forward", in_scalar(&Call::forward<float>, &Call::forward<double>), other, other, other,
           other, other, array, other, other, without_gil)
      .def("backward", in_scalar(&Call::backward<float>, &Call::backward<double>), other, other,
           array, other, array, other, array, other, other, other, other, without_gil);
}
