#include "analyzer/output/page/conclusions.h"

#include "analyzer/output/wording/labels.h"
#include "analyzer/output/wording/words.h"
#include "analyzer/results/gpu_comparison.h"

namespace gpumemtrace::analyzer {
namespace {

template <class Named>
Json all_labels_json() {
  Json json;
  for (size_t index = 0; index < names_of(Named{}).size(); ++index) {
    const auto named = static_cast<Named>(index);
    const auto [name, meaning] = label_of(named);
    json[std::string(name_of(named))] = {{"name", capitalised(std::string(name))}, {"meaning", meaning}};
  }
  return json;
}

Json compared_peaks_json(const ComparedPeaks& compared, std::string_view what) {
  const auto& [middle, is_even, odd] = compared.outliers;
  return {{"what", what}, {"peaks", compared.peaks}, {"middle", middle}, {"even", is_even}, {"odd", odd}};
}

}  // namespace

Json labels_json() {
  return {{"layers", all_labels_json<trace::Layer>()},
          {"kinds", all_labels_json<trace::Kind>()},
          {"ages", all_labels_json<Age>()}};
}

Json finding_labels_json(const Summary& summary, const Finding& finding) {
  const auto [name, meaning] = label_of(finding.verdict);
  return {{"name", name},
          {"meaning", is_alarm(finding) ? meaning : "This is advice only: the job may need this memory."},
          {"alarm", is_alarm(finding)},
          {"lines", lines_label(finding).whole},
          {"missing_holder", missing_holder_text(summary, finding)}};
}

Json growth_labels_json(const Summary& summary, const Finding& growth) {
  return joined(finding_labels_json(summary, growth),
                {{"name", "growing"},
                 {"meaning", growth.is_in_doubt() ? "This run does not show whether it is a leak."
                                                  : "This is not counted as a leak."},
                 {"alarm", false}});
}

Json gpu_comparison_json(const Summary& summary) {
  const std::optional<GpuComparison> comparison = compare_gpus(summary);
  if (!comparison) return nullptr;
  const auto place_of = [](const Owner& gpu) {
    return Json{{"process_index", gpu.process}, {"device", gpu.device}};
  };
  return {{"gpus", array_of(comparison->gpus, place_of)},
          {"idle", array_of(comparison->idle, place_of)},
          {"layer", name_of(comparison->layer)},
          {"in_layer", compared_peaks_json(comparison->in_layer, compared_text(comparison->layer))},
          {"whole", compared_peaks_json(comparison->whole, "memory in all")}};
}

}  // namespace gpumemtrace::analyzer
