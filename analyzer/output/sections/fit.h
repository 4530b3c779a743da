// "Will it fit?", as text and as JSON.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include "analyzer/output/io/terminal.h"
#include "analyzer/results/fit.h"

namespace gpumemtrace::analyzer {

void print_fit(Terminal& out, const Summary& summary, const Fit& fit, Detail detail);

// Null unless a trace comes from `run --simulate`.
nlohmann::ordered_json fit_json(const Summary& summary);

}  // namespace gpumemtrace::analyzer
