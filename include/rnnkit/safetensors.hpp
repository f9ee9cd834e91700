// Saving and loading models as safetensors files. docs/model-files.md gives the format and limits.
//
//   Config config;
//   std::vector<float> weights;
//   Status status = load_model<float>("model.safetensors", config, weights);
//
// This header needs nlohmann/json 3.9 or later, or the compiled library. Its calls allocate, but do
// not throw. One that fails has changed neither its outputs nor a file. Messages leave out the
// path.
#pragma once

#include "rnnkit/detail/util/hide_macros.inc"

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "rnnkit/config.hpp"
#include "rnnkit/types/params.hpp"
#include "rnnkit/types/status.hpp"

#if RNNKIT_HAS_DEFINITIONS
#include "rnnkit/detail/io/model_file.hpp"
#endif

namespace rnnkit {

class CustomCell;

/// A tensor of the model around the recurrent layers, such as an embedding.
template <class Scalar>
struct FileTensor {
  std::vector<Index> shape;
  std::vector<Scalar> values;  ///< Row-major.
};

template <class Scalar>
struct SaveOptions {
  /// With "rnn" or "rnn.", the first tensor is "rnn.weight_ih_l0".
  std::string prefix = {};
  /// To store in the same file, by their whole names.
  std::map<std::string, FileTensor<Scalar>> tensors = {};
};

struct LoadOptions {
  /// Which recurrent module to load, such as "encoder.rnn"; "." is the one with no prefix. If it is
  /// empty, the file must have only one.
  std::string prefix = {};
  /// If it is set, any other cell is refused. A vanilla RNN from PyTorch needs it, because a state
  /// dict does not say whether that is kRnnTanh or kRnnRelu.
  Cell cell = Cell::kUnset;
  /// Loads a state dict's module even if it has float tensors that the cell has no place for. It
  /// may then compute something else.
  bool ignore_extra_tensors = false;
};

inline namespace RNNKIT_API {

/// Writes the whole config, with a custom cell's equations, and every bit of the parameters, under
/// PyTorch's names or the custom cell's. A file that is already at `path` is replaced only once the
/// new one is complete.
template <class Scalar>
Status save_model(const std::filesystem::path& path, const Config& config, Params<Scalar> params,
                  const SaveOptions<Scalar>& options = {}) noexcept;

/// Reads a file from save_model, or a PyTorch state dict, whose shapes give the config. `flat`
/// becomes the flat array. The file may hold F64, F32, F16 or BF16. A custom cell needs the next
/// call.
template <class Scalar>
Status load_model(const std::filesystem::path& path, Config& config, std::vector<Scalar>& flat,
                  const LoadOptions& options = {}) noexcept;

/// Reads a model of any cell. A custom one is compiled from the file, as if by define(). Include
/// <rnnkit/cell.hpp> to call this.
template <class Scalar>
Status load_model(const std::filesystem::path& path, Config& config, const CustomCell& compiler,
                  std::vector<Scalar>& flat, const LoadOptions& options = {}) noexcept;

/// Reads any one tensor of F64, F32, F16 or BF16, by its whole name.
template <class Scalar>
Status load_tensor(const std::filesystem::path& path, const std::string& name,
                   FileTensor<Scalar>& tensor) noexcept;

// These are always inlined, so that each file calls the code that was built with its own flags.
#if RNNKIT_HAS_DEFINITIONS
template <class T>
RNNKIT_INLINE Status save_model(const std::filesystem::path& path, const Config& config,
                                Params<T> params, const SaveOptions<T>& options) noexcept {
  return detail::without_throwing(detail::write_model<T, SaveOptions<T>>, path, config, params,
                                  options);
}

template <class T>
RNNKIT_INLINE Status load_model(const std::filesystem::path& path, Config& config,
                                std::vector<T>& flat, const LoadOptions& options) noexcept {
  return detail::without_throwing(detail::read_model<void, T, LoadOptions>, path, options, config,
                                  flat);
}

template <class T>
RNNKIT_INLINE Status load_model(const std::filesystem::path& path, Config& config,
                                const CustomCell& /*compiler*/, std::vector<T>& flat,
                                const LoadOptions& options) noexcept {
  return detail::without_throwing(detail::read_model<CustomCell, T, LoadOptions>, path, options,
                                  config, flat);
}

template <class T>
RNNKIT_INLINE Status load_tensor(const std::filesystem::path& path, const std::string& name,
                                 FileTensor<T>& tensor) noexcept {
  return detail::without_throwing(detail::read_tensor<T>, path, name, tensor.shape, tensor.values);
}
#endif

}  // namespace RNNKIT_API
}  // namespace rnnkit

#include "rnnkit/detail/util/restore_macros.inc"
