#include "analyzer/model/ending.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstring>

#include "analyzer/model/facts.h"
#include "trace/untrusted.h"

namespace gpumemtrace::analyzer {
namespace {

// Shells, and many a handler, tell of a signal in this way.
bool is_stop_status(int exit_status) { return exit_status > 128 && is_stop_signal(exit_status - 128); }

std::optional<int64_t> told_to_stop_ns(const CommandEnding& command) {
  const int status = command.wait_status;
  const bool died_of_it =
      WIFSIGNALED(status) ? is_stop_signal(WTERMSIG(status)) : is_stop_status(WEXITSTATUS(status));
  return died_of_it ? command.stop_signal_ns.value_or(command.ended_ns) : command.stop_signal_ns;
}

std::vector<trace::Fact> ending_facts(const CommandEnding& command, const trace::Trace& trace) {
  const int status = command.wait_status;
  std::vector<trace::Fact> facts;
  const auto add = [&](trace::FactName name, std::string value) {
    facts.push_back(trace::lasting_fact(name, std::move(value)));
  };
  if (ending_of(trace) == Ending::kKilled && trace.process.pid == command.pid && WIFEXITED(status) &&
      !was_told_to_stop(trace))
    add("recording_stopped", "its end could not be written, or the process called exec");
  if (const auto stop_ns = told_to_stop_ns(command)) {
    if (alive_until_ns(trace) >= *stop_ns) add("told_to_stop", "yes");
  } else if (WIFSIGNALED(status)) {
    add("job_failure",
        fmt::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status))));
  } else if (status != 0) {
    add("job_failure", fmt::format("exited with status {}", WEXITSTATUS(status)));
  }
  return facts;
}

}  // namespace

Ending ending_of(const trace::Trace& trace) {
  if (trace.process.exited) return Ending::kExit;
  if (Facts(trace, trace::kNoFailure).text("snapshot")) return Ending::kSnapshot;
  if (!why_recording_stopped(trace).empty()) return Ending::kStopped;
  return trace.running ? Ending::kRunning : Ending::kKilled;
}

std::string why_recording_stopped(const trace::Trace& trace) {
  if (trace.process.outgrew_limit) return "the trace reached its size limit";
  return Facts(trace, trace::kNoFailure).text("recording_stopped").value_or("");
}

bool was_told_to_stop(const trace::Trace& trace) {
  const trace::Process& process = trace.process;
  // Only a signal that a process sends itself, as Python does after Ctrl-C, ends a trace without a status.
  return (process.exited && (!process.exit_status || is_stop_status(*process.exit_status))) ||
         Facts(trace, trace::kNoFailure).text("told_to_stop");
}

int64_t alive_until_ns(const trace::Trace& trace) {
  const int64_t unseen_ns = trace.process.exited ? 0 : kUnseenLifeNs;
  return std::min(trace.process.ended_ns(), INT64_MAX - unseen_ns) + unseen_ns;
}

void store_facts(const std::vector<trace::Fact>& facts, trace::Trace& trace) {
  trace.facts.insert(trace.facts.end(), facts.begin(), facts.end());
  if (trace.running) throw trace::Error("it is still being written");
  trace::UntrustedFile file(trace.path, trace::Database::Access::kWrite);
  trace::Database& database = file.begin_writing();
  trace::Statement& insert = database.prepared("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)");
  for (const trace::Fact& fact : facts) insert.run(fact.failure, fact.name, fact.value);
  database.execute("COMMIT");
}

void store_ending(const CommandEnding& command, trace::Trace& trace) try {
  const std::vector<trace::Fact> facts = ending_facts(command, trace);
  if (!facts.empty() && !trace.running) store_facts(facts, trace);
} catch (const std::runtime_error& error) {
  throw trace::Error("cannot store how the job ended in " + trace.path.string() + ": " + error.what());
}

}  // namespace gpumemtrace::analyzer
