// The rules, and the order in which they are asked. Each is described above its function.
#pragma once
#include "analyzer/model/peers.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/verdicts/leaks.h"

namespace gpumemtrace::analyzer {

// What a rule may look at.
struct Case {
  const Peers& peers;
  const trace::Trace& trace;
  const FailureSummary* fatal;  // the failure that the process did not survive, or null
  std::vector<Leak> leaks;      // these come first, since other rules must discount them

  // Of each device.
  std::vector<trace::LayerTotals> tensor_layers() const;
  int64_t leaked_tensor_bytes(int device) const;
  int64_t leaked_bytes_at_failure() const;
  // Whether the peak is a failure's, or that of a size which the job tried and gave up.
  bool is_peak_of_failure(const trace::LayerTotals& tensors) const;
};

// The cause of the fatal failure, if this rule knows it.
using Explain = std::optional<Finding>(const Case&, const FailureSummary&);
// What is wrong in a process that may not have failed.
using Find = std::vector<Finding>(const Case&);

Explain explain_by_crowding, explain_by_move, explain_by_dominant_leak, explain_by_left_over, explain_refusal,
    explain_by_dominant_cache, explain_by_imbalance, explain_by_spike, explain_by_fragmentation,
    explain_by_leak, explain_by_need, explain_in_vllm;
Find find_moves, find_strays, find_spikes, find_over_reserving, find_ineffective, find_retained,
    find_host_exhausted;

struct Rule {
  Explain* explain = nullptr;
  Find* find = nullptr;
};

// Every `find` runs. A failure's cause is that of the first `explain` to give one: first what the job should
// not have held or had to share, and only then the work itself.
inline constexpr std::array kRules{
    Rule{explain_by_crowding},  // gives way to the job's own waste, where that is the greater
    Rule{explain_by_move, find_moves},
    Rule{explain_by_dominant_leak},
    Rule{explain_by_left_over, find_retained},
    Rule{explain_in_vllm},
    Rule{explain_refusal},  // answers for all that the driver refused, so the rest see only PyTorch's errors
    Rule{explain_by_dominant_cache},
    Rule{explain_by_imbalance, find_strays},
    Rule{explain_by_spike, find_spikes},
    Rule{explain_by_fragmentation, find_over_reserving},
    Rule{explain_by_leak},
    Rule{explain_by_need, find_ineffective},  // always answers
    Rule{.find = find_host_exhausted},
};

}  // namespace gpumemtrace::analyzer
