// Shows on a terminal's stderr how far the reading of many traces has come, and leaves nothing behind.
#pragma once
#include <cstddef>

namespace gpumemtrace::analyzer {

// An OnProgress. It does nothing for a few traces, nor where stderr is no terminal.
void show_progress(size_t done, size_t all);

}  // namespace gpumemtrace::analyzer
