// The result of every call.
#pragma once

#include <cstddef>

#include "rnnkit/detail/util/compiler.hpp"

namespace rnnkit {

enum class Code {
  kOk,
  kInvalidArgument,  ///< A value, count or pointer breaks a rule of the interface.
  kUnsupported,      ///< A valid request that this cell, scalar or CPU does not offer.
  kBufferTooSmall,   ///< A buffer is shorter than its size function asks.
  kMismatch,         ///< A buffer was never filled, or was filled for another call.
  kOverflow,         ///< A size is above its limit, or more than memory can address.
  kIo,               ///< The system could not read or write a file.
  kBadFile,          ///< A file is of another kind, cut off, incomplete or inconsistent.
};

/// A call that fails has written nothing.
class [[nodiscard]] Status {
 public:
  static constexpr std::size_t kCapacity = 160;  ///< Of the message, with its terminator.

  RNNKIT_INLINE Status() noexcept { message_[0] = '\0'; }

  RNNKIT_INLINE Status(Code code, const char* message, int error_number = 0) noexcept
      : code_(code), error_number_(error_number) {
    std::size_t length = 0;
    for (; length + 1 < kCapacity && message[length] != '\0'; ++length) {
      message_[length] = message[length];
    }
    message_[length] = '\0';
  }

  RNNKIT_INLINE bool ok() const noexcept { return code_ == Code::kOk; }
  RNNKIT_INLINE Code code() const noexcept { return code_; }

  /// With kIo, the errno of the cause, if it has one. Otherwise 0.
  RNNKIT_INLINE int error_number() const noexcept { return error_number_; }

  /// Names the argument, the rule and the numbers: "hidden_size is 0, below 1". Empty if ok().
  /// The text lives as long as this Status.
  RNNKIT_INLINE const char* message() const noexcept { return message_; }

 private:
  Code code_ = Code::kOk;
  int error_number_ = 0;
  char message_[kCapacity];
};

}  // namespace rnnkit
