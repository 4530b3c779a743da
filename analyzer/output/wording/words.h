// The phrases that text and JSON have in common.
#pragma once
#include <string>

#include "analyzer/model/account.h"
#include "analyzer/model/quantities.h"
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

std::string capitalised(std::string text);

// "GPU 0", "GPU 0 of rank 3", "the host"
std::string device_text(std::optional<int64_t> rank, int device);

std::string_view noun_of(Verdict verdict);

// " in eval", " in Accelerator.save_state"; empty if there is no phase.
std::string phase_text(const trace::Trace& trace, int64_t phase, trace::Stage stage = trace::Stage::kNone);

// "32 MiB", "the memory that cuModuleLoad needs"
std::string request_text(const Request& request);

// "the host", "the cgroup"
const char* owner_of_limit(const trace::HostMemory& memory);

// The path or, where no variable holds the memory, what does. The note says how, and may be empty.
std::string holder_text(const Holder& holder);
std::string holder_note(const Holder& holder);
// Where no holder is known, what memory of that age is.
std::string holder_text(const AgedHolder& holder);

// Empty where there is nothing to say. A moment is "in eval, batch 61" or the like.
std::string moment_text(const trace::Trace& trace, const FailureSummary& failure);
std::string shape_text(const trace::Trace& trace, const FailureSummary& failure);
std::string set_up_text(const SetUp& set_up);

// "478,720 tokens"
std::string tokens_text(int64_t tokens);

}  // namespace gpumemtrace::analyzer
