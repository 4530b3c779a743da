#include "analyzer/exports/export.h"

#include <fmt/format.h>

#include "analyzer/exports/names.h"
#include "analyzer/output/wording/job_words.h"

namespace gpumemtrace::analyzer::exports {
namespace {

void check_request(const Summary& summary, const Request& request) {
  if (request.moment && request.format == Format::kPerfetto)
    throw std::runtime_error("--at is for snapshot and folded: perfetto holds the whole run");
  if (request.layer && request.format != Format::kFolded)
    throw std::runtime_error("--layer is for folded only");
  if (request.moment == Moment::kFailure && std::ranges::none_of(summary.processes, failure_of))
    throw std::runtime_error("--at failure: the job had no out-of-memory error");
}

}  // namespace

Notes::Notes(const Summary& summary) : summary_(summary) {
  if (summary.is_simulated()) add("this run was simulated");
  if (summary.runs.size() > 1) add(runs_text(summary.runs));
  for (const std::string& gap : gap_sentences(summary)) add(gap);
  if (!summary.ranks.failed_attempts.empty())
    add(failed_attempt_text(summary, summary.ranks.failed_attempts.back()));
  for (const ProcessSummary& process : summary.processes) {
    if (process.trace->running) add(process, "the job is still running, so this is its trace so far");
    for (const std::string& note : process.notes) add(process, note);
  }
}

std::vector<size_t>& Notes::processes_of(std::string_view note) {
  const auto known = std::ranges::find_if(notes_, [&](const auto& entry) { return entry.first == note; });
  return known == notes_.end() ? notes_.emplace_back(note, std::vector<size_t>()).second : known->second;
}

void Notes::add(const ProcessSummary& process, std::string_view note) {
  std::vector<size_t>& processes = processes_of(note);
  if (summary_.processes.size() > 1 && !std::ranges::count(processes, process.index))
    processes.push_back(process.index);
}

std::vector<std::string> Notes::all() const {
  std::vector<std::string> texts;
  texts.reserve(notes_.size());
  for (const auto& [note, processes] : notes_) {
    const std::string about = processes.size() == 1
                                  ? process_name(summary_, summary_.processes[processes.front()])
                                  : processes_text(summary_, processes);
    texts.push_back(processes.empty() ? note : fmt::format("{}: {}", about, note));
  }
  return texts;
}

Notes write_export(const Summary& summary, const Request& request, ResultFile& out) {
  check_request(summary, request);
  Notes notes(summary);
  for (const ProcessSummary& process : summary.processes) {
    if (request.moment == Moment::kFailure && !failure_of(process))
      notes.add(process, "left out, since it had no out-of-memory error");
  }
  if (request.format != Format::kFolded) out.refuse_terminal();
  switch (request.format) {
    case Format::kPerfetto:
      write_perfetto(summary, notes, out);
      break;
    case Format::kSnapshot:
      write_snapshot(summary, request.moment, notes, out);
      break;
    case Format::kFolded:
      write_folded(summary, request.moment.value_or(Moment::kPeak), request.layer, notes, out);
      break;
  }
  out.finish();
  return notes;
}

}  // namespace gpumemtrace::analyzer::exports
