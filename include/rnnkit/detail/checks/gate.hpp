// The rules of reading or writing one block of the flat array.
#pragma once

#include <cstddef>

#include "rnnkit/detail/checks/config.hpp"
#include "rnnkit/detail/checks/params.hpp"

#include "rnnkit/span.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline Status check_index(const char* name, Index index, Index count) {
  if (0 <= index && index < count) return {};
  return invalid({name, " is ", index, ", outside [0, ", count, ")"});
}

template <class T>
Status check_gate(const Config& config, Span<const T> flat, const BlockId& id,
                  Span<const T> values) {
  const auto [layer, direction, param, gate] = id;
  constexpr const char* kGateNames[] = {"kAll",    "kInput", "kForget", "kCandidate",
                                        "kOutput", "kReset", "kUpdate"};
  RNNKIT_RETURN_IF_ERROR(check_config(config));
  const Model model(config);
  RNNKIT_RETURN_IF_ERROR(check_flat("flat", model, flat.data, flat.count));
  RNNKIT_RETURN_IF_ERROR(check_index("layer", layer, model.layers));
  RNNKIT_RETURN_IF_ERROR(check_index("direction", direction, model.directions));
  RNNKIT_RETURN_IF_ERROR(check_enum("param", param, Param::kPeephole));
  RNNKIT_RETURN_IF_ERROR(check_enum("gate", gate, Gate::kUpdate));
  if (tensor_block(model, layer, direction, param).rows == 0) {
    return fail(Code::kUnsupported, {"the config has no ", name_of(param)});
  }
  const Block block = find_block(model, id);
  if (block.rows == 0) {
    return fail(Code::kUnsupported, {"this cell's ", name_of(param), " has no gate ",
                                     kGateNames[static_cast<int>(gate)]});
  }

  return check_span("values", values, block.rows * block.cols);
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
