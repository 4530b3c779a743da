// What CUPTI adds to the summary, as text and JSON.
#pragma once
#include "analyzer/output/io/terminal.h"
#include "analyzer/output/sections/json_parts.h"

namespace gpumemtrace::analyzer {

Json cupti_json(const trace::Trace& trace);
void print_cupti(Terminal& out, const trace::Trace& trace);

// The members that only the report's page gets.
Json cupti_page_json(const Summary& summary);

}  // namespace gpumemtrace::analyzer
