// Decides whether to use CUPTI, and which library of it.
#pragma once
#include "preload/metadata/settings.h"

namespace gpumemtrace::recorder {

// CUPTI calls the driver and so our hooks, which must find the recording by then. False if it does not
// collect.
bool start_cupti(const Settings& settings, int64_t elapsed_ns);

// Whether we have used a copy of CUPTI, and the function is not in it.
bool is_in_another_cupti(const void* function) noexcept;

}  // namespace gpumemtrace::recorder
