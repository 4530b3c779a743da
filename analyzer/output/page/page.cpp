#include "analyzer/output/page/page.h"

#include "analyzer/output/cupti.h"
#include "analyzer/output/json_parts.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;

Json run_json(const Summary& summary) {
  Json timelines = Json::array();
  for (const ProcessSummary& process : summary.processes) {
    std::map<std::pair<int, Layer>, Json> series;
    for (const trace::TimelineWindow& window : process.trace->timeline) {
      Json& columns = series[{window.device, window.layer}];
      columns["start_seconds"].push_back(seconds(window.start_ns));
      columns["end_seconds"].push_back(seconds(window.end_ns));
      columns["least_bytes"].push_back(window.least_bytes);
      columns["greatest_bytes"].push_back(window.greatest_bytes);
      columns["last_bytes"].push_back(window.last_bytes);
    }
    for (const auto& [key, columns] : series) {
      timelines.push_back(joined({{"process_index", process.index},
                                  {"device", device_json(key.first)},
                                  {"layer", name_of(key.second)}},
                                 columns));
    }
  }
  return joined({{"summary", to_json(summary)}, {"timelines", timelines}}, cupti_page_json(summary));
}

}  // namespace

std::string report_page_json(const Summary& summary) {
  return dump({{"kind", "report"}, {"run", run_json(summary)}}, -1);
}

std::string diff_page_json(const Diff& diff) {
  return dump({{"kind", "diff"},
               {"diff", to_json(diff)},
               {"old", run_json(diff.old_run)},
               {"new", run_json(diff.new_run)}},
              -1);
}

}  // namespace gpumemtrace::analyzer
