// Tells which traces belong to one run of a job. docs/reference/clusters.md has the rules in words.
#pragma once
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

struct Run {
  int64_t started_ns = 0;
  std::string command;  // of its first process
  std::vector<std::filesystem::path> traces;
};

// The `gpumemtrace run`, or else the launcher, that started the process. Empty if the trace does not say.
std::string launch_of(const trace::Trace& trace);

struct RunMember {
  // The status or the outline of the trace are enough.
  RunMember(const trace::Trace& trace, std::filesystem::path path, bool is_running);

  std::filesystem::path path;
  trace::Process process;
  std::string launch;
  int64_t launched_ns, ended_ns;
  bool is_under_run;
  int64_t traces_of_run;  // where the trace names no launch; 0 if it is not known
};

// The oldest comes first.
std::vector<Run> split_into_runs(std::vector<RunMember> members);

// "train" for `python -u src/train.py --lr 1`, and for `python -m train`.
std::string script_of(const trace::Process& process);

}  // namespace gpumemtrace::analyzer
