// The rules of the parameters and of their gradients.
#pragma once

#include <cstddef>

#include "rnnkit/detail/checks/request.hpp"
#include "rnnkit/detail/model/tensor_blocks.hpp"
#include "rnnkit/span.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

template <class T>
Status check_span(const char* name, Span<T> span, Index count) {
  if (!span.data) return invalid({name, " is null"});
  if (span.count == static_cast<std::size_t>(count)) return {};
  return invalid({name, " has a count of ", span.count, ", but needs ", count});
}

inline Status check_flat(const char* name, const Model& model, const void* flat,
                         std::size_t count) {
  if (!flat) return invalid({name, " is null"});
  if (count == static_cast<std::size_t>(flat_count(model))) return {};
  return invalid({name, " has a count of ", count, ", but param_count is ", flat_count(model)});
}

/// Calls problem(lane, param, is_in_model) for every tensor; it returns null, or what is wrong.
template <class Problem>
Status check_separate(const char* name, const Model& model, std::size_t count,
                      const Problem& problem) {
  if (count != static_cast<std::size_t>(model.lanes())) {
    return invalid(
        {name, " has a count of ", count, ", but layers times directions is ", model.lanes()});
  }
  for (const Param param : kParams) {
    const bool is_in_model = tensor_block(model, 0, 0, param).rows > 0;
    for (Index lane = 0; lane < model.lanes(); ++lane) {
      if (const char* const what = problem(lane, param, is_in_model)) {
        return invalid({name, "[", lane, "].", name_of(param), what});
      }
    }
  }
  return {};
}

template <class T>
Status check_params(const Model& model, const Params<T>& params) {
  if (!params.is_separate()) return check_flat("params", model, params.flat(), params.count());
  const auto problem = [&](Index lane, Param param, bool is_in_model) -> const char* {
    const LayerParams<const T> tensors = params.separate(lane);
    if (is_in_model == (tensor(tensors, param) != nullptr)) return nullptr;
    return is_in_model ? " is null" : " is given, but the config has no such tensor";
  };
  return check_separate("params", model, params.count(), problem);
}

template <class T>
Status check_param_grads(const Model& model, const ParamGrads<T>& grads) {
  if (!grads.is_separate()) {
    const Grad<T*> flat = grads.flat();
    RNNKIT_RETURN_IF_ERROR(check_request("param_grads", flat.req, flat.data));
    if (flat.req == GradReq::kNull) return {};
    return check_flat("param_grads", model, flat.data, grads.count());
  }
  if (!grads.separate()) return invalid({"param_grads is null"});
  const auto problem = [&](Index lane, Param param, bool is_in_model) -> const char* {
    const Grad<T*>& grad = tensor(grads.separate()[lane], param);
    if (grad.req == GradReq::kNull) return nullptr;
    if (!is_request(grad.req)) return " has a request that is not kNull, kWrite or kAddTo";
    if (!is_in_model) return " is asked for, but the config has no such tensor";
    return grad.data ? nullptr : " is null, but its request is not kNull";
  };
  return check_separate("param_grads", model, grads.count(), problem);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
