// Checks that a call is refused with a Status that names the cause, and writes nothing.
#pragma once

#include <functional>
#include <limits>
#include <vector>

#include <gtest/gtest.h>

#include "support/call.hpp"

namespace rnnkit::test {

using Args = Arguments<float>;
using Spoil = std::function<void(Args&)>;
using Entries = std::vector<Entry>;

inline constexpr Code kInvalid = Code::kInvalidArgument;
/// Of the valid call that is spoiled.
inline constexpr Shape kShape{3, 2, 5, 7, 2};
inline constexpr Index kHuge = std::numeric_limits<Index>::max();

/// The entries that take each kind of argument.
Entries with_a_config();
Entries with_a_batch();
Entries with_params();
Entries with_a_reserve();

void expect_status(const Status& status, Code code, const char* cause);

/// Gives each entry valid arguments but for what `spoil` does to them.
void expect_refused(const Entries& entries, Code code, const char* cause, const Spoil& spoil,
                    const Case& problem = make_case(Cell::kLstm, kShape));

void expect_refused(Entry entry, Code code, const char* cause, const Spoil& spoil,
                    const Example& example, const Options& options);

/// By every call, by check() and by the size functions.
void expect_config_refused(const Config& config, Code code, const char* cause);
void expect_batch_refused(const Batch& batch, Code code, const char* cause);

template <class Field>
void expect_field_refused(Field Config::*field, Field value, Code code, const char* cause,
                          Cell cell = Cell::kLstm) {
  Config config = make_case(cell, kShape).config;
  config.*field = value;
  expect_config_refused(config, code, cause);
}

/// Makes each field invalid in turn, for each entry that reads it.
void expect_every_fault_refused(const Case& problem);

/// Draws a valid call on the example and makes one of its fields invalid. The call must be refused
/// with a Status that names the field, and write nothing. Then the same again, with a narrow
/// precision and checkpoints.
void expect_random_fault_refused(const Example& example, unsigned seed);

}  // namespace rnnkit::test
