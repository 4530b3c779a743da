// What `live --json` prints for each update: `LiveUpdate` in analyzer/output/schema.json.
#pragma once
#include "analyzer/live/job_status.h"

namespace gpumemtrace::analyzer::live {

std::string json_line(const JobStatus& job_status, bool has_ended);

}  // namespace gpumemtrace::analyzer::live
