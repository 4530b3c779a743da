// Decides whether to use CUPTI, and which library of it.
#pragma once
#include "preload/recorder/settings.h"

namespace gpumemtrace::recorder {

// CUPTI calls the driver and so our hooks, which must find the recording by then.
void start_cupti(const Settings& settings, int64_t elapsed_ns);

}  // namespace gpumemtrace::recorder
