// Infers from a history's stacks what the agent would have reported: the calls of models, of backward and of
// other operations. What piles up within one call is no growth.
#pragma once
#include "analyzer/snapshots/snapshot.h"

namespace gpumemtrace::analyzer::snapshots {

// Also gives a stack to each request that has none.
void mark_calls(Snapshot& snapshot, Device& device);

}  // namespace gpumemtrace::analyzer::snapshots
