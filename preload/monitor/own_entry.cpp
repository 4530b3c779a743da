#include "preload/monitor/own_entry.h"

#include <algorithm>

namespace gpumemtrace::monitor {

size_t OwnEntry::learn_from_context(const Processes& before, const Processes& after) {
  std::set<int64_t> arrived;
  for (const trace::Neighbour& process : after) arrived.insert(process.pid);
  for (const trace::Neighbour& process : before) arrived.erase(process.pid);
  if (!pid_ && !arrived.empty()) {
    if (arrived.size() == 1) pid_ = *arrived.begin();
    if (arrived.contains(local_pid_)) pid_ = local_pid_;
    candidates_ = arrived;
  }
  return arrived.size();
}

void OwnEntry::learn(const Processes& now, int64_t own_bytes) {
  if (pid_) return;
  const auto could_be_ours = [&](int64_t pid) {
    const auto found = std::ranges::find(now, pid, &trace::Neighbour::pid);
    return found != now.end() && found->bytes.value_or(own_bytes) >= own_bytes;
  };
  if (!candidates_) {
    if (could_be_ours(local_pid_)) pid_ = local_pid_;
    return;
  }
  std::erase_if(*candidates_, [&](int64_t pid) { return !could_be_ours(pid); });
  if (candidates_->size() == 1) pid_ = *candidates_->begin();
}

}  // namespace gpumemtrace::monitor
