// What the report is drawn from. viewer/src/model/page.ts and detail.ts declare the fields.
#pragma once
#include <string>

#include "analyzer/results/diff.h"

namespace gpumemtrace::analyzer {

std::string report_page_json(const Summary& summary);
std::string diff_page_json(const Diff& diff);

}  // namespace gpumemtrace::analyzer
