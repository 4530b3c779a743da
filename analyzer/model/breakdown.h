// A device's tensors by what they were for.
#pragma once
#include <array>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

struct Breakdown {
  std::vector<trace::KindShare> parts;  // by module and dtype, largest first; none if no inventory was taken

  bool is_known() const { return !parts.empty(); }
  int64_t total_bytes() const;
  int64_t bytes(trace::Kind kind) const;
  int64_t parameter_bytes(bool trainable) const;
};

inline constexpr std::array kKinds{
    trace::Kind::kParameters,  trace::Kind::kGradients, trace::Kind::kOptimizer,
    trace::Kind::kActivations, trace::Kind::kKvCache,   trace::Kind::kBuffers,
    trace::Kind::kInputs,      trace::Kind::kWorkspace, trace::Kind::kOther};

// The parts add up to `total_bytes`: a killed job's last peak may be newer than its listing.
Breakdown breakdown_of(const trace::Trace& trace, int64_t failure, int device, int64_t total_bytes);

}  // namespace gpumemtrace::analyzer
