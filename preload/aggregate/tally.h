// Follows the blocks that are made in one stretch of the job, such as a test: their peak, and which remain.
#pragma once
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "preload/aggregate/block.h"
#include "preload/system/hot_path.h"
#include "trace/event.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

// Memory that the job uses: tensors, and what the driver gave to any but PyTorch's cache.
constexpr bool is_in_use(trace::Layer layer, bool in_cache) {
  return layer == trace::Layer::kTensor || (layer == trace::Layer::kDriver && !in_cache);
}

class Tally {
 public:
  struct Amount {
    int64_t bytes = 0, blocks = 0;
  };
  struct Peak {
    int device;
    std::map<int64_t, Amount> sites;
  };

  // Returns whether the event is a range that steers the tally.
  bool follow(const trace::Event& event);
  bool is_open() const { return is_open_; }

  RARE void add(const Block& block, const trace::Site& site);
  RARE void release(const Block& block, const trace::Site& site);
  // As if it had never been made, unless something has been freed since.
  void leave_out(const Block& block, const trace::Site& site);

  bool has(const Block& block) const { return members_.contains(block.number); }
  // PyTorch's cache grew without a tensor, so its tensors are not being reported.
  bool misses_tensors() const { return has_segment_ && !has_tensor_; }
  // For each device, that of its tensors and that of all. Only the analyzer can tell which of the rest is a
  // library's own, and without that the tensors' peak may be the higher.
  std::vector<Peak> peaks();

 private:
  // The peak is looked for before each release, by when a new block is known to be a workspace or not.
  struct Account {
    struct Site {
      Amount live, at_peak;
      int64_t peaks_seen = 0;
    };
    std::unordered_map<int64_t, Site> sites;
    int64_t live_bytes = 0, peak_bytes = 0, peaks = 0;

    void update_peak();
    void catch_up(Site& site) const;
    void change(const Block& block, int sign);
  };
  struct Device {
    Account tensors, all;
  };
  void change(const Block& block, const trace::Site& site, int sign);

  std::map<int, Device> devices_;
  std::unordered_set<int64_t> members_;  // by their numbers
  int64_t pauses_ = 0;
  bool is_open_ = false, has_segment_ = false, has_tensor_ = false;
};

}  // namespace gpumemtrace::aggregate
