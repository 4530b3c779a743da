// When one phase's calls ran, in a bounded number of spans.
#pragma once
#include <vector>

#include "trace/rows.h"

namespace gpumemtrace::aggregate {

class PhaseSpans {
 public:
  static constexpr size_t kMostSpans = 256;

  // Calls that overlap, as on several threads, make one span.
  void begin(int64_t time_ns, bool is_new_call);
  void end(int64_t time_ns);
  void take_changes(int64_t phase, int64_t now_ns, std::vector<trace::PhaseSpan>& out);

 private:
  void append(const trace::PhaseSpan& next);

  std::vector<trace::PhaseSpan> spans_;
  trace::PhaseSpan open_;
  int64_t depth_ = 0, longest_merged_ns_ = 0;
  size_t first_unwritten_ = 0;
};

}  // namespace gpumemtrace::aggregate
