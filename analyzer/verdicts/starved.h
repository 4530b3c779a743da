// The driver refused a caller other than PyTorch's allocator, and the job did not go on.
#pragma once
#include "analyzer/verdicts/finding.h"

namespace gpumemtrace::analyzer {

// `starved` if PyTorch's cache had what was lacking lying idle, and otherwise `does-not-fit`.
Finding explain_refusal(const trace::Trace& trace, const FailureSummary& failure);

}  // namespace gpumemtrace::analyzer
