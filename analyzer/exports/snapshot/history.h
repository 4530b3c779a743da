// Plays a device's history into an allocator, up to a moment.
#pragma once
#include "analyzer/exports/moment.h"
#include "analyzer/exports/snapshot/allocator.h"
#include "trace/lists.h"

namespace gpumemtrace::analyzer::exports {

struct Playback {
  const ProcessSummary& process;
  int device;
  trace::Layer layer;  // of the blocks
  Moment moment;
  // Called before each change, with its time.
  std::function<void(int64_t time_ns)> advance;

  int64_t end_ns() const { return time_at(process, device, layer, moment); }
};

// From a full trace's events.
void play_events(const Playback& playback, trace::Lists& lists, Allocator& allocator);

// From a folded trace's slices. Returns whether it ends in real segments.
bool play_slices(const Playback& playback, Allocator& allocator);

}  // namespace gpumemtrace::analyzer::exports
