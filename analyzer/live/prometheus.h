// A job's figures in Prometheus's text format. docs/metrics.md lists the metrics, and bounds their series.
#pragma once
#include "analyzer/live/watch.h"

namespace gpumemtrace::analyzer::live {

std::string prometheus_text(const Watch& watch);

}  // namespace gpumemtrace::analyzer::live
