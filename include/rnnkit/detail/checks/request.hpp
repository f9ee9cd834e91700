// The rules of a gradient's request.
#pragma once

#include "rnnkit/detail/base/errors.hpp"
#include "rnnkit/tensors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

inline bool is_request(GradReq req) {
  return req == GradReq::kNull || req == GradReq::kWrite || req == GradReq::kAddTo;
}

inline Status check_request(const char* name, GradReq req, bool has_destination) {
  if (!is_request(req))
    return invalid({name, " has the request ", req, ", which is not kNull, kWrite or kAddTo"});
  if (req == GradReq::kNull || has_destination) return {};
  return invalid({name, " is null, but its request is not kNull"});
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
