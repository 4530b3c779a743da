// Warns in the job's log of a leak that is filling a GPU.
//
// The analyzer decides that, and says how much more may be taken before it should be asked again. What is
// counted here is the sum of each site's highest bytes and highest floor. It stands still in a steady job,
// and a leak raises it even below an earlier peak.
#pragma once
#include <atomic>
#include <functional>
#include <map>
#include <set>

#include "preload/metadata/settings.h"

namespace gpumemtrace::recorder {

class EarlyWarning {
 public:
  explicit EarlyWarning(const Settings& settings) : settings_(settings) {}

  // For the writing thread.
  void count(const trace::Rows& changes);
  void set_trace(const std::string& path);

  // On a thread of its own, which nothing waits for.
  void run(const std::function<bool()>& is_running);

 private:
  struct Highest {
    int64_t bytes = 0, floor_bytes = 0;
  };

  void raise(int64_t& highest, int64_t bytes);
  void tell(const std::string& line);
  bool is_first_to_say(const std::string& subject);

  const Settings& settings_;
  std::vector<Highest> highest_by_site_;  // negative for those that do not count
  std::map<int, int64_t> highest_of_neighbours_;
  std::atomic<int64_t> taken_bytes_{0}, failures_{0};
  std::string trace_;
  std::atomic<bool> has_trace_{false};
  std::set<std::string> subjects_;
};

}  // namespace gpumemtrace::recorder
