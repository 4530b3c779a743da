// Knows which tensors were live at each device's peak, though many have been freed since.
#pragma once
#include "preload/aggregate/accounts.h"
#include "preload/aggregate/memory.h"

namespace gpumemtrace::aggregate {

class Peaks {
 public:
  Peaks(const Memory& memory, const Accounts& accounts) : memory_(memory), accounts_(accounts) {}

  void note_allocation(const trace::Site& site, int64_t live_bytes, const trace::Progress& progress);
  void note_release(int device, uint64_t address, const Block& block);
  // As when more is known of their blocks.
  void mark_changed();

  const trace::Progress& moment(int device) const { return peaks_[device].progress; }
  // In no order.
  std::vector<const Blocks::Entry*> blocks(int device) const;

  // Returns the devices whose peaks it has listed. Whoever looks at those visits every live block, so unless
  // `exact` it waits for the more commits, the more blocks there are.
  std::vector<int> take_changes(bool exact, std::vector<trace::Peak>& out);

 private:
  struct Peak {
    int64_t bytes = 0, site = 0;
    trace::Progress progress;
    std::vector<Blocks::Entry> released;
    bool changed = false;
  };

  int64_t stranded_bytes(int device) const;

  const Memory& memory_;
  const Accounts& accounts_;
  std::vector<Peak> peaks_;  // by device
  int64_t commits_to_wait_ = 0;
};

}  // namespace gpumemtrace::aggregate
