// The header of a buffer that one call fills and another reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "rnnkit/detail/carver.hpp"
#include "rnnkit/detail/errors.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

struct StampKind {
  std::uint32_t magic;
  const char* name;
  const char* filled_by;
};

inline constexpr StampKind kReserveStamp = {0x524B5256, "reserve", "forward_training"};
inline constexpr StampKind kDeltasStamp = {0x524B444C, "deltas", "backward_data"};
inline constexpr StampKind kPrepackedStamp = {0x524B504B, "prepacked", "prepack"};

class Stamp {
 public:
  /// What a stamp and the alignment after it add to a buffer.
  static constexpr Index kOverhead = 2 * kLineBytes;

  Stamp(const StampKind& kind, std::size_t scalar_bytes, std::uint64_t model, std::uint64_t batch)
      : kind_(kind), fields_{kind.magic, kVersion, static_cast<std::uint32_t>(scalar_bytes),
                             0,          model,    batch} {}

  const char* name() const { return kind_.name; }

  /// Stamps the buffer and returns where its contents go. They start on a cache line; the stamp
  /// records where, so that they are still found in a copy that is aligned differently.
  Carver write(void* buffer) const {
    Fields fields = fields_;
    fields.offset = static_cast<std::uint32_t>(kLineBytes + gap_to_line(buffer));
    std::memcpy(buffer, &fields, sizeof fields);
    return contents(buffer);
  }

  /// Checks that the buffer, of at least kOverhead bytes, bears this stamp.
  Status check(const void* buffer) const {
    const Fields found = read(buffer);
    if (found.magic != fields_.magic || found.offset >= kOverhead) {
      return fail(Code::kMismatch, {kind_.name, " was not filled by ", kind_.filled_by});
    }
    if (found.version != fields_.version) return made_for("version of rnnkit");
    if (found.scalar_bytes != fields_.scalar_bytes) return made_for("scalar type");
    if (found.model != fields_.model) return made_for("config");
    if (found.batch != fields_.batch) return made_for("batch");
    return {};
  }

  /// Of a checked buffer. The layouts serve writers too, hence the cast; readers only read.
  static Carver contents(const void* buffer) {
    return {const_cast<std::byte*>(static_cast<const std::byte*>(buffer)) + read(buffer).offset,
            SIZE_MAX};
  }

 private:
  /// Raise it with any change to what a stamped buffer holds.
  static constexpr std::uint32_t kVersion = 1;

  struct Fields {
    std::uint32_t magic;
    std::uint32_t version;
    std::uint32_t scalar_bytes;
    std::uint32_t offset;
    std::uint64_t model;
    std::uint64_t batch;
  };

  static Fields read(const void* buffer) {
    Fields fields;
    std::memcpy(&fields, buffer, sizeof fields);
    return fields;
  }

  Status made_for(const char* what) const {
    return fail(Code::kMismatch, {kind_.name, " was made for another ", what});
  }

  const StampKind& kind_;
  Fields fields_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
