// All that is said about a job. It points into the job's traces, which must outlive it.
#pragma once
#include <algorithm>
#include <map>

#include "analyzer/model/ending.h"
#include "analyzer/model/job.h"
#include "analyzer/model/libraries.h"
#include "analyzer/model/phases.h"
#include "analyzer/results/peak.h"
#include "analyzer/results/ranks.h"
#include "analyzer/results/unfinished.h"
#include "analyzer/verdicts/diagnosis.h"

namespace gpumemtrace::analyzer {

struct LayerSummary {
  trace::LayerTotals totals;
  std::vector<Line> at_peak{}, at_end{};
  std::vector<LibraryTotals> libraries{};  // of the driver's layers
};

struct DeviceSummary {
  trace::Device device;  // trace::kHost for pinned memory
  std::map<trace::Layer, LayerSummary> layers{};
  Breakdown kinds_at_peak{};
  std::optional<PeakSummary> peak{};  // of its tensors
  std::optional<Sum> sum_at_peak{}, sum_at_end{};
};

struct RefusalSummary : trace::Refusal {
  std::string library{};
  Line line{};
};

// lean_summary.cpp must know of every Line in here, and in a finding.
struct ProcessSummary {
  const trace::Trace* trace = nullptr;
  size_t index = 0;
  bool simulated = false;
  std::vector<std::string> notes{};  // what limits trust in the rest
  std::map<int, DeviceSummary> devices{};
  std::vector<FailureSummary> failures{};
  std::vector<PhaseSummary> phases{};
  SetUp set_up{};
  std::optional<Vllm> vllm{};
  std::vector<RefusalSummary> refusals{};
  int attempt = 1;  // rises with each restart of the job
  Ending ending = Ending::kExit;
  bool was_told_to_stop = false;

  const FailureSummary* fatal_failure() const {
    const auto found = std::ranges::find(failures, false, &FailureSummary::survived);
    return found == failures.end() ? nullptr : &*found;
  }
};

struct Summary {
  std::vector<ProcessSummary> processes;
  std::vector<Finding> findings;  // the most important first
  std::vector<Finding> unclear_growth;
  Ranks ranks{};
  Unfinished unfinished{};
  std::vector<Run> runs{};  // as in the job

  // Whether all of the job's work so far was done and recorded. Only then does finding nothing mean much.
  bool is_whole() const { return ranks.is_complete() && !is_cut_short(); }
  bool is_cut_short() const { return !unfinished.empty() || dropped_events() > 0; }
  bool is_simulated() const;
  int64_t dropped_events() const;
  const trace::Process& process_of(const Finding& finding) const {
    return processes[finding.process].trace->process;
  }
};

struct AnalyzedProcess {
  ProcessSummary summary;
  Diagnosis diagnosis;
};

// The two steps of `summarise`. The second takes the processes in the order of the job's traces.
AnalyzedProcess analyze_process(const Peers& peers, const trace::Trace& trace, Suppressions* suppressions);
Summary join_processes(const Job& job, std::vector<AnalyzedProcess> analyzed);

Summary summarise(const Job& job, Suppressions* suppressions = nullptr);
Summary summarise(Job&&, Suppressions* = nullptr) = delete;

}  // namespace gpumemtrace::analyzer
