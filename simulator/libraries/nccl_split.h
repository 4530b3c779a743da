// The one thing that simulated ranks tell each other: which group each joins when a communicator is split.
#pragma once

#include <cstddef>
#include <optional>

namespace simulator {

struct Place {
  int size, rank;
};

// All of the parent's ranks call it with the same `split`, which no other split of the run has. It waits for
// them, as NCCL does. There is no answer for a negative color, or if they share no ledger or do not all come.
std::optional<Place> place_after_split(size_t split, Place in_parent, int color, int key);

}  // namespace simulator
