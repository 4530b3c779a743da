#pragma once

#include <cuda.h>

namespace simulator {

// For a form of a call that a real driver would take.
CUresult unimplemented(const char* what);

// The same for a query, which counts against the answer only if the job then fails.
CUresult unanswered(const char* query);

}  // namespace simulator
