// Whether this copy of CUPTI is attached to the driver. Its first use attaches it, until cuptiFinalize.
#pragma once

#include <cupti_result.h>

namespace simulator {

// Fails while another copy is attached.
CUptiResult attach();
bool is_attached();

}  // namespace simulator
