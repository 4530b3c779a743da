#include "analyzer/results/lean_summary.h"

#include <malloc.h>

#include <set>
#include <unordered_map>

#include "analyzer/input/parallel.h"
#include "analyzer/snapshots/reader.h"
#include "analyzer/symbols/naming.h"

namespace gpumemtrace::analyzer {
namespace {

// Points a process's lines at copies of their frames, which outlive its trace's.
class FrameKeeper {
 public:
  explicit FrameKeeper(std::list<trace::Frame>& frames) : frames_(frames) {}

  void keep(AnalyzedProcess& analyzed) {
    const std::lock_guard lock(mutex_);
    copies_.clear();
    for (auto& [number, device] : analyzed.summary.devices) {
      for (auto& [name, layer] : device.layers) {
        keep(layer.at_peak);
        keep(layer.at_end);
      }
      keep(device.sum_at_peak);
      keep(device.sum_at_end);
      if (device.peak) keep(device.peak->composition);
    }
    for (FailureSummary& failure : analyzed.summary.failures) {
      keep(failure.request);
      keep(failure.held);
      keep(failure.sum);
      keep(failure.composition);
    }
    for (RefusalSummary& refusal : analyzed.summary.refusals) keep(refusal.line);
    for (Finding& finding : analyzed.diagnosis.findings) keep(finding);
    for (Finding& finding : analyzed.diagnosis.unclear_growth) keep(finding);
  }

 private:
  void keep(Finding& finding) {
    keep(finding.lines);
    if (finding.loop) keep(finding.loop->statement);
  }

  void keep(Composition& composition) {
    for (TensorGroup& group : composition.groups) keep(group.line);
  }
  void keep(std::optional<Sum>& sum) {
    if (!sum) return;
    for (Term& term : sum->terms) keep(term.lines);
  }
  void keep(std::vector<Line>& lines) {
    for (Line& line : lines) keep(line);
  }
  void keep(Line& line) {
    keep(line.location);
    for (const trace::Frame*& caller : line.callers) keep(caller);
    for (FrameBytes& part : line.inside) keep(part.frame);
  }
  void keep(const trace::Frame*& frame) {
    if (!frame) return;
    const trace::Frame*& copy = copies_[frame];
    if (!copy) {
      const auto found = known_.find(frame);
      copy = found != known_.end() ? *found : *known_.insert(&frames_.emplace_back(*frame)).first;
    }
    frame = copy;
  }

  struct ByContent {
    bool operator()(const trace::Frame* one, const trace::Frame* other) const {
      const auto key = [](const trace::Frame* frame) {
        return std::tie(frame->line, frame->module_offset, frame->function, frame->file, frame->source,
                        frame->source_file, frame->version);
      };
      return key(one) < key(other);
    }
  };

  std::mutex mutex_;
  std::list<trace::Frame>& frames_;
  std::set<const trace::Frame*, ByContent> known_;
  std::unordered_map<const trace::Frame*, const trace::Frame*> copies_;  // of this process's frames
};

void release_tables(auto&... tables) { (std::remove_reference_t<decltype(tables)>().swap(tables), ...); }

void shed_bulk(trace::Trace& trace, AnalyzedProcess& analyzed) {
  for (FailureSummary& failure : analyzed.summary.failures)
    release_tables(failure.shares, failure.driver_shares, failure.forecast.workload);
  release_tables(trace.frames, trace.stacks, trace.sites, trace.site_windows, trace.windows_ends,
                 trace.timeline, trace.holdings, trace.kinds, trace.holders, trace.reading_shares,
                 trace.loops, trace.loop_marks, trace.site_loops, trace.loop_windows, trace.failure_holders,
                 trace.iteration_tensors, trace.modules);
}

}  // namespace

LeanSummary::LeanSummary(const Paths& paths, Suppressions* suppressions, const OnProgress& on_progress) {
  // Each trace takes the memory of the one before, where the kernel would have to hand it out again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // The survey is about a sixteenth of the work.
  constexpr size_t kParts = 16;
  const auto tell = [&](size_t done, size_t all) {
    if (on_progress) on_progress(done / kParts, all);
  };
  const Peers peers = survey(paths, job_, tell);
  symbols::Namer namer;
  FrameKeeper keeper(frames_);
  std::vector<trace::Trace> traces(peers.size());
  std::vector<AnalyzedProcess> analyzed(peers.size());
  std::vector<std::string> errors(peers.size());
  const auto work = [&](size_t index) {
    try {
      traces[index] = snapshots::read_trace(peers[index].path);
    } catch (const trace::Error& error) {
      errors[index] = error.what();
      return;
    }
    namer.name(std::span(&traces[index], 1));
    analyzed[index] = analyze_process(peers, traces[index], suppressions);
    keeper.keep(analyzed[index]);
    shed_bulk(traces[index], analyzed[index]);
  };
  for_each_in_parallel(peers.size(), work,
                       [&](size_t done, size_t all) { tell(all + done * (kParts - 1), all); });

  std::vector<AnalyzedProcess> read;
  for (size_t index = 0; index < peers.size(); ++index) {
    if (errors[index].empty()) {
      job_.push_back(std::move(traces[index]));
      read.push_back(std::move(analyzed[index]));
    } else {
      job_.unreadable.push_back({peers[index].path, errors[index]});
    }
  }
  if (job_.empty()) throw trace::Error(job_.unreadable.front().message);
  summary_ = join_processes(job_, std::move(read));
}

}  // namespace gpumemtrace::analyzer
