// What is growing in a running process, and how long that can go on. Verdicts count in iterations; someone
// who watches a job wants seconds.
#pragma once
#include "trace/reader.h"

namespace gpumemtrace::analyzer::live {

// It points into no trace, since a job's traces need not fit in memory together.
struct Growth {
  int device;
  trace::Layer layer;
  bool is_leak;  // or else it is too early to tell
  std::string headline, place, source, holder;
  std::optional<double> bytes_per_second{};  // none while it has paused
  std::optional<int64_t> full_ns{};          // on the process's clock, with the device's other leaks
  int64_t bytes = 0, free_bytes = 0;         // so far, and the room that is left if `full_ns` is known
  int64_t largest_temporary_bytes = 0;       // of the room
  bool may_be_loading = false;               // tensors of several sizes, before any model has run
};

std::vector<Growth> find_growth(trace::Trace trace);

}  // namespace gpumemtrace::analyzer::live
