#include "analyzer/output/json/ranks.h"

#include "analyzer/output/job_words.h"

namespace gpumemtrace::analyzer {

Json job_json(const Summary& summary) {
  const Ranks& ranks = summary.ranks;
  const auto rank_json = [&](size_t index) { return or_null(summary.processes[index].trace->process.rank); };
  const auto file_json = [](const Unreadable& file) {
    return Json{{"trace", file.path.string()}, {"message", file.message}};
  };
  const auto collapse_json = [&](const Collapse& collapse) {
    return Json{{"attempt", collapse.attempt},
                {"process_index", or_null(collapse.first)},
                {"first_rank", collapse.first ? rank_json(*collapse.first) : Json()},
                {"certain", collapse.is_certain},
                {"also_out_of_memory", array_of(collapse.out_of_memory, rank_json)},
                {"also_died", array_of(collapse.others, rank_json)},
                {"text", collapse_text(summary, collapse)}};
  };
  const auto odd_json = [&](const OddRank& odd) {
    return joined({{"process_index", odd.process},
                   {"rank", rank_json(odd.process)},
                   {"peak_bytes", odd.peak_bytes},
                   {"line_difference_bytes", odd.line.main_frame() ? Json(odd.line.bytes) : Json()}},
                  place_json(odd.line));
  };
  const auto spread_json = [&](const PeakSpread& spread) {
    return Json{{"layer", name_of(spread.layer)},
                {"least_bytes", spread.least_bytes},
                {"median_bytes", spread.median_bytes},
                {"greatest_bytes", spread.greatest_bytes},
                {"odd_ranks", array_of(spread.odd, odd_json)}};
  };
  const auto run_json = [](const Run& run) {
    return Json{
        {"started", start_text(run)},
        {"command", run.command},
        {"traces", array_of(run.traces, [](const std::filesystem::path& path) { return path.string(); })}};
  };
  const auto earlier_runs = std::span(summary.runs).first(std::max<size_t>(summary.runs.size(), 1) - 1);
  return {{"world_size", or_null(ranks.world_size)},
          {"hosts", ranks.hosts},
          {"attempts", ranks.attempts},
          {"complete", summary.is_whole()},
          {"missing_ranks", ranks.missing},
          {"unreadable", array_of(ranks.unreadable, file_json)},
          {"failed_processes", summary.unfinished.failed},
          {"stopped_recordings", summary.unfinished.stopped},
          {"gaps", gap_sentences(summary)},
          {"earlier_runs", array_of(earlier_runs, run_json)},
          {"runs_text", earlier_runs.empty() ? Json() : Json(runs_text(summary.runs))},
          {"failed_attempts", array_of(ranks.collapses, collapse_json)},
          {"peaks", ranks.peaks ? spread_json(*ranks.peaks) : Json()}};
}

}  // namespace gpumemtrace::analyzer
