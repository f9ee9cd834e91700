// The rules of the parameters and of their gradients.
#pragma once

#include <cstddef>
#include <cstdio>
#include <iterator>

#include "rnnkit/detail/front/check_config.hpp"
#include "rnnkit/detail/gemm/halves.hpp"
#include "rnnkit/detail/plan/params.hpp"
#include "rnnkit/types/span.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Status check_array(const char* name, const void* data, std::size_t count, Index expected,
                          const char* rule = "needs") {
  if (!data && expected > 0) return fail(kInvalid, "%s is null", name);
  if (std::uint64_t{count} == static_cast<std::uint64_t>(expected)) return {};
  return fail(kInvalid, "%s has a count of %zu, but %s %" PRId64, name, count, rule, expected);
}

inline Status check_flat(const char* name, const Model& model, const void* data,
                         std::size_t count) {
  return check_array(name, data, count, model.flat_count(), "param_count is");
}

/// What is wrong with a request and its destination, to follow the name in a message; or null.
inline const char* request_problem(GradReq req, bool has_destination) {
  if (req == GradReq::kNull) return nullptr;
  if (req != GradReq::kWrite && req != GradReq::kAddTo)
    return "has a request that is not kNull, kWrite or kAddTo";
  return has_destination ? nullptr : "is null, but its request is not kNull";
}

inline Status check_request(const char* name, GradReq req, bool has_destination) {
  const char* const problem = request_problem(req, has_destination);
  return problem ? fail(kInvalid, "%s %s", name, problem) : Status{};
}

/// How a message names one separate tensor.
struct TensorName {
  TensorName(const char* name, const Model& model, Index layer_direction, Index number) {
    if (model.is_custom()) {
      std::snprintf(text, sizeof text, "%s[%" PRId64 "] (%s)", name,
                    model.first_tensor(layer_direction) + number,
                    model.cell_of(layer_direction).params[number].name);
    } else {
      std::snprintf(text, sizeof text, "%s[%" PRId64 "].%s", name, layer_direction,
                    name_of(static_cast<Param>(number)));
    }
  }

  char text[72];
};

/// Calls problem(layer direction, number, is_in_model) for every separate tensor.
template <class Problem>
Status check_separate(const char* name, const Model& model, const void* data, std::size_t count,
                      bool is_list, const Problem& problem) {
  if (data && is_list != model.is_custom()) {
    return fail(kInvalid, "%s has the separate tensors of a %s cell", name,
                is_list ? "custom" : "built-in");
  }
  const Index sets = model.layer_directions();
  is_list = model.is_custom();
  RNNKIT_RETURN_IF_ERROR(check_array(name, data, count, is_list ? model.first_tensor(sets) : sets,
                                     is_list ? "the layers have" : "layers times directions is"));
  for (Index index = 0; index < sets; ++index) {
    const Index tensors = is_list ? model.cell_of(index).params.size() : Index{std::size(kParams)};
    for (Index number = 0; number < tensors; ++number) {
      if (const char* const what = problem(index, number, model.has_param(index, number)))
        return fail(kInvalid, "%s %s", TensorName(name, model, index, number).text, what);
    }
  }
  return {};
}

template <class T>
Status check_params(const Model& model, const Params<T>& params) {
  if (!params.flat() && params.count() == kNotContiguous)
    return fail(kInvalid, "params is not contiguous");
  if (!params.is_separate()) return check_flat("params", model, params.flat(), params.count());
  const auto problem = [&](Index index, Index number, bool is_in_model) -> const char* {
    if (params.list()) return find_param(model, params, index, number) ? nullptr : "is null";
    const LayerParams<const T> tensors = params.separate(index);
    if (is_in_model == (member(tensors, static_cast<Param>(number)) != nullptr)) return nullptr;
    return is_in_model ? "is null" : "is given, but the config has no such tensor";
  };
  return check_separate("params", model, &params, params.count(), params.list(), problem);
}

template <class T>
Status check_param_grads(const Model& model, const ParamGrads<T>& grads) {
  if (!grads.is_separate()) {
    const Grad<T*> flat = grads.flat();
    RNNKIT_RETURN_IF_ERROR(
        check_request("param_grads", flat.req, flat.data || model.flat_count() == 0));
    if (flat.req == GradReq::kNull) return {};
    return check_flat("param_grads", model, flat.data, grads.count());
  }
  const auto problem = [&](Index index, Index number, bool is_in_model) {
    const Grad<T*> grad = grads.list()
                              ? find_param(model, grads, index, number)
                              : member(grads.separate()[index], static_cast<Param>(number));
    if (is_in_model || grad.req == GradReq::kNull) return request_problem(grad.req, grad.data);
    return "is asked for, but the config has no such tensor";
  };
  const void* const data = grads.list() ? static_cast<const void*>(grads.list()) : grads.separate();
  return check_separate("param_grads", model, data, grads.count(), grads.list(), problem);
}

/// Whether float16 or bfloat16 can hold every weight that a stage uses, of a whole matrix.
inline Status check_half_range(const Model& model, const float* matrix, Index layer_direction,
                               const Stage& stage) {
  for (Index index = stage.first_row * stage.k; index < (stage.first_row + stage.rows()) * stage.k;
       ++index) {
    if (!overflows(model.precision, matrix[index])) continue;
    const Index row = index / stage.k;
    if (stage.unused_rows.contains(row - stage.first_row)) continue;
    return fail(kInvalid,
                "%s[%" PRId64 ", %" PRId64 "] of layer %" PRId64 ", direction %" PRId64
                " is %g, too large for %s",
                model.cell_of(layer_direction).params[stage.weights].name, row, index % stage.k,
                layer_direction / model.directions, layer_direction % model.directions,
                double{matrix[index]}, name(model.precision));
  }
  return {};
}

/// Checks parameters that are about to be packed in the model's precision.
template <class T>
Status check_weights(const Model& model, const Params<T>& params) {
  RNNKIT_RETURN_IF_ERROR(check_params(model, params));
  if (model.precision != Precision::kFloat16 && model.precision != Precision::kBFloat16) return {};
  if constexpr (std::is_same_v<T, float>) {
    for (Index index = 0; index < model.layer_directions(); ++index) {
      for (Index number = 0; number < model.cell_of(index).stage_count(); ++number) {
        const Stage& stage = model.cell_of(index).stage(number);
        if (const float* const matrix = find_param(model, params, index, stage.weights))
          RNNKIT_RETURN_IF_ERROR(check_half_range(model, matrix, index, stage));
      }
    }
  }
  return {};
}

/// Checks the arguments of read_gate or write_gate, and sets `offset` to the block's.
template <class T>
Status locate_gate(const Config& config, Span<const T> flat, const BlockId& id,
                   Span<const T> values, Index& offset) {
  constexpr const char* kGateNames[] = {"kAll",    "kInput", "kForget", "kCandidate",
                                        "kOutput", "kReset", "kUpdate"};
  RNNKIT_RETURN_IF_ERROR(check_config(config));
  const Model model(config);
  RNNKIT_RETURN_IF_ERROR(check_flat("flat", model, flat.data, flat.count));
  RNNKIT_RETURN_IF_ERROR(check_index("layer", id.layer, model.layers));
  RNNKIT_RETURN_IF_ERROR(check_index("direction", id.direction, model.directions));
  RNNKIT_RETURN_IF_ERROR(check_enum("param", id.param, Param::kPeephole));
  RNNKIT_RETURN_IF_ERROR(check_enum("gate", id.gate, Gate::kUpdate));
  if (model.is_custom() || !model.has_param(id.layer * model.directions, number_of(id.param)))
    return fail(Code::kUnsupported, "the config has no %s", name_of(id.param));
  const Block block = find_block(model, id);
  if (block.rows == 0) {
    return fail(Code::kUnsupported, "this cell's %s has no gate %s", name_of(id.param),
                kGateNames[static_cast<int>(id.gate)]);
  }
  offset = block.offset;
  return check_array("values", values.data, values.count, block.rows * block.cols);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
