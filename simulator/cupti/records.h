// Activity records, in the revisions of the CUPTI that is being built.
#pragma once

#include <cupti_activity.h>

#include <cstddef>
#include <cstdint>

#include "simulator/cupti/activity_buffers.h"
#include "simulator/machine/activity.h"

namespace simulator {

CUpti_ActivityKind record_kind(const Activity& activity);
void append_record(ActivityBuffers& buffers, const Activity& activity, uint64_t time);

// Zero for a kind that is never written.
size_t record_size(CUpti_ActivityKind kind);

}  // namespace simulator
