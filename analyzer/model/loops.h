// The job's loops: what a site left over in each, and what a person calls an iteration.
#pragma once
#include "analyzer/model/history.h"

namespace gpumemtrace::analyzer {

// One site's history over one loop. trace/loops.sql explains the rows.
struct LoopHistory {
  trace::Loop loop{};  // Its id is 0 if it was inferred from recurrence.
  trace::SiteLoop summary{};
  std::vector<trace::LoopWindow> windows{};

  // Of an inferred loop, whose rows count the site's hits.
  double iterations_per_hit = 1;
  bool may_be_one_call = false, slows_down = false;
};

// In each recorded loop in which the site has risen twice, the outermost first.
std::vector<LoopHistory> loop_histories_of(const trace::Trace& trace, const trace::Site& site);

// The iteration that was under way.
int64_t iteration_at(const trace::Trace& trace, const LoopHistory& history, int64_t time_ns);

// Null for a loop that was inferred.
const trace::Frame* statement_of(const trace::Trace& trace, const trace::Loop& loop);

enum class Unit : uint8_t { kIteration, kStep, kBatch, kToken, kCall };
constexpr auto names_of(Unit) { return trace::names("iteration", "step", "batch", "token", "call"); }

struct NamedLoop {
  int64_t id = 0;
  const trace::Frame* statement = nullptr;
  Unit unit = Unit::kIteration;
  std::string callee{};  // of Unit::kCall
};

// The site is one that allocates in it.
NamedLoop name_loop(const trace::Trace& trace, const trace::Loop& loop, const trace::Site& site);

}  // namespace gpumemtrace::analyzer
