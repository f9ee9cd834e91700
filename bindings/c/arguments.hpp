// From the arguments of the C interface to those of the C++ one, and from failures to status codes.
//
// Inside the interface a failure is thrown as a Status, and guard() catches it at the edge.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <numeric>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <rnnkit/rnnkit.h>
#include <rnnkit/api.hpp>

struct rnnkit_config {  // NOLINT(readability-identifier-naming)
  /// Call this after any change to `config`, so that the calls need not allocate these lists.
  void describe() {
    state_widths = rnnkit::state_widths(config);
    side_inputs = rnnkit::side_input_shapes(config);
  }

  std::int32_t scalar;
  rnnkit::Config config;
  std::vector<rnnkit::Index> state_widths = {};  ///< Empty if the config is invalid.
  std::vector<rnnkit::SideInputShape> side_inputs = {};
};

namespace rnnkit::c {

static_assert(RNNKIT_BAD_FILE == static_cast<int>(Code::kBadFile) &&
              RNNKIT_ADD_TO == static_cast<int>(GradReq::kAddTo) &&
              RNNKIT_PACKED == static_cast<int>(Layout::kPacked) &&
              RNNKIT_BACKWARD == static_cast<int>(Pass::kBackward));

// ---- Failures ----------------------------------------------------------------------------------

/// Throws the pieces, text and numbers, as one message.
template <class... Pieces>
[[noreturn]] void refuse(Code code, const Pieces&... pieces) {
  const auto piece_text = [](const auto& piece) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(piece)>>) {
      return std::to_string(piece);
    } else {
      return std::string(piece);
    }
  };
  throw Status(code, (piece_text(pieces) + ...).c_str());
}

inline constexpr Code kInvalid = Code::kInvalidArgument;

inline void require(const Status& status) {
  if (!status.ok()) throw Status(status);
}

inline rnnkit_status report(const Status& failure, rnnkit_error* error) noexcept {
  if (error) {
    error->error_number = failure.error_number();
    std::string_view text = failure.message();
    if (text.size() + 1 == Status::kCapacity) {  // It may have been cut inside a UTF-8 character.
      while (text.size() > 1 && (text.back() & 0xC0) == 0x80) text.remove_suffix(1);
      text.remove_suffix(1);
    }
    error->message[text.copy(error->message, sizeof error->message - 1)] = '\0';
  }
  return static_cast<rnnkit_status>(failure.code());
}

/// The body of every call that can fail.
template <class Body>
rnnkit_status guard(rnnkit_error* error, const Body& body) noexcept {
  try {
    body();
    return RNNKIT_OK;
  } catch (const Status& failure) {
    return report(failure, error);
  } catch (const std::exception&) {
    return report({Code::kOverflow, "there is not enough memory"}, error);
  }
}

// ---- Values ------------------------------------------------------------------------------------

template <class T>
T* not_null(const char* name, T* pointer) {
  if (!pointer) refuse(kInvalid, name, " is null");
  return pointer;
}

/// Calls body(T{}) for the type of a scalar.
template <class Body>
void with_scalar(std::int32_t scalar, const Body& body) {
  if (scalar == RNNKIT_FLOAT) return body(float{});
  if (scalar == RNNKIT_DOUBLE) return body(double{});
  refuse(kInvalid, "scalar is ", scalar, ", not RNNKIT_FLOAT or RNNKIT_DOUBLE");
}

/// A config whose fields suit each other.
inline const rnnkit_config& valid(const rnnkit_config* config) {
  if (not_null("config", config)->state_widths.empty())
    require(check<float>(config->config, {0, 0}, Pass::kInference));
  return *config;
}

template <class Enum>
Enum enum_named(const char* field, const char* name) {
  const auto names = names_of(Enum{});
  const auto found = std::find(names.begin(), names.end(), std::string_view(not_null(field, name)));
  if (found != names.end() && *name) return static_cast<Enum>(found - names.begin());
  std::string all;
  for (const char* known : names) all += *known ? " " + std::string(known) : "";
  refuse(kInvalid, field, " is '", name, "', not one of:", all);
}

inline bool is_zero(const void* begin, const void* end) {
  return std::all_of(static_cast<const char*>(begin), static_cast<const char*>(end),
                     [](char byte) { return byte == 0; });
}

/// A copy of a struct that may grow. While every struct has its first size, a shorter one is a
/// mistake. A longer one is from a later header, and may not ask for what this release lacks.
template <class Struct>
Struct read(const char* name, const Struct* given) {
  const std::size_t size = not_null(name, given)->struct_size;
  constexpr std::size_t kMostBytes = 4096;
  if (size < sizeof(Struct) || size > kMostBytes)
    refuse(kInvalid, name, ".struct_size is ", size, ", but its sizeof is ", sizeof(Struct));
  if (!is_zero(given + 1, reinterpret_cast<const char*>(given) + size))
    refuse(Code::kUnsupported, name, " sets a member that this release of the library lacks");
  return *given;
}

template <class Struct>
Struct read_or_default(const char* name, const Struct* given) {
  return given ? read(name, given) : Struct{};
}

// ---- Memory ------------------------------------------------------------------------------------

/// The values of an rnnkit_input, rnnkit_output or rnnkit_grad. They are const if its data is.
template <class T, class Memory>
auto span_of(const char* name, const Memory& memory) {
  using Value =
      std::conditional_t<std::is_const_v<std::remove_pointer_t<decltype(memory.data)>>, const T, T>;
  if (!memory.data && memory.bytes > 0)
    refuse(kInvalid, name, " is null, but has ", memory.bytes, " bytes");
  if (memory.bytes > PTRDIFF_MAX)
    refuse(Code::kOverflow, name, " has ", memory.bytes,
           " bytes, which overflow the address space");
  if (reinterpret_cast<std::uintptr_t>(memory.data) % alignof(T) != 0)
    refuse(kInvalid, name, " is not aligned to ", alignof(T), " bytes");
  if (memory.bytes % sizeof(T) != 0)
    refuse(kInvalid, name, " has ", memory.bytes, " bytes, but a value takes ", sizeof(T));
  return Span<Value>(static_cast<Value*>(memory.data), memory.bytes / sizeof(T));
}

/// The first of at least `rows` times `width` values, or null if the memory is absent.
template <class T, class Memory>
auto* rows_of(const char* name, const Memory& memory, Index rows, Index width) {
  const auto values = span_of<T>(name, memory);
  if (values.data && static_cast<Index>(values.count) / width < rows) {
    char needed[32];  // The product may not fit an Index.
    std::snprintf(needed, sizeof needed, "%.0f",
                  static_cast<double>(rows) * static_cast<double>(width) * sizeof(T));
    refuse(kInvalid, name, " has ", memory.bytes, " bytes, but needs ", needed);
  }
  return values.data;
}

/// A Sequence, a State or a Strided that knows its size, unless it is absent.
template <template <class> class View, class T, class Memory>
auto view_of(const char* name, const Memory& memory) {
  const auto values = span_of<T>(name, memory);
  View<std::remove_pointer_t<decltype(values.data)>> view(values.data);
  if (values.data) view.size = values.count;
  return view;
}

template <class Memory>
bool is_given(const Memory& memory) {
  return memory.data || memory.bytes > 0;
}
inline bool is_given(const rnnkit_grad& grad) { return grad.request != RNNKIT_NULL; }

template <class T>
Params<T> params_of(const rnnkit_input& params) {
  const Span<const T> values = span_of<T>("params", params);
  return {values.data, values.count};
}

// ---- Batches and threads -----------------------------------------------------------------------

/// All but the side inputs. check(batch) gives its Status, since only a valid batch has rows to
/// count.
template <class Check>
Batch batch_of(const rnnkit_batch& given, const Check& check) {
  Batch batch = {given.seq_length, given.batch_size, static_cast<Layout>(given.layout)};
  batch.lengths = rows_of<int32_t>("lengths", given.lengths, batch.batch_size, 1);
  batch.dropout.rate = given.dropout_rate;
  if (given.dropout_seed) batch.dropout.seed = *given.dropout_seed;
  batch.dropout.first_sequence = given.dropout_first_sequence;
  batch.dropout.first_step = given.dropout_first_step;
  batch.checkpoint_interval = given.checkpoint_interval;
  batch.max_rows = given.max_rows;
  if (!is_given(given.resets) && !is_given(given.mask)) return batch;
  require(check(batch));
  const Index rows =
      batch.layout == Layout::kPacked && batch.lengths
          ? std::accumulate(batch.lengths, batch.lengths + batch.batch_size, Index{0})
          : batch.seq_length * batch.batch_size;
  batch.resets = rows_of<uint8_t>("resets", given.resets, rows, 1);
  batch.mask = rows_of<uint8_t>("mask", given.mask, rows, 1);
  return batch;
}

/// The host's callback as an Executor.
class HostPool final : public Executor {
 public:
  explicit HostPool(const rnnkit_runtime* runtime) : given_(read_or_default("runtime", runtime)) {
    if (given_.run ? given_.threads < 1 : given_.threads > 1) {
      refuse(kInvalid, "runtime.threads is ", given_.threads, ", but runtime.run is ",
             given_.run ? "set" : "null");
    }
    if (given_.isa) isa_ = enum_named<Isa>("runtime.isa", given_.isa);
  }

  /// It points to this pool.
  Runtime runtime() { return {given_.run ? this : nullptr, 0, isa_, given_.grain}; }

  int concurrency() const noexcept override { return given_.threads; }
  void run(int tasks, rnnkit_task task, void* arg) noexcept override {
    given_.run(given_.pool, tasks, task, arg);
  }

 private:
  rnnkit_runtime given_;
  Isa isa_ = Isa::kBest;
};

}  // namespace rnnkit::c
