// Finds the sites that grow, the loop that each grows in, and the shape of that growth.
#pragma once
#include "analyzer/model/holders.h"
#include "analyzer/model/trend.h"

namespace gpumemtrace::analyzer {

// docs/reference/verdicts.md has the table. What is flat, a step or the job's set-up has no shape.
enum class GrowthShape : uint8_t {
  kRising,
  kUntilFull,     // It was rising when memory ran out.
  kBounded,       // Its container has a limit.
  kFollowsInput,  // as many blocks as before, sized by ever larger inputs
  kPlateau,       // It stopped by itself, and stayed.
  kSlowing,
  kGathered,     // The job gave it back, and went on.
  kForBackward,  // a graph that a backward pass uses
  kTooShort,     // too few rises, or too uneven, to tell
  kMaybeOneCall  // Nothing else was done meanwhile, so it may be one statement's.
};
constexpr auto names_of(GrowthShape) {
  return trace::names("rising", "until-full", "bounded", "follows-input", "plateau", "slowing", "gathered",
                      "for-backward", "too-short", "maybe-one-call");
}

struct Growth {
  const trace::Site* site;
  trace::Loop loop;
  Trend trend;
  GrowthShape shape;
  Holder holder;                            // the largest; empty if none is known
  const trace::Failure* failure = nullptr;  // that it was rising at
  int64_t full_bytes = 0;                   // of a bounded one

  // Whether it keeps far more than the job can see: a view's base, a graph, a traceback or garbage.
  bool is_hidden() const;
};

// `fatal` is the failure that the process did not survive, or null.
std::vector<Growth> find_growth(const trace::Trace& trace, const trace::Failure* fatal);

}  // namespace gpumemtrace::analyzer
