// Model files.
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <rnnkit/safetensors.hpp>

#include "config.hpp"
#include "model.hpp"

namespace native {
namespace {

using Path = std::filesystem::path;

/// The array takes the values over.
template <class T>
nb::object array_of(std::vector<T> values) {
  auto* const owned = new std::vector<T>(std::move(values));
  const nb::capsule owner(owned,
                          [](void* all) noexcept { delete static_cast<std::vector<T>*>(all); });
  return nb::ndarray<nb::numpy, T>(owned->data(), {owned->size()}, owner).cast();
}

/// Each other tensor comes as its values, their count and its shape.
using OtherTensors = std::map<std::string, std::tuple<Array, std::size_t, std::vector<Index>>>;

template <class T>
void save(const Path& path, const Model& model, Array flat, const std::string& prefix,
          const OtherTensors& others) {
  const nb::gil_scoped_release without_gil;
  rnnkit::SaveOptions<T> options = {prefix};
  for (const auto& [name, tensor] : others) {
    const T* const first = std::get<Array>(tensor).template as<T>();
    options.tensors[name] = {std::get<2>(tensor), {first, first + std::get<1>(tensor)}};
  }
  require(
      rnnkit::save_model<T>(path, model.config, {flat.as<const T>(), model.param_count}, options));
}

template <class T>
nb::tuple load(const Path& path, const std::string& prefix, const std::string& cell_name,
               bool ignore_extra_tensors) {
  const rnnkit::LoadOptions options = {
      prefix, cell_name.empty() ? rnnkit::Cell::kUnset : cell_named(cell_name),
      ignore_extra_tensors};
  rnnkit::Config config;
  std::vector<T> flat;
  {
    const nb::gil_scoped_release without_gil;
    require(rnnkit::load_model<T>(path, config, rnnkit::CustomCell{}, flat, options));
  }
  return nb::make_tuple(fields_of(config), array_of(std::move(flat)));
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("save_float", save<float>);
  module.def("save_double", save<double>);
  module.def("load_float", load<float>);
  module.def("load_double", load<double>);
}

}  // namespace native
