// A Stream of either scalar. _stream.py has threads take turns at it.
#include <algorithm>
#include <optional>
#include <vector>

#include <rnnkit/stream.hpp>

#include "model.hpp"

namespace native {
namespace {

template <class T>
class OpenStream {
 public:
  OpenStream(const Model& model, Array flat, Index sequences, bool fast_activations,
             const Threads& threads)
      : layers_(model.config.num_layers), sequences_(sequences) {
    require(stream_.open(model.config, {flat.as<const T>(), model.param_count},
                         {sequences, threads.runtime, fast_activations}));
  }

  void process(Array x, Array y, Index steps, const std::vector<Array>& side_inputs) {
    std::vector<const T*> sides;
    sides.reserve(side_inputs.size());
    for (const Array& side : side_inputs) sides.push_back(side.as<T>());
    stream_.process(x.as<T>(), y.as<T>(), steps, sides.empty() ? nullptr : sides.data());
  }

  void reset(std::optional<Index> sequence) {
    sequence ? stream_.reset(*sequence) : stream_.reset();
  }

  /// To or from a dense [L, N, width] for each state.
  void copy_states(const std::vector<Array>& arrays, bool is_setting) {
    for (std::size_t which = 0; which < arrays.size(); ++which) {
      T* next = arrays[which].as<T>();
      for (Index row = 0; row < layers_ * sequences_; ++row) {
        const auto [own, count] =
            stream_.state(static_cast<Index>(which), row / sequences_, row % sequences_);
        is_setting ? std::copy_n(next, count, own) : std::copy_n(own, count, next);
        next += count;
      }
    }
  }

 private:
  rnnkit::Stream<T> stream_;
  Index layers_;
  Index sequences_;
};

template <class T>
void bind(nb::module_& module, const char* name) {
  using Stream = OpenStream<T>;
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<Stream>(module, name)
      .def(nb::init<const Model&, Array, Index, bool, const Threads&>(), without_gil)
      .def(nb::init<const Stream&>(), without_gil)
      .def("process", &Stream::process, without_gil)
      .def("reset", &Stream::reset, nb::arg().none(), without_gil)
      .def("copy_states", &Stream::copy_states, without_gil);
}

}  // namespace

void bind_stream(nb::module_& module) {
  bind<float>(module, "FloatStream");
  bind<double>(module, "DoubleStream");
}

}  // namespace native
