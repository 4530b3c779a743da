// Where a job stands, in the words that the screen and the log have in common.
#pragma once
#include "analyzer/live/watch.h"

namespace gpumemtrace::analyzer::live {

// One GPU of one process. It points into the watch.
struct GpuStatus {
  const Member* member;
  const trace::Trace* trace;
  trace::Device device;
  std::string owner;  // "rank 3" or "pid 4711"; empty if the job has one process

  std::optional<int64_t> bytes(trace::Layer layer) const;
  // The process's share of the card, as far as it is known.
  int64_t used_bytes() const;
  std::optional<double> fullness() const;
  // The phase, or how the process ended.
  std::string activity() const;
};

// One line's growth, where it is most pressing.
struct Alert {
  const Growth* growth;
  std::string where;
  std::optional<int64_t> left_ns;
  int64_t alike = 0;

  // "LEAK on GPU 0 of rank 3 and 7 more"
  std::string title() const;
  // "+12.0 MiB/s, out of memory in about 4 min"
  std::string forecast() const;
};

struct JobStatus {
  std::string command;  // empty until a trace has been read
  std::string status;
  std::vector<GpuStatus> gpus;  // in the order of ranks
  std::vector<Alert> alerts;    // the most pressing first
  std::vector<std::string> warnings;
};

JobStatus job_status_of(const Watch& watch);

// "The job ended after 12 min; killed: rank 3". Empty if no trace could be read.
std::string ending_text(const Watch& watch);

// At most `most`, in their order: the fullest of those that still run. `rest` tells of the others.
struct Selection {
  std::vector<GpuStatus> shown;
  std::string rest;
};
Selection select(const std::vector<GpuStatus>& gpus, size_t most);

}  // namespace gpumemtrace::analyzer::live
