// Tells which work each of a device's tensors is from, when it runs out of memory.
#pragma once
#include "preload/aggregate/accounts.h"
#include "preload/aggregate/blocks.h"
#include "preload/aggregate/inventory.h"

namespace gpumemtrace::aggregate {

class Ages {
 public:
  Ages(const Blocks& tensors, const Accounts& accounts, const Loops& loops)
      : tensors_(tensors), accounts_(accounts), loops_(loops) {}

  // `is_training` if a backward pass is still to come for what has been computed with gradients.
  void begin(const trace::Failure& failure, uint32_t thread, bool is_training);
  // For that failure, with what a search has found.
  void list(const std::vector<HeldBlock>& found, std::vector<trace::FailureHolder>& out) const;

 private:
  // Counts of allocations.
  struct Attempt {
    uint32_t thread;
    int64_t began, failed;
  };
  bool does_the_work(const OpenLoop& open) const;
  int64_t current_since(uint32_t thread) const;
  const OpenLoop* loop_that_left(const Block& block) const;
  trace::Age age_of(const Block& block) const;

  const Blocks& tensors_;
  const Accounts& accounts_;
  const Loops& loops_;
  trace::Failure failure_;
  bool is_training_ = false;
  std::vector<Attempt> attempts_;  // the last is this failure's
};

}  // namespace gpumemtrace::aggregate
