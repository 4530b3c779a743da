#include "analyzer/snapshots/calls.h"

#include <span>

#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer::snapshots {
namespace {

using Requests = std::span<Entry* const>;

// `backward()` makes the first gradient on the caller's thread, so that entry tells whose the next ones are.
void complete_stacks(Snapshot& snapshot, Requests requests) {
  Stacks& stacks = snapshot.stacks;
  trace::StackId caller = trace::kNoStack;
  for (Entry* entry : requests) {
    if (!snapshot.has_stacks_in_history) {
      entry->stack = stacks.root("code whose Python stack was not recorded");
    } else if (stacks.traits(entry->stack).is_autograds) {
      entry->is_in_backward = true;
      if (!caller) caller = stacks.root("backward, or other C++ code");
      entry->stack = stacks.under(caller, entry->stack);
    } else {
      caller = stacks.traits(entry->stack).call_of_autograd;
    }
  }
}

// Whether it comes to its first stack only once, and likewise to its last, as no loop would.
bool is_one_call(Requests run) {
  std::vector<trace::StackId> stacks;
  for (const Entry* entry : run) {
    if (stacks.empty() || stacks.back() != entry->stack) stacks.push_back(entry->stack);
  }
  return stacks.size() > 1 && std::ranges::count(stacks, stacks.front()) == 1 &&
         std::ranges::count(stacks, stacks.back()) == 1;
}

}  // namespace

// A run of requests under one line's operation is one call, if the job keeps coming back to that line. One of
// few runs may be a loop that does nothing else, and is then left to the analyzer's count of stacks.
void mark_calls(Snapshot& snapshot, Device& device) {
  std::vector<Entry*> requests;
  for (Entry& entry : device.history) {
    if (entry.is_request()) requests.push_back(&entry);
  }
  complete_stacks(snapshot, requests);

  const auto caller_of = [&](const Entry* entry) {
    return std::pair(snapshot.stacks.traits(entry->stack).caller_of_operation, entry->is_in_backward);
  };
  std::map<std::pair<std::optional<trace::StackId>, bool>, std::vector<Requests>> runs;
  for (auto start = requests.begin(); start != requests.end();) {
    const auto caller = caller_of(*start);
    const auto end =
        std::find_if(start, requests.end(), [&](const Entry* entry) { return caller_of(entry) != caller; });
    if (caller.first) runs[caller].emplace_back(start, end);
    start = end;
  }
  for (const auto& [caller, all] : runs) {
    if (std::ssize(all) < kFewestRepeats && !caller.second && std::ranges::none_of(all, is_one_call))
      continue;
    for (const Requests run : all) {
      run.front()->begins_call = true;
      for (Entry* entry : run) entry->is_in_call = true;
    }
  }
}

}  // namespace gpumemtrace::analyzer::snapshots
