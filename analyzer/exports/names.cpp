#include "analyzer/exports/names.h"

#include <fmt/format.h>

namespace gpumemtrace::analyzer::exports {

std::string process_name(const Summary& summary, const ProcessSummary& process) {
  const auto is_unique = [&](auto trace::Process::* field) {
    return std::ranges::count(summary.processes, process.trace->process.*field,
                              [&](const ProcessSummary& other) { return other.trace->process.*field; }) == 1;
  };
  const trace::Process& own = process.trace->process;
  if (own.rank && is_unique(&trace::Process::rank)) return fmt::format("rank {}", *own.rank);
  const auto is_same_attempt_of_rank = [&](const ProcessSummary& other) {
    return other.trace->process.rank == own.rank && other.attempt == process.attempt;
  };
  if (own.rank && std::ranges::count_if(summary.processes, is_same_attempt_of_rank) == 1)
    return fmt::format("rank {} in attempt {}", *own.rank, process.attempt);
  // Every container has the same few pids.
  return is_unique(&trace::Process::pid) ? fmt::format("pid {}", own.pid)
                                         : fmt::format("pid {} in {}", own.pid, process.trace->path.string());
}

std::string device_name(int device) {
  return device == trace::kHost ? "host" : fmt::format("GPU {}", device);
}

std::vector<const trace::Frame*> whole_stack(const trace::Trace& trace, int64_t stack, int64_t native_stack) {
  std::vector<const trace::Frame*> frames;
  for (const int64_t part : {native_stack, stack}) {
    for (const trace::Stack* node : path_of(trace, part)) frames.push_back(&trace.frame(node->frame));
  }
  return frames;
}

}  // namespace gpumemtrace::analyzer::exports
