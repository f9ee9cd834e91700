// Parameters, and model files.
#include <filesystem>
#include <memory>
#include <system_error>

#include <rnnkit/cell.hpp>
#include <rnnkit/safetensors.hpp>

#include "arguments.hpp"

struct rnnkit_model {  // NOLINT(readability-identifier-naming)
  rnnkit_config config;
  std::shared_ptr<void> owner;  ///< A vector of the config's scalar.
  rnnkit_input params;
};

namespace rnnkit::c {
namespace {

std::filesystem::path path_of(const char* path) {
  try {
    return std::filesystem::u8path(not_null("path", path));
  } catch (const std::system_error&) {
    refuse(kInvalid, "path is not UTF-8");
  }
}

}  // namespace

extern "C" {

rnnkit_status rnnkit_find_param(const rnnkit_config* config, int64_t layer, int64_t direction,
                                const char* name, rnnkit_block* block, rnnkit_error* error) {
  return guard(error, [&] {
    const Block found = named_block(valid(config).config, layer, direction, not_null("name", name));
    if (found.rows == 0)
      refuse(kInvalid, "there is no '", name, "' in layer ", layer, ", direction ", direction);
    *not_null("block", block) = {found.offset, found.rows, found.cols};
  });
}

rnnkit_status rnnkit_init_params(const rnnkit_config* config, rnnkit_output params, uint64_t seed,
                                 rnnkit_error* error) {
  return guard(error, [&] {
    with_scalar(valid(config).scalar, [&](auto zero) {
      using T = decltype(zero);
      require(init_params<T>(config->config, span_of<T>("params", params), seed));
    });
  });
}

rnnkit_status rnnkit_model_load(const char* path, int32_t scalar,
                                const rnnkit_load_options* options, rnnkit_model** model,
                                rnnkit_error* error) {
  return guard(error, [&] {
    not_null("model", model);
    const rnnkit_load_options given = read_or_default("options", options);
    const LoadOptions how = {given.prefix ? given.prefix : "",
                             given.cell ? enum_named<Cell>("cell", given.cell) : Cell::kUnset,
                             given.ignore_extra_tensors != 0};
    with_scalar(scalar, [&](auto zero) {
      rnnkit_config config = {scalar, {}};
      const auto flat = std::make_shared<std::vector<decltype(zero)>>();
      require(load_model(path_of(path), config.config, CustomCell{}, *flat, how));
      config.describe();
      *model = new rnnkit_model{config, flat, {flat->data(), flat->size() * sizeof zero}};
    });
  });
}

void rnnkit_model_free(rnnkit_model* model) { delete model; }

const rnnkit_config* rnnkit_model_config(const rnnkit_model* model) {
  return model ? &model->config : nullptr;
}

rnnkit_input rnnkit_model_params(const rnnkit_model* model) {
  return model ? model->params : rnnkit_input{};
}

rnnkit_status rnnkit_load_tensor(const char* path, const char* name, int32_t scalar,
                                 rnnkit_output values, int64_t* count, rnnkit_error* error) {
  return guard(error, [&] {
    not_null("count", count);
    with_scalar(scalar, [&](auto zero) {
      using T = decltype(zero);
      FileTensor<T> tensor;
      require(load_tensor(path_of(path), not_null("name", name), tensor));
      const auto size = static_cast<Index>(tensor.values.size());
      if (T* const to = rows_of<T>("values", values, size, 1))
        std::copy(tensor.values.begin(), tensor.values.end(), to);
      *count = size;
    });
  });
}

rnnkit_status rnnkit_save_model(const char* path, const char* prefix, const rnnkit_config* config,
                                rnnkit_input params, rnnkit_error* error) {
  return guard(error, [&] {
    with_scalar(valid(config).scalar, [&](auto zero) {
      using T = decltype(zero);
      require(save_model<T>(path_of(path), config->config, params_of<T>(params),
                            {prefix ? prefix : ""}));
    });
  });
}

}  // extern "C"
}  // namespace rnnkit::c
