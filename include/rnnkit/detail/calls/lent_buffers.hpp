// A caller's buffers as a call sees them: cut up by their layouts, with the checks that they must
// pass. Carving touches no memory, so it comes first, and measures what the checks need.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "rnnkit/buffers.hpp"
#include "rnnkit/detail/calls/stamp.hpp"

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// What any lent buffer has. `overhead` is what it takes besides the Layout.
template <class T, class Layout, class Lent>
class LentBuffer {
 public:
  const Layout& layout() const { return layout_; }
  std::size_t bytes() const { return static_cast<std::size_t>(overhead_ + carver_.bytes()); }

 protected:
  template <class... Shape>
  LentBuffer(Lent buffer, Index overhead, Carver carver, const Shape&... shape)
      : buffer_(buffer), overhead_(overhead), carver_(carver), layout_(shape..., carver_) {}

  Status check_room(const char* name) const {
    if (!buffer_.data) return invalid({name, " is null, but needs ", bytes(), " bytes"});
    if (buffer_.bytes < bytes()) {
      return fail(Code::kBufferTooSmall,
                  {name, " has ", buffer_.bytes, " bytes, but needs ", bytes()});
    }
    if (reinterpret_cast<std::uintptr_t>(buffer_.data) % alignof(T) == 0) return {};
    return invalid({name, " is not aligned to ", alignof(T), " bytes"});
  }

  Lent buffer() const { return buffer_; }

 private:
  Lent buffer_;
  Index overhead_;
  Carver carver_;
  Layout layout_;
};

template <class T, template <class> class Layout>
class Scratch : public LentBuffer<T, Layout<T>, Workspace> {
 public:
  Scratch(Workspace workspace, const Model& model, const Batch& batch, Pass pass)
      : Scratch::LentBuffer(workspace, kLineBytes, from_first_line(workspace), model, batch, pass) {
  }

  Status check() const { return this->check_room("workspace"); }

 private:
  static Carver from_first_line(Workspace workspace) {
    if (!workspace.data || workspace.bytes < kLineBytes) return {};
    return {static_cast<std::byte*>(workspace.data) + gap_to_line(workspace.data),
            workspace.bytes - kLineBytes};
  }
};

/// A buffer that one call fills and another reads, as `Lent` is mutable or const. Its shape is a
/// model, and for all but prepacked weights a batch.
template <class T, template <class> class Layout, class Lent>
class Stamped : public LentBuffer<T, Layout<T>, Lent> {
 public:
  template <class... Shape>
  explicit Stamped(Lent buffer, const Shape&... shape)
      : Stamped::LentBuffer(buffer, Stamp::kOverhead, Stamp::contents_of(buffer), shape...),
        stamp_(Stamp::of<T>(stamp_kind(buffer), shape...)) {}

  /// A buffer that was made for something else is more likely to be wrong than short, so say that.
  Status check() const {
    constexpr bool kIsRead = std::is_same_v<decltype(Lent::data), const void*>;
    if (kIsRead && Stamp::fits(this->buffer()))
      RNNKIT_RETURN_IF_ERROR(stamp_.check(this->buffer().data));
    return this->check_room(stamp_.name());
  }

  /// Marks it as filled.
  void stamp() const { stamp_.write(this->buffer().data); }

 private:
  Stamp stamp_;
};

/// What a Stamped would need. It makes no stamp, which would read the batch's resets.
template <class Layout, class... Shape>
std::size_t stamped_bytes(const Shape&... shape) {
  Carver carver;
  const Layout layout(shape..., carver);
  return static_cast<std::size_t>(Stamp::kOverhead + carver.bytes());
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
