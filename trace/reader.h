// Reads a trace without changing it.
#pragma once
#include <filesystem>
#include <set>
#include <span>

#include "trace/format.h"
#include "trace/rows.h"

namespace gpumemtrace::trace {

// Frames, stacks, phases and sites are numbered from 1 without gaps, and every reference to them holds.
// The lists of single events and CUPTI records are not read.
struct Trace : Rows {
  std::filesystem::path path;
  int64_t format = kFormatVersion;
  bool running = false;
  std::vector<size_t> windows_ends;  // of each site's, in `site_windows`; a 0 comes first

  const Frame& frame(int64_t id) const { return frames[id - 1]; }
  const Stack& stack(int64_t id) const { return stacks[id - 1]; }
  const Site& site(int64_t id) const { return sites[id - 1]; }
  const Phase* phase(int64_t id) const { return id ? &phases[id - 1] : nullptr; }
  Category category(int64_t phase) const { return phase ? phases[phase - 1].category : Category::kOther; }
  // Call it again after changing `sites` or `site_windows`.
  void index_windows();
  std::span<const SiteWindow> windows_of(int64_t site) const {
    return {site_windows.data() + windows_ends[site - 1], site_windows.data() + windows_ends[site]};
  }
  // Those on which it has asked for tensors, or the driver for memory.
  std::set<int> devices_in_use() const;
};

// The tables of detail.sql are most of a trace, and the totals have only its `site_kinds`. The status is the
// few rows that say where a job stands: `process`, `devices`, `facts`, `layers` and `phases`. An outline has
// `process`, `devices`, `facts`, `layers` and, if several devices are in use, `sites`, whose references do
// not hold.
enum class Depth : uint8_t { kStatus, kOutline, kTotals, kDetail };

// Throws Error, with the path and the cause.
Trace read(const std::filesystem::path& path, Depth depth = Depth::kTotals);

// The part of `read` that trace/polling.h shares. It neither locks nor checks consistency.
class UntrustedFile;
void load(UntrustedFile& file, Depth depth, Trace& trace);

}  // namespace gpumemtrace::trace
