// The part of a run that the other run has too: all of it, less the iterations by which its loops are longer.
#pragma once
#include "analyzer/diff/line_matching.h"
#include "analyzer/model/history.h"

namespace gpumemtrace::analyzer {

// A loop that iterated more often than in the other run.
struct LongerLoop {
  int64_t hits, other_hits;                    // of its sites, which may take several in an iteration
  int64_t start_ns, end_ns;                    // of the further iterations
  int64_t earliest_start_ns, latest_start_ns;  // within a merged window, `start_ns` is a guess
};

class SharedPart {
 public:
  SharedPart(const Summary& run, const ProcessSummary& process, const trace::Trace& other,
             const LineMatching& matching);

  const std::vector<LongerLoop>& longer_loops() const { return loops_; }

  // What the peak would have been. Where merged windows leave that open, the first errs low. The second errs
  // high, and takes off only the further growth of those lines.
  int64_t peak(const trace::LayerTotals& totals) const;
  int64_t peak(const trace::LayerTotals& totals, const Identities& leaking) const;

  // What the lines left behind from their second hit to their last. `at_most` resolves merged windows
  // upwards.
  int64_t piled_up(int device, trace::Layer layer, const Identities& lines, bool at_most = false) const;
  // What they still held when the last loop ended.
  int64_t kept(int device, const Identities& lines) const;

 private:
  struct Part {
    const trace::Site* site;
    History history;
    std::string line, work;  // `work` also tells apart what a library does beneath one line
    int64_t hits, shared_hits;

    bool is_in(int device, trace::Layer layer) const {
      return site->device == device && site->layer == layer;
    }
  };
  using Parts = std::vector<const Part*>;
  using Busiest = std::map<std::string, const Part*>;  // by work

  static std::vector<Part> parts_of(const trace::Trace& trace, const LineMatching& matching);
  static Busiest busiest_of(const std::vector<Part>& parts);
  std::vector<Parts> loops_in(const Identities& growing) const;
  void measure(const Parts& loop, const Busiest& own, const Busiest& others);
  void cut(Part& part, const Busiest& others) const;
  int64_t surplus_at_peak(int device, trace::Layer layer) const;
  int64_t highest_at(const Part& part) const;
  int64_t highest_before_surplus(const trace::LayerTotals& totals, bool errs_low,
                                 const Identities& leaking = {}) const;
  int64_t leaked_until(int64_t time_ns, int device, const Identities& leaking) const;
  int64_t segments_owed_to(int device, const Identities& leaking) const;

  const trace::Trace& trace_;
  std::vector<Part> parts_;
  std::vector<LongerLoop> loops_;
  int64_t last_looping_allocation_;
};

}  // namespace gpumemtrace::analyzer
