// What a job takes where memory is no limit, and the cards that have as much.
#pragma once
#include "analyzer/fit/trial.h"

namespace gpumemtrace::analyzer {

struct Need {
  int64_t tensor_bytes;
  int64_t total_bytes;  // with the context, the libraries and the gaps between tensors
  // The smallest first. Of those that are `close`, only a run on that card can tell.
  std::vector<const Card*> cards{}, close{};
  bool depends_on_card = false;
};

// Whether a run with no limit took a share of all that it was offered, and so shows no need.
bool takes_what_there_is(const Trial& trial);

// Empty unless the run with no limit got to its end.
std::optional<Need> need_of(const SimulatedGpus& gpus, const Trial& on_card, const Trial& without_limit);

}  // namespace gpumemtrace::analyzer
