// The labels and comparisons that the terminal also has, so that the viewer need not make its own.
#pragma once
#include "analyzer/output/sections/json_parts.h"

namespace gpumemtrace::analyzer {

// Of every layer and kind.
Json labels_json();
Json finding_labels_json(const Summary& summary, const Finding& finding);
Json growth_labels_json(const Summary& summary, const Finding& growth);
// Null unless there are two GPUs to compare.
Json gpu_comparison_json(const Summary& summary);

}  // namespace gpumemtrace::analyzer
