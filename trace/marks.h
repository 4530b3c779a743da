// A moment that the job has named is stored as a range of no length, and told by its name.
#pragma once
#include <string_view>

namespace gpumemtrace::trace {

constexpr std::string_view kMarkPrefix = "mark: ";

}  // namespace gpumemtrace::trace
