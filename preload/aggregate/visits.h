// Counts how often allocation comes back to each node of the stack tree after it has been elsewhere.
//
// `model.cuda()` makes a thousand allocations in one visit, and a line in a training loop makes one visit
// a step. That is how the analyzer tells loops from long operations.
#pragma once
#include <array>
#include <vector>

#include "trace/event.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

class Visits {
 public:
  // In the order of their ids.
  void add_stacks(const std::vector<trace::Stack>& stacks);
  bool knows(trace::StackId stack) const { return stack < parents_.size(); }

  void record(uint32_t thread, trace::StackId stack);

  // Unless `exact`, a count is written again only when it has grown by 1/64, so a steady job writes few.
  void take_changes(bool exact, std::vector<trace::Stack>& out);

 private:
  struct Node {
    uint32_t frame = 0;
    int64_t visits = 0, written_visits = -1;
  };
  struct Place {
    uint32_t thread = 0;
    trace::StackId stack = trace::kNoStack;
  };

  std::vector<Node> nodes_{1};
  // Beside those, and all that an allocation touches. A node's visits since the last commit are the sum of
  // the arrivals at it and beneath it.
  std::vector<trace::StackId> parents_{trace::kNoStack};
  std::vector<int64_t> arrivals_{0};
  std::array<Place, 256> last_places_{};  // by thread; bounded, because servers start threads for ever
};

}  // namespace gpumemtrace::aggregate
