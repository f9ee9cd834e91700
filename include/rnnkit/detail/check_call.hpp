// The rules of a call's other arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "rnnkit/batch.hpp"
#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/check_config.hpp"
#include "rnnkit/detail/panels.hpp"
#include "rnnkit/detail/tensor_blocks.hpp"
#include "rnnkit/runtime.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// Refuses a shape whose buffers might not be addressable, by a generous bound on what a row and
/// a lane take in any of them. After that, sizes are worked out without further checks.
inline Status check_addressable(const Config& config, const Batch& batch) {
  constexpr double kBytesPerFeature = 512;
  constexpr double kAddressable = static_cast<double>(PTRDIFF_MAX);
  const auto real = [](Index value) { return static_cast<double>(value); };
  const Index features = config.input_size + config.hidden_size + kLineBytes;
  const double rows = real(batch.seq_length + 1) * real(batch.batch_size) + real(features);
  if (rows * real(features * config.num_layers) * kBytesPerFeature < kAddressable) return {};
  return fail(Code::kOverflow, {"the buffers for seq_length ", batch.seq_length, ", batch_size ",
                                batch.batch_size, " and this config overflow the address space"});
}

template <class T>
Status check_shape(const Config& config, const Batch& batch) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "the scalar must be float or double");
  RNNKIT_RETURN_IF_ERROR(check_config(config));
  RNNKIT_RETURN_IF_ERROR(check_size("seq_length", batch.seq_length, 0, kMaxSeqLength));
  RNNKIT_RETURN_IF_ERROR(check_size("batch_size", batch.batch_size, 0, kMaxBatchSize));
  return check_addressable(config, batch);
}

inline Status check_runtime(const Runtime& runtime) {
  if (runtime.max_threads < 0)
    return invalid({"max_threads is ", runtime.max_threads, ", below 0"});
  if (runtime.grain < 0) return invalid({"grain is ", runtime.grain, ", below 0"});
  RNNKIT_RETURN_IF_ERROR(check_enum("isa", runtime.isa, Isa::kAvx512));
  if (supported(runtime.isa)) return {};
  return fail(Code::kUnsupported, {"isa ", name(runtime.isa), " is not supported here"});
}

template <class T, class Kind, class Void>
Status check_buffer(const char* name, Buffer<Kind, Void> buffer, Index needed) {
  if (!buffer.data) return invalid({name, " is null, but needs ", needed, " bytes"});
  if (buffer.bytes < static_cast<std::size_t>(needed)) {
    return fail(Code::kBufferTooSmall, {name, " has ", buffer.bytes, " bytes, but needs ", needed});
  }
  if (reinterpret_cast<std::uintptr_t>(buffer.data) % alignof(T) == 0) return {};
  return invalid({name, " is not aligned to ", alignof(T), " bytes"});
}

inline Status check_flat(const char* name, const Model& model, const void* flat,
                         std::size_t count) {
  if (!flat) return invalid({name, " is null"});
  if (count == static_cast<std::size_t>(flat_count(model))) return {};
  return invalid({name, " has a count of ", count, ", but param_count is ", flat_count(model)});
}

template <class T>
Status check_params(const Model& model, const Params<T>& params) {
  return check_flat("params", model, params.flat(), params.count());
}

template <class T>
Status check_x(const Batch& batch, Sequence<const T> x) {
  if (x.data || batch.seq_length * batch.batch_size == 0) return {};
  return invalid({"x is null"});
}

inline Status check_request(const char* name, GradReq req, bool has_destination) {
  if (req != GradReq::kNull && req != GradReq::kWrite && req != GradReq::kAddTo) {
    return invalid({name, " has the request ", req, ", which is not kNull, kWrite or kAddTo"});
  }
  if (req == GradReq::kNull || has_destination) return {};
  return invalid({name, " is null, but its request is not kNull"});
}

/// A destination with no elements may be null.
template <class T>
Status check_input_grads(const Model& model, const Batch& batch, const InputGrads<T>& grads) {
  const bool no_states = batch.batch_size == 0;
  const bool no_rows = no_states || batch.seq_length == 0;
  RNNKIT_RETURN_IF_ERROR(check_request("dx", grads.dx.req, no_rows || grads.dx.data.data));
  RNNKIT_RETURN_IF_ERROR(check_request("dhx", grads.dhx.req, no_states || grads.dhx.data.data));
  if (!model.cell.has_c) return {};
  return check_request("dcx", grads.dcx.req, no_states || grads.dcx.data.data);
}

template <class T>
Status check_param_grads(const Model& model, const ParamGrads<T>& grads) {
  const Grad<T*> flat = grads.flat();
  RNNKIT_RETURN_IF_ERROR(check_request("param_grads", flat.req, flat.data));
  if (flat.req == GradReq::kNull) return {};
  return check_flat("param_grads", model, flat.data, grads.count());
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
