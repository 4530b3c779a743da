// When a process's iterations began, for an axis that does not depend on the machine's speed.
#pragma once
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

struct Pace {
  std::string meaning;
  std::vector<trace::Batch> marks;  // rising in number; in a long job, every so many
};

// Batches where the job calls a model, and otherwise the turns of its main loop, if it has one.
std::optional<Pace> pace_of(const Summary& summary, const ProcessSummary& process);

}  // namespace gpumemtrace::analyzer
