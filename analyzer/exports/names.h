// What the exports call processes, devices and stacks.
#pragma once
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer::exports {

// No two of a job are alike: "rank 3", or "pid 4711" where ranks do not tell them apart.
std::string process_name(const Summary& summary, const ProcessSummary& process);

// "GPU 0", "host"
std::string device_name(int device);

// Innermost first: the native frames, then Python's.
std::vector<const trace::Frame*> whole_stack(const trace::Trace& trace, int64_t stack, int64_t native_stack);

}  // namespace gpumemtrace::analyzer::exports
