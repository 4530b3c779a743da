// What `live --json` prints for each update: `LiveUpdate` in analyzer/output/schema.json.
#pragma once
#include "analyzer/live/standing.h"

namespace gpumemtrace::analyzer::live {

std::string json_line(const Standing& standing, bool has_ended);

}  // namespace gpumemtrace::analyzer::live
