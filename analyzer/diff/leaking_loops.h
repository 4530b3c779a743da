// Whether the new run went through the loop in which the old one leaked. If not, nothing shows that the leak
// is gone.
#pragma once
#include "analyzer/diff/line_matching.h"

namespace gpumemtrace::analyzer {

class LeakingLoops {
 public:
  // `new_traces` are those of the processes that do the old one's work.
  LeakingLoops(const trace::Trace& old_trace, const std::vector<const trace::Trace*>& new_traces,
               const LineMatching& matching);

  // Far enough for the leak to show. Its own line may be gone, since removing that is a way to fix it.
  bool ran_again(const Finding& leak) const;

 private:
  // A node of the old run's tree of stacks.
  struct Node {
    const trace::Site* busiest = nullptr;  // of the sites at it and beneath it
    int64_t hits = 0, new_hits = 0;        // of that site, and the most at the same place in the new run
  };

  static std::vector<Node> nodes_of(const trace::Trace& trace);
  const trace::Site* site_of(const Finding& leak) const;
  std::vector<int64_t> rest_of_loop(const trace::Stack& statement, const trace::Site& leaking) const;

  const trace::Trace& trace_;
  std::vector<Node> nodes_;                     // by id
  std::vector<std::vector<int64_t>> children_;  // likewise
  std::multimap<const trace::Frame*, const trace::Site*> sites_by_line_;
  std::map<std::string, int64_t> hits_of_new_lines_;  // the most, by function
};

}  // namespace gpumemtrace::analyzer
