#include "analyzer/command/commands.h"

#include <csignal>

#include "analyzer/command/amounts.h"
#include "analyzer/command/child.h"
#include "analyzer/exports/export_file.h"
#include "analyzer/input/load.h"
#include "analyzer/live/early_warning.h"
#include "analyzer/live/live.h"
#include "analyzer/output/io/progress_bar.h"
#include "analyzer/output/json/json.h"
#include "analyzer/output/page/html.h"
#include "analyzer/output/page/page.h"
#include "analyzer/output/sections/fit.h"
#include "analyzer/output/text/text.h"
#include "analyzer/output/wording/job_words.h"
#include "analyzer/results/lean_summary.h"

namespace gpumemtrace::analyzer {
namespace {

std::optional<SimulatedGpus> gpus_of(const Options& options) {
  return options.gpus ? std::optional(parse_gpus(*options.gpus)) : std::nullopt;
}

SourceLines source_lines_of(const Options& options) {
  return options.no_source ? SourceLines::kLeftOut : SourceLines::kShown;
}

Suppressions suppressions_of(const Options& options) {
  Suppressions suppressions;
  for (const auto& file : options.suppressions) suppressions.read(file);
  return suppressions;
}

void notify_of_gaps(const Summary& summary) {
  if (summary.runs.size() > 1) notify(runs_text(summary.runs));
  for (const std::string& sentence : gap_sentences(summary)) notify(sentence);
}

// A gate cannot know which of them was meant.
bool refuses_several_runs(const std::vector<Run>& runs, const std::string& holder) {
  constexpr size_t kMostNamed = 8;
  if (runs.size() < 2) return false;
  notify(fmt::format(
      "cannot check {} runs as one: give each a folder of its own, or name one run's trace. {}{}:",
      runs.size(), holder, runs.size() > kMostNamed ? ", among others" : ""));
  for (const Run& run : std::span(runs).last(std::min(runs.size(), kMostNamed))) {
    notify(fmt::format("  {}  {}{}  {}", start_text(run), run.traces.front().string(),
                       run.traces.size() > 1 ? fmt::format(" and {} more", run.traces.size() - 1) : "",
                       run.command));
  }
  return true;
}

// What is found in part of a job is found, but part of a job cannot pass for the whole.
bool may_pass(const Options& options, const Summary& run, std::string_view name) {
  if (!run.ranks.unreadable.empty()) {
    notify(fmt::format("cannot pass {} with a trace that cannot be read: {}", name,
                       run.ranks.unreadable.front().path.string()));
  } else if (run.is_cut_short()) {
    notify(fmt::format("cannot pass {}: {}", name, cut_short_sentences(run).front()));
  } else if (!run.ranks.missing.empty() && !options.allow_missing_ranks) {
    notify(fmt::format("cannot pass {} without {}; --allow-missing-ranks checks the rest", name,
                       ranks_text(run.ranks.missing)));
  } else {
    return true;
  }
  return false;
}

void store_in_each(Job& job, const std::function<void(trace::Trace&)>& store) {
  for (trace::Trace& trace : job) {
    try {
      store(trace);
    } catch (const trace::Error& error) {
      notify(error.what());
    }
  }
}

}  // namespace

void notify(std::string_view message) {
  fputs(fmt::format("gpumemtrace: {}\n", printable(message)).c_str(), stderr);
}

Job load_recording(const Outcome& outcome) {
  // The next build replaces the binaries, and a diff then needs this run's names.
  Job job = load_job_and_store_names(outcome.traces, notify);
  store_in_each(job, [](trace::Trace& trace) { store_ending(last_child(), trace); });
  if (outcome.simulated)
    store_in_each(job, [&](trace::Trace& trace) { store_simulated_run(*outcome.simulated, trace); });
  return job;
}

int run(const Options& options) {
  const Outcome outcome = launch(options.command, options.recording, gpus_of(options), options.simulation);
  signal(SIGPIPE, SIG_IGN);
  Terminal out(stderr);
  try {
    if (outcome.traces.empty())
      throw std::runtime_error("no trace was written: no process on this host was seen to use a GPU" +
                               std::string(options.gpus ? "" : "; if it has none, add --simulate 1x24GiB"));
    const Job job = load_recording(outcome);
    out.blank();
    const Summary found = summarise(job);
    print_answer(out, found);
    if (!found.ranks.missing.empty())
      notify("`run` sees only this host's ranks. For all: gpumemtrace summary " +
             outcome.traces.front().parent_path().string());
  } catch (const std::exception& error) {
    // The exit status stays the job's.
    if (!outcome.traces.empty() || !outcome.had_disk_trouble) notify(error.what());
    if (outcome.simulated) print_fit(out, {}, evaluate_fit(*outcome.simulated, {}), Detail::kWhole);
  }
  return end_like_child(outcome.wait_status);
}

int simulate(const Options& options) {
  const Outcome outcome = launch(options.command, std::nullopt, gpus_of(options), options.simulation);
  return end_like_child(outcome.wait_status);
}

int summary(const Options& options) {
  Suppressions suppressions = suppressions_of(options);
  LeanSummary lean(options.traces, &suppressions, show_progress);
  const Summary& found = lean.summary();
  Terminal out(stdout);
  if (options.json) {
    notify_of_gaps(found);
    print_summary_json(found, suppressions);
  } else {
    options.brief ? print_verdicts(out, found, suppressions)
                  : print_summary(out, found, suppressions, options.ranks);
  }
  return kFine;
}

int leaks(const Options& options) {
  Suppressions suppressions = suppressions_of(options);
  LeanSummary lean(options.traces, &suppressions, show_progress);
  Summary& found = lean.summary();
  if (refuses_several_runs(found.runs, "The traces are of")) return kTrouble;
  std::erase_if(found.findings, [](const Finding& finding) { return finding.verdict != Verdict::kLeak; });
  Terminal out(stdout);
  options.json ? fmt::print("{}\n", leaks_json(found, suppressions)) : print_leaks(out, found, suppressions);
  if (!found.findings.empty()) return kFound;
  return may_pass(options, found, "this run") ? kFine : kTrouble;
}

int report(const Options& options) {
  ResultFile page = page_file(options.report);
  const Job job = load_job(options.traces, trace::Depth::kDetail, show_progress);
  const Summary found = summarise(job);
  notify_of_gaps(found);
  write_page(page, report_page_json(found, source_lines_of(options)));
  notify("wrote " + options.report.string());
  return kFine;
}

int diff(const Options& options) {
  const Tolerance tolerance = parse_tolerance(options.tolerance);
  if (may_mean_a_percentage(options.tolerance))
    notify(fmt::format("--tolerance {} is in bytes; a percentage is written like 5%", options.tolerance));
  const auto depth = options.diff_page.empty() ? trace::Depth::kTotals : trace::Depth::kDetail;
  const Job old_job = load_job({options.old_trace}, depth, show_progress),
            new_job = load_job({options.new_trace}, depth, show_progress);
  const bool is_old_mixed = refuses_several_runs(old_job.runs, options.old_trace.string() + " holds");
  if (refuses_several_runs(new_job.runs, options.new_trace.string() + " holds") || is_old_mixed)
    return kTrouble;
  const Summary old_run = summarise(old_job), new_run = summarise(new_job);
  for (const std::string& sentence : gap_sentences(old_run.ranks)) notify("old run: " + sentence);
  for (const std::string& sentence : gap_sentences(new_run.ranks)) notify("new run: " + sentence);
  const Diff changes = compare(old_run, new_run, tolerance);
  if (!options.diff_page.empty()) {
    ResultFile page = page_file(options.diff_page);
    write_page(page, diff_page_json(changes, source_lines_of(options)));
    notify("wrote " + options.diff_page.string());
  }
  Terminal out(stdout);
  options.json ? fmt::print("{}\n", diff_json(changes)) : print_diff(out, changes);
  if (changes.is_regression()) return kFound;
  return may_pass(options, new_run, "the new run") && may_pass(options, old_run, "the old run") ? kFine
                                                                                                : kTrouble;
}

int export_job(const Options& options) {
  const auto format = trace::named<exports::Format>(options.format);
  if (!format) throw std::runtime_error("unknown format " + options.format);
  const bool has_file = !options.exported.empty() && options.exported != "-";
  ResultFile out = exports::export_file(has_file ? options.exported : "", *format);
  const Job job = load_job(options.traces, trace::Depth::kDetail, show_progress);
  const Summary found = summarise(job);
  const exports::Request request{*format, trace::named<exports::Moment>(options.moment),
                                 trace::named<trace::Layer>(options.layer)};
  const exports::Notes notes = write_export(found, request, out);
  for (const std::string& note : notes.all()) notify(note);
  if (has_file) notify("wrote " + options.exported.string());
  return kFine;
}

int watch_job(const Options& options) {
  if (options.prometheus) {
    live::MetricsServer server(*options.prometheus);
    notify("serving " + server.url() + " until it is stopped");
    live::follow_as_metrics(options.traces, options.interval_seconds, server);
  }
  if (options.json) {
    live::follow_as_json(options.traces, options.interval_seconds);
    return kFine;
  }
  Options ended;
  ended.traces = live::follow(options.traces, options.interval_seconds);
  ended.brief = true;
  if (ended.traces.empty()) return kFine;
  // A folder with one trace can still lack ranks.
  if (options.traces.size() == 1) ended.traces = options.traces;
  return summary(ended);
}

int warn_early(const Options& options) {
  // The library cannot stop a process that is not its child, and may have to wait for it.
  constexpr unsigned kMostSeconds = 60;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGALRM, SIG_DFL);
  alarm(kMostSeconds);
  const std::string lines = live::early_warnings(options.traces.front());
  // The library is not our parent, so it is told the processor's time, in microseconds, and the end.
  fmt::print("{} {}{}", std::clock(), lines, '\0');
  return kFine;
}

int symbolize(const Options& options) {
  const Job job = load_job_and_store_names(
      options.traces, [](std::string_view cause) { throw std::runtime_error(std::string(cause)); });
  for (const trace::Trace& trace : job) {
    for (const trace::Notice& notice : trace.notices) notify(notice.text);
    notify("stored the native names in " + trace.path.string());
  }
  for (const Unreadable& file : job.unreadable) notify(file.message);
  return job.unreadable.empty() ? kFine : kTrouble;
}

int lib(const Options&) {
  fmt::print("{}\n", preload_library().string());
  return kFine;
}

}  // namespace gpumemtrace::analyzer
