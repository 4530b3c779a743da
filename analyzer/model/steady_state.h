// The level that a device's main loop had settled at before some moment.
#pragma once
#include "analyzer/model/history.h"
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

struct SteadyState {
  trace::Category category = trace::Category::kOther;
  int64_t peak_bytes = 0;  // of a usual iteration
  int64_t iterations = 0;
  int64_t last_ns = 0;  // when it was last seen whole
};

// Whether that part of the site's history is work of one of the job's loops.
bool is_looping(const trace::Trace& trace, const trace::Site& site, History history);

// None if no loop had iterated a few times by then. With `also_after`, later iterations count too, and the
// very highest are left out.
std::optional<SteadyState> steady_state(const trace::Trace& trace, int device, int64_t time_ns,
                                        bool also_after);

// What `shares` hold beyond their usual part in that state.
std::vector<Share> excess_of(const trace::Trace& trace, const SteadyState& steady,
                             const std::vector<Share>& shares);

}  // namespace gpumemtrace::analyzer
