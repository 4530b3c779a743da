#include "analyzer/output/page/page.h"

#include "analyzer/output/cupti.h"
#include "analyzer/output/page/histories.h"
#include "analyzer/output/page/series.h"

namespace gpumemtrace::analyzer {
namespace {

Json run_json(const Summary& summary, int runs) {
  return joined(
      joined(joined({{"summary", to_json(summary)}}, series_json(summary, runs)), cupti_page_json(summary)),
      histories_json(summary, runs));
}

// A diff matches lines by their text, so it is taken out last.
void remove_source(Json& json) {
  if (!json.is_structured()) return;
  if (json.contains("source")) json["source"] = nullptr;
  for (Json& part : json) remove_source(part);
}

std::string page_text(Json page, SourceLines source) {
  if (source == SourceLines::kLeftOut) remove_source(page);
  return dump(page, -1);
}

}  // namespace

std::string report_page_json(const Summary& summary, SourceLines source) {
  return page_text({{"kind", "report"}, {"run", run_json(summary, 1)}}, source);
}

std::string diff_page_json(const Diff& diff, SourceLines source) {
  return page_text({{"kind", "diff"},
                    {"diff", to_json(diff)},
                    {"old", run_json(diff.old_run, 2)},
                    {"new", run_json(diff.new_run, 2)}},
                   source);
}

}  // namespace gpumemtrace::analyzer
