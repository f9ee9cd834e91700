// Making and passing on a failed Status.
#pragma once

#include <cstddef>
#include <cstdio>
#include <initializer_list>
#include <type_traits>

#include "rnnkit/config.hpp"
#include "rnnkit/status.hpp"

#define RNNKIT_RETURN_IF_ERROR(expression)                                   \
  do {                                                                       \
    if (::rnnkit::Status status = (expression); !status.ok()) return status; \
  } while (false)

namespace rnnkit::detail {
inline namespace RNNKIT_ABI {

/// A piece of a message: text or a number.
class Word {
 public:
  Word(const char* text) : text_(text) {}

  template <class Number, class = std::enable_if_t<!std::is_pointer_v<Number>>>
  Word(Number number) : integer_(static_cast<long long>(number)) {}

  Word(double number) : real_(number), is_real_(true) {}

  /// As snprintf.
  int print(char* out, std::size_t room) const {
    if (text_) return std::snprintf(out, room, "%s", text_);
    return is_real_ ? std::snprintf(out, room, "%g", real_)
                    : std::snprintf(out, room, "%lld", integer_);
  }

 private:
  const char* text_ = nullptr;
  long long integer_ = 0;
  double real_ = 0;
  bool is_real_ = false;
};

RNNKIT_COLD inline Status fail(Code code, std::initializer_list<Word> words) {
  char message[Status::kCapacity] = "";
  std::size_t length = 0;
  for (const Word& word : words) {
    if (length >= sizeof message) break;
    length += static_cast<std::size_t>(word.print(message + length, sizeof message - length));
  }
  return {code, message};
}

RNNKIT_COLD inline Status invalid(std::initializer_list<Word> words) {
  return fail(Code::kInvalidArgument, words);
}

RNNKIT_INLINE Status check_size(const char* name, Index value, Index least, Index limit) {
  if (value < least) return invalid({name, " is ", value, ", below ", least});
  if (value > limit) return fail(Code::kOverflow, {name, " is ", value, ", above ", limit});
  return {};
}

/// For an enumeration whose values run from 0 to `last`.
template <class Enum>
RNNKIT_INLINE Status check_enum(const char* name, Enum value, Enum last) {
  if (value < Enum{} || value > last) return invalid({name, " has the unknown value ", value});
  return {};
}

}  // namespace RNNKIT_ABI
}  // namespace rnnkit::detail
