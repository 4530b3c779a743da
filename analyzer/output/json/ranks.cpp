#include "analyzer/output/json/ranks.h"

#include "analyzer/output/wording/job_words.h"

namespace gpumemtrace::analyzer {

Json job_json(const Summary& summary) {
  const Ranks& ranks = summary.ranks;
  const auto rank_json = [&](size_t index) { return or_null(summary.processes[index].trace->process.rank); };
  const auto file_json = [](const Unreadable& file) {
    return Json{{"trace", file.path.string()}, {"message", file.message}};
  };
  const auto failed_attempt_json = [&](const FailedAttempt& failed) {
    return Json{{"attempt", failed.attempt},
                {"process_index", or_null(failed.first)},
                {"first_rank", failed.first ? rank_json(*failed.first) : Json()},
                {"certain", failed.is_certain},
                {"also_out_of_memory", array_of(failed.out_of_memory, rank_json)},
                {"also_died", array_of(failed.others, rank_json)},
                {"text", failed_attempt_text(summary, failed)}};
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
          {"failed_attempts", array_of(ranks.failed_attempts, failed_attempt_json)},
          {"peaks", ranks.peaks ? spread_json(*ranks.peaks) : Json()}};
}

}  // namespace gpumemtrace::analyzer
