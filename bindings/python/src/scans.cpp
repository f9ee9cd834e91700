// The scans, on arrays that Python has allocated.
#include <nanobind/stl/array.h>

#include <array>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include <rnnkit/scans.hpp>

#include "native.hpp"
#include "workspace.hpp"

namespace native {
namespace {

using ScanView = std::optional<std::tuple<Array, std::vector<Index>>>;
using ScanViews = std::vector<ScanView>;
using ScanRows = std::array<Array, 3>;

struct ScanLayer {
  std::variant<rnnkit::SelectiveScan, rnnkit::MatrixState, rnnkit::CausalConv> options;
};

template <class T>
rnnkit::Strided<T> strided(const ScanView& view, bool is_swapped) {
  rnnkit::Strided<T> tensor;
  if (!view) return tensor;
  const auto& [array, strides] = *view;
  tensor.data = array.as<T>();
  tensor.rank = static_cast<int>(strides.size());
  std::copy_n(strides.begin(), std::min(tensor.rank, 4), tensor.strides);
  if (is_swapped) std::swap(tensor.strides[0], tensor.strides[1]);
  return tensor;
}

/// A layer's Tensors, from a function of their numbers. A struct of chars has a byte for each.
template <class Layer, class Get, std::size_t... Indices>
auto tensors_of(const Get& get, std::index_sequence<Indices...> /*indices*/) {
  return typename Layer::template Tensors<decltype(get(0))>{get(Indices)...};
}
template <class Layer, class Get>
auto tensors_of(const Layer& /*layer*/, const Get& get) {
  return tensors_of<Layer>(
      get, std::make_index_sequence<sizeof(typename Layer::template Tensors<char>)>());
}

class Scan {
 public:
  Scan(const ScanLayer& layer, bool is_double, Index steps, Index sequences, unsigned swapped)
      : layer_(layer),
        is_double_(is_double),
        swapped_(swapped),
        batch_{steps, sequences,
               swapped != 0 ? rnnkit::Layout::kBatchMajor : rnnkit::Layout::kTimeMajor} {
    with_layer([&](const auto& options, auto zero) {
      using T = decltype(zero);
      require(rnnkit::scan_check<T>(options, batch_, rnnkit::Pass::kBackward));
      reserve_bytes_ = rnnkit::scan_reserve_bytes<T>(options, batch_);
      forward_bytes_ =
          rnnkit::scan_workspace_bytes<T>(options, batch_, rnnkit::Pass::kForwardTraining);
      backward_bytes_ = rnnkit::scan_workspace_bytes<T>(options, batch_, rnnkit::Pass::kBackward);
    });
  }

  std::size_t reserve_bytes() const { return reserve_bytes_; }

  void forward(const ScanRows& rows, const ScanViews& inputs, const ScanView& y,
               const ScanView& state, Array reserve, const Threads& threads) const {
    with_layer([&](const auto& options, auto zero) {
      using T = decltype(zero);
      const auto given = inputs_of<T>(options, inputs);
      const rnnkit::ScanOutputs<T> outputs = {strided<T>(y, swapped_ != 0),
                                              strided<T>(state, false)};
      const Workspace workspace(forward_bytes_);
      require(reserve.data ? rnnkit::scan_forward_training<T>(options, batch(rows), given, outputs,
                                                              {reserve.data, reserve_bytes_},
                                                              workspace, threads.runtime)
                           : rnnkit::scan_forward_inference<T>(options, batch(rows), given, outputs,
                                                               workspace, threads.runtime));
    });
  }

  void backward(const ScanRows& rows, const ScanViews& inputs, const ScanView& dy,
                const ScanView& dstate, const ScanViews& grads, Array reserve,
                const Threads& threads) const {
    with_layer([&](const auto& options, auto zero) {
      using T = decltype(zero);
      const auto destinations = tensors_of(options, [&](std::size_t index) {
        return rnnkit::Grad(strided<T>(grads.at(index), is_swapped(index)),
                            grads[index] ? rnnkit::GradReq::kWrite : rnnkit::GradReq::kNull);
      });
      require(rnnkit::scan_backward<T>(
          options, batch(rows), inputs_of<T>(options, inputs),
          {strided<const T>(dy, swapped_ != 0), strided<const T>(dstate, false)}, destinations,
          {reserve.data, reserve_bytes_}, Workspace(backward_bytes_), threads.runtime));
    });
  }

 private:
  template <class Body>
  void with_layer(const Body& body) const {
    std::visit([&](const auto& options) { is_double_ ? body(options, 0.0) : body(options, 0.0F); },
               layer_.options);
  }

  bool is_swapped(std::size_t index) const { return (swapped_ >> index & 1U) != 0; }

  template <class T, class Layer>
  rnnkit::ScanInputs<Layer, T> inputs_of(const Layer& options, const ScanViews& inputs) const {
    return tensors_of(options, [&](std::size_t index) {
      return strided<const T>(inputs.at(index), is_swapped(index));
    });
  }

  rnnkit::Batch batch(const ScanRows& rows) const {
    rnnkit::Batch whole = batch_;
    whole.lengths = rows[0].as<std::int32_t>();
    whole.resets = rows[1].as<std::uint8_t>();
    whole.mask = rows[2].as<std::uint8_t>();
    return whole;
  }

  ScanLayer layer_;
  bool is_double_;
  unsigned swapped_;
  rnnkit::Batch batch_;
  std::size_t reserve_bytes_ = 0, forward_bytes_ = 0, backward_bytes_ = 0;
};

}  // namespace

void bind_scans(nb::module_& module) {
  nb::class_<ScanLayer>(module, "ScanLayer");  // NOLINT(bugprone-unused-raii)
  module.def("selective_scan", [](Index channels, Index states, Index groups, bool softplus) {
    return ScanLayer{rnnkit::SelectiveScan{channels, states, groups, softplus}};
  });
  module.def(
      "matrix_state", [](Index heads, Index key_size, Index value_size, int decay, int correction,
                         Index key_heads, double scale, bool unit_norm, double eps) {
        return ScanLayer{rnnkit::MatrixState{heads, key_size, value_size, rnnkit::Decay{decay},
                                             rnnkit::Correction{correction}, key_heads, scale,
                                             unit_norm, eps}};
      });
  module.def("causal_conv", [](Index channels, Index width, bool silu) {
    return ScanLayer{rnnkit::CausalConv{channels, width, silu}};
  });
  const auto without_gil = nb::call_guard<nb::gil_scoped_release>();
  const auto maybe = nb::arg().none();
  nb::class_<Scan>(module, "Scan")
      .def(nb::init<const ScanLayer&, bool, Index, Index, unsigned>())
      .def("reserve_bytes", &Scan::reserve_bytes)
      .def("forward", &Scan::forward, nb::arg(), nb::arg(), maybe, maybe, maybe, nb::arg(),
           without_gil)
      .def("backward", &Scan::backward, nb::arg(), nb::arg(), maybe, maybe, nb::arg(), maybe,
           nb::arg(), without_gil);
}

}  // namespace native
