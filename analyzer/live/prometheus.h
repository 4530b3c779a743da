// A job's figures in Prometheus's text format. docs/reference/metrics.md lists them, with their bounds.
#pragma once
#include "analyzer/live/watch.h"

namespace gpumemtrace::analyzer::live {

std::string prometheus_text(const Watch& watch);

}  // namespace gpumemtrace::analyzer::live
