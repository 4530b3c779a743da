// The JSON of a job's processes taken together.
#pragma once
#include "analyzer/output/sections/json_parts.h"

namespace gpumemtrace::analyzer {

Json job_json(const Summary& summary);

}  // namespace gpumemtrace::analyzer
