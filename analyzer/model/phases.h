// Each phase's calls and what they left behind, over all devices.
#pragma once
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

struct PhaseSummary {
  const trace::Phase* phase;
  const trace::NvtxRange* range = nullptr;
  bool is_outranked = false;  // by other ranges, of which a job can have hundreds
  int64_t net_bytes = 0, net_bytes_after_first = 0;
  int64_t peak_bytes = 0;  // on the fullest device
  std::vector<trace::PhaseDevice> devices{};

  // False for calls inside others, and for those that say nothing about memory.
  bool is_telling() const;
  int64_t first_net_bytes() const { return net_bytes - net_bytes_after_first; }
  int64_t mean_later_net_bytes() const {
    return net_bytes_after_first / std::max<int64_t>(1, phase->calls - 1);
  }
};

// In the order of their first calls.
std::vector<PhaseSummary> summarise_phases(const trace::Trace& trace);

}  // namespace gpumemtrace::analyzer
