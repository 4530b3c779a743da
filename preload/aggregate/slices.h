// What each site held through one layer's history, in a bounded number of slices.
//
// A slice keeps the moment at which the layer held the most, as its difference from the slice before. So a
// spike keeps its owner, and a steady step, whose differences cancel, costs nothing.
#pragma once
#include <vector>

#include "preload/system/hot_path.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

class Slices {
 public:
  struct Change {
    int64_t site = 0, bytes = 0, blocks = 0;
  };

  void record(const Change& change, int64_t time_ns);
  // At least 4.
  void limit_to(int64_t slices);
  void take_changes(int device, trace::Layer layer, trace::Rows& out);

 private:
  // Adds up changes by site, each in constant time.
  class Tally {
   public:
    void add(const Change& change);
    void move_into(Tally& other);
    std::vector<Change> sums() const;
    std::vector<Change> take();

   private:
    void clear();
    std::vector<Change> entries_;
    std::vector<uint32_t> places_;  // by site; one more than its index, or 0
  };

  struct Slice {
    int64_t start_ns = 0, highest_ns = 0, highest_bytes = 0, events_before = 0;
    std::vector<Change> changes{};  // the open slice's are in `to_highest_`
  };

  RARE void move_on(int64_t time_ns, bool has_rested);
  void begin_slice(int64_t time_ns);
  void plan_end();
  bool exceeds(double share) const;
  void merge_some();
  RARE void note_highest(int64_t time_ns);
  double cost_of_merging(size_t first) const;
  void merge(size_t first);
  void add_to(Slice& slice, const std::vector<Change>& changes);

  std::vector<Slice> slices_;
  Tally to_highest_, since_highest_;
  int64_t most_ = trace::kMostSlices;
  int64_t live_bytes_ = 0, peak_bytes_ = 0, events_ = 0, last_ns_ = 0;
  struct {
    int64_t events = -1, ns = 0;
  } full_at_;
  size_t first_unwritten_ = 0;
};

}  // namespace gpumemtrace::aggregate
