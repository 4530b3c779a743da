// What changed between two runs.
#pragma once
#include <memory>

#include "analyzer/diff/common_loop.h"
#include "analyzer/diff/environment_changes.h"
#include "analyzer/diff/run_pair.h"

namespace gpumemtrace::analyzer {

// How far an amount may rise before it counts.
struct Tolerance {
  double fraction = 0.05;
  int64_t bytes = 0;

  bool is_exceeded(int64_t from, int64_t to) const {
    return static_cast<double>(to - from - bytes) > fraction * static_cast<double>(from);
  }
};

struct PeakChange {
  Slot slot, old_slot;
  std::optional<int64_t> old_bytes, new_bytes;
  // Over the iterations that both runs have. Only for the layers that are checked.
  std::optional<int64_t> old_compared_bytes{}, new_compared_bytes{};
  bool is_regression = false;

  int64_t rise() const { return new_compared_bytes.value_or(0) - old_compared_bytes.value_or(0); }
  bool is_cut() const {
    return new_compared_bytes && (old_compared_bytes != old_bytes || new_compared_bytes != new_bytes);
  }
};

// kUntested is of a finding that the new run lacks, but did not come far enough to show.
enum class Change { kNew, kWorse, kUntested, kSame, kBetter, kGone };

struct FindingChange {
  Change change;
  const Finding *before, *after;  // one that is the same can lack either

  // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): no change lacks both
  const Finding& finding() const { return after ? *after : *before; }
  bool is_regression() const { return change == Change::kNew || change == Change::kWorse; }
};

struct LineChange {
  Slot slot;
  std::string identity;
  const Line *before = nullptr, *after = nullptr;
  int64_t old_bytes = 0, new_bytes = 0;

  const Line& line() const { return after ? *after : *before; }
};

struct Diff {
  const Summary &old_run, &new_run;
  Tolerance tolerance;
  std::unique_ptr<LineMatching> matching;  // owns the lines that stand for a whole function or module
  std::vector<ValueChange> packages, settings;
  std::vector<PeakChange> peaks{};
  std::vector<FindingChange> findings{};
  std::vector<LineChange> lines{};  // at the peaks; the largest change first
  std::vector<Slot> new_failures{};
  std::vector<CommonLoop> loops{};

  bool is_regression() const;
  // The longest of those that are longer in one run, or null.
  const CommonLoop* uneven_loop() const;
  bool is_whole() const { return old_run.is_whole() && new_run.is_whole(); }
  bool has_untested() const {
    return std::ranges::count(findings, Change::kUntested, &FindingChange::change) > 0;
  }
  const Summary& run_of(const FindingChange& change) const { return change.after ? new_run : old_run; }
};

// Throws if the runs have nothing in common.
Diff compare(const Summary& old_run, const Summary& new_run, Tolerance tolerance);

}  // namespace gpumemtrace::analyzer
