// The names of ranges, of which a job can make up any number. Any thread may ask, and none waits.
#pragma once
#include <string_view>

#include "trace/phase.h"

namespace gpumemtrace::hooks {

// No more of a name is read.
constexpr size_t kLongestRangeText = 200;

// Names that differ only in numbers and hexadecimal ids are one. Beyond a bound, all new ones are.
const trace::RangeName& range_named(std::string_view text) noexcept;

// For our own API, where "stage 1" and "stage 2" are two names. Only beyond a bound are they treated as
// above.
const trace::RangeName& phase_named(std::string_view text) noexcept;

}  // namespace gpumemtrace::hooks
