// The sum that adds up to nvidia-smi's figure, as text and JSON.
#pragma once
#include "analyzer/output/io/terminal.h"
#include "analyzer/output/sections/json_parts.h"

namespace gpumemtrace::analyzer {

Json sum_json(const Summary& summary, const ProcessSummary& process, const std::optional<Sum>& sum);

struct SumColumn {
  const char* title;
  const Sum* sum;
};
// The first column's lines and notes stand for all.
void print_sums(Terminal& out, const trace::Trace& trace, const std::vector<SumColumn>& columns);

}  // namespace gpumemtrace::analyzer
