// Plays a snapshot to the recorder's ledger, as the hooks would have, so that it is folded like any job.
#pragma once
#include "analyzer/snapshots/snapshot.h"

namespace gpumemtrace::analyzer::snapshots {

// Throws trace::Error, with the cause.
trace::Rows replay(Snapshot snapshot);

}  // namespace gpumemtrace::analyzer::snapshots
