// The sum that adds up to nvidia-smi's figure for a process, at one reading.
#pragma once
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

// In the order in which they are shown. Those from kManaged on are outside the sum.
enum class Part : uint8_t {
  kTensors,
  kCache,
  kKvCache,
  kLibrary,
  kPoolIdle,
  kGraphs,
  kRounding,
  kContext,
  kModules,
  kManaged,
  kImported,
  kUnmapped
};
constexpr auto names_of(Part) {
  return trace::names("tensors", "cache", "kv_cache", "library", "pool-idle", "graphs", "rounding", "context",
                      "modules", "managed", "imported", "unmapped");
}

struct Term {
  Part part;
  std::string library{};  // of Part::kLibrary
  int64_t bytes = 0;
  std::vector<Line> lines{};
  int64_t pool_bytes = 0;         // of `bytes`, what was taken once as a pool
  int64_t tensor_peak_bytes = 0;  // of the cache, if tensors took much of it at another moment

  bool is_in_sum() const { return part < Part::kManaged; }
};

struct Sum : trace::Reading {
  std::vector<Term> terms{};
  std::vector<trace::Neighbour> neighbours{};  // the largest first

  int64_t explained_bytes() const;
  int64_t reserved_bytes() const;  // PyTorch's tensors and cache
  std::optional<int64_t> unexplained_bytes() const;
  // What other processes hold. Where our own figure is not known, it includes what we cannot explain of that.
  std::optional<int64_t> other_bytes() const;
};

std::optional<Sum> sum_at(const trace::Trace& trace, int64_t moment, int device);

std::optional<int64_t> capacity_of(const trace::Trace& trace, int device);

// Whether it took a large part of the card at once and kept it, as JAX does and vLLM for its cache.
bool is_start_up_pool(const trace::Trace& trace, const trace::Site& site);

}  // namespace gpumemtrace::analyzer
