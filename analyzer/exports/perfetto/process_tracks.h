// The parts of one process's group of tracks.
#pragma once
#include "analyzer/exports/perfetto/tracks.h"
#include "analyzer/results/summary.h"
#include "trace/lists.h"

namespace gpumemtrace::analyzer::exports {

struct ProcessTracks {
  Tracks& tracks;
  Track group;
  const ProcessSummary& process;
  const trace::Trace& trace;
  trace::Lists& lists;

  // The arguments that name a line: its source, what it called, and its phase.
  Message origin_arguments(const Origin& origin, int64_t phase) const;
};

// The order of a group's tracks: what explains the run, each device's counters, its work, and its
// allocations.
enum Section : int { kMarks, kCounters, kPhases, kWork, kAllocations };
constexpr int rank_of(Section section, int device = 0, int position = 0) {
  return section << 16 | (device & 0xff) << 8 | position;  // the host is last
}

void add_memory(const ProcessTracks& out);
void add_work(const ProcessTracks& out);

}  // namespace gpumemtrace::analyzer::exports
