// All that is said about a job. It points into the job's traces, which must outlive it.
#pragma once
#include <map>

#include "analyzer/model/job.h"
#include "analyzer/model/leaks.h"

namespace gpumemtrace::analyzer {

struct LayerSummary {
  trace::LayerTotals totals;
  std::vector<Line> at_peak{}, at_end{};
};

struct DeviceSummary {
  trace::Device device;  // trace::kHost for pinned memory
  std::map<trace::Layer, LayerSummary> layers{};
};

struct FailureSummary {
  trace::Failure failure;
  Line request;
  std::vector<Line> held;  // the tensors
};

struct ProcessSummary {
  const trace::Trace* trace = nullptr;
  size_t index = 0;
  bool simulated = false;
  std::vector<std::string> notes{};  // what limits trust in the rest
  std::map<int, DeviceSummary> devices{};
  std::vector<FailureSummary> failures{};

  std::string_view ended() const {
    return trace->process.exited ? "exit" : trace->running ? "running" : "killed";
  }
};

struct Finding {
  size_t process;
  Leak leak;
};

struct Summary {
  std::vector<ProcessSummary> processes;
  std::vector<Finding> findings;  // the most important first
  std::vector<Finding> unclear_growth;

  bool is_simulated() const;
  int64_t dropped_events() const;
  const trace::Process& process_of(const Finding& finding) const {
    return processes[finding.process].trace->process;
  }
};

Summary summarise(const Job& job);
Summary summarise(Job&&) = delete;

}  // namespace gpumemtrace::analyzer
