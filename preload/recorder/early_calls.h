// Keeps the calls and ranges that come before recording starts, such as loading a model on the CPU.
#pragma once
#include <algorithm>
#include <vector>

#include "trace/event.h"

namespace gpumemtrace::recorder {

class EarlyCalls {
 public:
  // A process may never use a GPU, so beyond a bound only the calls that are under way are kept.
  void add(const trace::Event& event) {
    constexpr size_t kMostEvents = 4096;
    const bool is_of_range = is_range(event.entry);
    auto& [ended, open] = is_of_range ? ranges_ : calls_;
    if (event.action == trace::Action::kEnter) {
      if (is_of_range && open.size() == trace::kMostOpenRanges) open.erase(open.begin());
      return open.push_back(event);
    }
    const auto latest = std::find_if(open.rbegin(), open.rend(), [&](const trace::Event& entry) {
      return is_of_range ? entry.address == event.address && entry.detail == event.detail
                         : entry.thread == event.thread;
    });
    if (latest == open.rend()) return;
    // Model calls on the CPU are none of the GPU's iterations.
    if (ended.size() < kMostEvents && latest->entry->role != trace::Role::kModel)
      ended.insert(ended.end(), {*latest, event});
    open.erase(std::next(latest).base());
  }

  // The ranges come first, so that none seems to be part of a call that began inside it.
  template <class Post>
  void replay(Post post) const {
    for (const auto* events : {&ranges_.ended, &ranges_.open, &calls_.ended, &calls_.open})
      std::ranges::for_each(*events, post);
  }

 private:
  struct Events {
    std::vector<trace::Event> ended, open;
  };
  Events calls_, ranges_;
};

}  // namespace gpumemtrace::recorder
