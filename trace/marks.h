// The names that tell what the job marked for itself from other phases.
#pragma once
#include <string_view>

namespace gpumemtrace::trace {

// A moment is stored as a range of no length.
constexpr std::string_view kMarkPrefix = "mark: ";
constexpr char kJobsStepName[] = "gpumemtrace.step";

}  // namespace gpumemtrace::trace
