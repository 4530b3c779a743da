// What a snapshot's history leaves unsaid: the state in which it began, and the sizes of its blocks.
#pragma once
#include "analyzer/snapshots/snapshot.h"

namespace gpumemtrace::analyzer::snapshots {

using PlacedSegments = std::vector<std::pair<int64_t, Segment>>;

// The pages of an expandable segment are unmapped in other groups than they were mapped in.
struct Cut {
  PlacedSegments removed;  // all that shared a byte with the range
  PlacedSegments kept;     // their parts outside it
};
Cut cut_out(State& state, int64_t address, int64_t bytes);

// The history has what was asked for. This is the block that PyTorch made of it, and counts as allocated.
int64_t block_bytes(const State& state, const Settings& settings, int64_t address, int64_t requested);

// Whether the history has any, since `skip_actions` can leave a kind out.
bool tells_of(const Device& device, Word action);

// Undoes the history, from the end, and returns the state in which it began. The entries of blocks that last
// until the end are given their real sizes.
State rewind(Snapshot& snapshot, Device& device);

}  // namespace gpumemtrace::analyzer::snapshots
