// What changed around the job's own code: packages, allocator settings, the card and the set-up of training.
#pragma once
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// A side is empty where the setting was not made, or the package not installed.
struct ValueChange {
  std::string name;
  std::optional<std::string> old_value, new_value;
  bool on_stacks = false;  // of a package: memory was allocated from its code
};

// Those on stacks first.
std::vector<ValueChange> changed_packages(const Summary& old_run, const Summary& new_run);
std::vector<ValueChange> changed_settings(const Summary& old_run, const Summary& new_run);

}  // namespace gpumemtrace::analyzer
