#include "analyzer/model/simulated_run.h"

#include <fmt/ranges.h>

#include <fstream>
#include <sstream>

#include "analyzer/model/ending.h"
#include "analyzer/model/facts.h"
#include "analyzer/model/guesses.h"
#include "trace/database.h"

namespace gpumemtrace::analyzer {
namespace {

// More would tell no more, and a made-up trace could have millions.
constexpr size_t kMostListed = 32;

struct List {
  const char* kind;
  trace::FactName fact;
  std::set<std::string> SimulatedRun::* lines;
};
constexpr List kLists[] = {{"unimplemented", "simulated_unimplemented", &SimulatedRun::unimplemented},
                           {"unanswered", "simulated_unanswered", &SimulatedRun::unanswered},
                           {"shortcut", "simulated_shortcuts", &SimulatedRun::shortcuts},
                           {"guess", "simulated_guesses", &SimulatedRun::guesses}};

std::string as_lines(const auto& items) { return fmt::format("{}", fmt::join(items, "\n")); }

std::vector<std::string> lines_of_fact(const Facts& facts, trace::FactName name) {
  std::vector<std::string> lines;
  std::istringstream text(facts.text(name).value_or(""));
  for (std::string line; lines.size() < kMostListed && std::getline(text, line);) lines.push_back(line);
  return lines;
}

}  // namespace

void read_simulator_log(const std::filesystem::path& log, SimulatedRun& run) {
  std::ifstream file(log);
  std::map<size_t, int64_t> spared;
  for (std::string kind, rest; file >> kind && std::getline(file >> std::ws, rest);) {
    if (kind == "guess") rest = stack_of(guess_in(rest));
    for (const List& list : kLists) {
      if (kind == list.kind && !rest.empty() && (run.*list.lines).size() < kMostListed)
        (run.*list.lines).insert(rest);
    }
    if (kind == "no-code") run.no_code = rest;
    if (kind == "rank") run.played_rank = strtoll(rest.c_str(), nullptr, 10);
    size_t owner = 0;
    int64_t bytes = 0;
    if (!(std::istringstream(rest) >> owner >> bytes)) continue;
    if (kind == "peak" && owner < run.peak_bytes.size())
      run.peak_bytes[owner] = std::max(run.peak_bytes[owner], bytes);
    if (kind == "host") spared[owner] = std::max(spared[owner], bytes);
  }
  for (const auto& [process, bytes] : spared) run.spared_host_bytes += bytes;
}

void store_simulated_run(const SimulatedRun& run, trace::Trace& trace) try {
  std::vector<trace::Fact> facts{
      trace::lasting_fact("simulated_gpus", run.gpus),
      trace::lasting_fact("simulated_capacity_bytes", std::to_string(run.capacity_bytes)),
      trace::lasting_fact("simulated_peak_bytes", as_lines(run.peak_bytes)),
      trace::lasting_fact("simulated_traces", std::to_string(run.traces)),
      trace::lasting_fact("simulated_bad_ending", run.bad_ending),
      trace::lasting_fact("simulated_no_code", run.no_code),
      trace::lasting_fact("simulated_spared_host_bytes", std::to_string(run.spared_host_bytes)),
      trace::lasting_fact("simulated_rank", run.played_rank ? std::to_string(*run.played_rank) : "")};
  for (const List& list : kLists) facts.push_back(trace::lasting_fact(list.fact, as_lines(run.*list.lines)));
  store_facts(facts, trace);
} catch (const std::runtime_error& error) {
  throw trace::Error("cannot store whether the job fits in " + trace.path.string() + ": " + error.what());
}

std::optional<SimulatedRun> simulated_run_of(const trace::Trace& trace) {
  const Facts facts(trace, trace::kNoFailure);
  const auto gpus = facts.text("simulated_gpus");
  if (!gpus) return std::nullopt;
  SimulatedRun run{.gpus = *gpus,
                   .capacity_bytes = facts.number("simulated_capacity_bytes").value_or(0),
                   .traces = facts.number("simulated_traces").value_or(0),
                   .bad_ending = facts.text("simulated_bad_ending").value_or(""),
                   .no_code = facts.text("simulated_no_code").value_or(""),
                   .spared_host_bytes = facts.number("simulated_spared_host_bytes").value_or(0),
                   .played_rank = facts.number("simulated_rank")};
  for (const std::string& peak : lines_of_fact(facts, "simulated_peak_bytes"))
    run.peak_bytes.push_back(std::clamp<int64_t>(strtoll(peak.c_str(), nullptr, 10), 0, run.capacity_bytes));
  for (const List& list : kLists) {
    for (const std::string& line : lines_of_fact(facts, list.fact)) (run.*list.lines).insert(line);
  }
  return run;
}

}  // namespace gpumemtrace::analyzer
