// Keeps the life of each tensor in the iteration that is under way, and in those where a stage reached its
// highest. A remedy can move the peak to any moment of those, so the analyzer replays them.
//
// Only freed blocks are copied. The others are read from the table when an iteration is listed.
#pragma once
#include <array>

#include "preload/aggregate/kinds.h"

namespace gpumemtrace::aggregate {

class Iterations {
 public:
  Iterations(const Blocks& tensors, const Accounts& accounts, const Kinds& kinds, Modules& modules)
      : tensors_(tensors), accounts_(accounts), kinds_(kinds), modules_(modules) {}

  // Ends the one that is under way.
  void begin(const trace::Progress& progress);
  void note_model_call(uint64_t seen);

  void note_allocation(const trace::Site& site, int64_t live_bytes) {
    if (site.device >= std::ssize(devices_)) [[unlikely]]
      devices_.resize(site.device + 1);
    int64_t& highest = devices_[site.device].highest[static_cast<size_t>(site.stage)];
    highest = std::max(highest, live_bytes);
  }
  void note_release(const trace::LayerTotals& tensors, const Block& block, int64_t allocations);

  // The one that is under way.
  void list_now(const trace::Failure& failure, trace::Rows& out);
  void take_changes(bool exact, trace::Rows& out);

 private:
  struct Span {
    trace::Progress start{};
    int64_t last = INT64_MAX;  // allocation
    trace::ModelInput input{};
    int64_t peak_bytes = 0;
    bool has(const Block& block, int64_t freed_after) const {
      return block.number <= last && freed_after > start.allocations;
    }
  };
  struct Freed {
    Block block;
    int64_t after;  // that allocation
  };
  // What can be the peak, each once a remedy has lowered the others.
  enum Part : uint8_t { kSetUp, kInference, kForward, kBackward, kOptimizer, kBetween, kPartCount };
  struct Kept {
    int64_t bytes = 0;
    std::optional<Span> span{};
  };
  struct Device {
    std::array<int64_t, names_of(trace::Stage{}).size()> highest{};  // in this iteration
    std::array<Kept, kPartCount> kept{};
    std::vector<Freed> freed{};
    size_t freed_before = 0;      // this iteration
    int64_t last_kept = 0;        // allocation of any kept iteration
    bool has_overflowed = false;  // so this iteration is not known
    bool changed = false;
  };

  void keep_if_highest(Device& device) const;
  RARE void overflow(Device& device);
  void list(const Span& span, trace::Iteration row, trace::Rows& out);

  const Blocks& tensors_;
  const Accounts& accounts_;
  const Kinds& kinds_;
  Modules& modules_;
  Span current_;
  std::vector<Device> devices_;
  bool is_setting_up_ = true;
  int64_t commits_to_wait_ = 0;
};

}  // namespace gpumemtrace::aggregate
