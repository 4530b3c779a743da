// What changed between two runs.
#pragma once
#include <memory>

#include "analyzer/results/line_matching.h"

namespace gpumemtrace::analyzer {

// How far an amount may rise before it counts.
struct Tolerance {
  double fraction = 0.05;
  int64_t bytes = 0;

  bool is_exceeded(int64_t from, int64_t to) const {
    return static_cast<double>(to - from - bytes) > fraction * static_cast<double>(from);
  }
};

// What two runs have in common: process ids differ, ranks and devices do not.
struct Slot {
  std::optional<int64_t> rank;
  int device;
  trace::Layer layer;
  auto operator<=>(const Slot&) const = default;
};

struct PeakChange {
  Slot slot;
  std::optional<int64_t> old_bytes, new_bytes;
  bool is_regression;
};

enum class Change { kNew, kWorse, kSame, kBetter, kGone };

struct FindingChange {
  Change change;
  const Finding* finding;  // the new run's, unless it is gone
  const Finding* old_finding;

  bool is_regression() const { return change == Change::kNew || change == Change::kWorse; }
};

struct LineChange {
  Slot slot;
  const Line* line = nullptr;  // the new run's, if it has it
  int64_t old_bytes = 0, new_bytes = 0;
};

struct Diff {
  const Summary &old_run, &new_run;
  std::vector<PeakChange> peaks{};
  std::vector<FindingChange> findings{};
  std::vector<LineChange> lines{};  // at the peaks; the largest change first
  std::vector<Slot> new_failures{};
  std::unique_ptr<LineMatching> matching{};  // owns the lines that stand for a whole function or module

  bool is_regression() const;
  const Summary& run_of(const FindingChange& change) const {
    return change.change == Change::kGone ? old_run : new_run;
  }
};

// Throws if the runs have nothing in common.
Diff compare(const Summary& old_run, const Summary& new_run, Tolerance tolerance);

}  // namespace gpumemtrace::analyzer
