// What each remedy would do to the tensors of an iteration. One that is in force, or does not apply, does
// nothing.
#pragma once
#include "analyzer/model/iteration.h"
#include "analyzer/verdicts/remedy.h"

namespace gpumemtrace::analyzer {

// What is known of the job as a whole.
struct Setting {
  const trace::Trace& trace;
  const Facts& facts;
  const Iteration& highest;
  int64_t request_bytes = 0;  // that was refused

  bool trains() const { return facts.text("optimizer") || trace.process.progress.backwards > 0; }
  int64_t ranks() const { return facts.number("shard_ranks").value_or(1); }
};

struct Change {
  RemedyId remedy;
  void (*apply)(const Setting&, Iteration&);
};

// In an order in which they can be applied one after another.
std::span<const Change> all_changes();

}  // namespace gpumemtrace::analyzer
