// The header of a buffer that one call fills and another reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/base/carver.hpp"
#include "rnnkit/detail/base/errors.hpp"
#include "rnnkit/detail/calls/digest.hpp"
#include "rnnkit/version.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

struct StampKind {
  std::uint32_t magic;  ///< Any number that garbage is unlikely to hold.
  const char* name;
  const char* filled_by;
};

template <class Void>
StampKind stamp_kind(Buffer<ReserveKind, Void> /*buffer*/) {
  return {0x524B5256, "reserve", "forward_training"};
}

template <class Void>
StampKind stamp_kind(Buffer<DeltasKind, Void> /*buffer*/) {
  return {0x524B444C, "deltas", "backward_data"};
}

template <class Void>
StampKind stamp_kind(Buffer<PrepackedKind, Void> /*buffer*/) {
  return {0x524B504B, "prepacked", "prepack"};
}

class Stamp {
 public:
  /// What a stamp and the alignment after it add to a buffer.
  static constexpr Index kOverhead = 2 * kLineBytes;

  /// For a buffer that holds something of this model, in the scalar T.
  template <class T>
  static Stamp of(const StampKind& kind, const Model& model) {
    return {kind,
            {kind.magic, kVersion, sizeof(T), static_cast<std::uint16_t>(model.precision), 0,
             digest(model), 0}};
  }

  /// And of this batch.
  template <class T>
  static Stamp of(const StampKind& kind, const Model& model, const Batch& batch) {
    Stamp stamp = of<T>(kind, model);
    stamp.fields_.batch = digest(batch);
    return stamp;
  }

  const char* name() const { return kind_.name; }

  /// Where the contents of a buffer that is to be filled go: on the first cache line after the
  /// stamp.
  template <class Kind>
  static Carver contents_of(Buffer<Kind> buffer) {
    if (!fits(buffer)) return {};
    return {static_cast<std::byte*>(buffer.data) + offset_for(buffer.data),
            buffer.bytes - kOverhead};
  }

  /// Where they are in a buffer that was filled, even if it has since been copied to another
  /// alignment. The layouts serve writers too, hence the cast; readers only read.
  template <class Kind>
  static Carver contents_of(Buffer<Kind, const void> buffer) {
    if (!fits(buffer)) return {};
    const std::uint32_t offset = read(buffer.data).offset;
    if (offset >= kOverhead) return {};
    return {static_cast<std::byte*>(const_cast<void*>(buffer.data)) + offset,
            buffer.bytes - kOverhead};
  }

  template <class Kind, class Void>
  static bool fits(Buffer<Kind, Void> buffer) {
    return buffer.data && buffer.bytes >= kOverhead;
  }

  /// What the buffer says that it was packed in; kFull if that cannot be so.
  template <class T>
  static Precision precision_of(ConstPrepacked buffer) {
    if (!std::is_same_v<T, float> || !fits(buffer)) return Precision::kFull;
    const Precision precision{read(buffer.data).precision};
    return precision <= Precision::kInt8 ? precision : Precision::kFull;
  }

  void write(void* buffer) const {
    Fields fields = fields_;
    fields.offset = offset_for(buffer);
    std::memcpy(buffer, &fields, sizeof fields);
  }

  /// Checks that the buffer, of at least kOverhead bytes, bears this stamp.
  Status check(const void* buffer) const {
    const Fields found = read(buffer);
    if (found.magic != fields_.magic || found.offset >= kOverhead) {
      return fail(Code::kMismatch, {kind_.name, " was not filled by ", kind_.filled_by});
    }
    if (found.version != fields_.version) return made_for("version of rnnkit");
    if (found.scalar_bytes != fields_.scalar_bytes) return made_for("scalar type");
    if (found.precision != fields_.precision) return made_for("precision");
    if (found.model != fields_.model) return made_for("config");
    if (found.batch != fields_.batch) return made_for("batch");
    return {};
  }

 private:
  /// Raise it with any change to what a stamped buffer holds, in case the release's number stays.
  static constexpr std::uint32_t kRevision = 1;
  static constexpr std::uint32_t kVersion = RNNKIT_VERSION << 8 | kRevision;

  struct Fields {
    std::uint32_t magic;
    std::uint32_t version;
    std::uint16_t scalar_bytes;
    std::uint16_t precision;
    std::uint32_t offset;
    std::uint64_t model;
    std::uint64_t batch;
  };

  Stamp(const StampKind& kind, const Fields& fields) : kind_(kind), fields_(fields) {}

  static std::uint32_t offset_for(const void* buffer) {
    return static_cast<std::uint32_t>(kLineBytes + gap_to_line(buffer));
  }

  static Fields read(const void* buffer) {
    Fields fields;
    std::memcpy(&fields, buffer, sizeof fields);
    return fields;
  }

  Status made_for(const char* what) const {
    return fail(Code::kMismatch, {kind_.name, " was made for another ", what});
  }

  StampKind kind_;
  Fields fields_;
};

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
