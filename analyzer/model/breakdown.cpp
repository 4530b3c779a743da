#include "analyzer/model/breakdown.h"

#include <algorithm>

namespace gpumemtrace::analyzer {

int64_t Breakdown::total_bytes() const {
  int64_t sum = 0;
  for (const trace::KindShare& part : parts) sum += part.bytes;
  return sum;
}

int64_t Breakdown::bytes(trace::Kind kind) const {
  int64_t sum = 0;
  for (const trace::KindShare& part : parts) sum += part.kind == kind ? part.bytes : 0;
  return sum;
}

int64_t Breakdown::parameter_bytes(bool trainable) const {
  int64_t sum = 0;
  for (const trace::KindShare& part : parts) {
    if (part.kind == trace::Kind::kParameters && part.trainable == trainable) sum += part.bytes;
  }
  return sum;
}

Breakdown breakdown_of(const trace::Trace& trace, int64_t failure, int device, int64_t total_bytes) {
  Breakdown breakdown;
  for (const trace::KindShare& part : trace.kinds) {
    if (part.failure != failure || part.device != device) continue;
    breakdown.parts.push_back(part);
    total_bytes -= part.bytes;
  }
  if (breakdown.is_known() && total_bytes > 0) breakdown.parts.push_back({.bytes = total_bytes});
  std::ranges::stable_sort(breakdown.parts, std::greater(), &trace::KindShare::bytes);
  return breakdown;
}

}  // namespace gpumemtrace::analyzer
