// When batches or iterations began: the latest, and every so many of the others.
#pragma once
#include <vector>

#include "trace/rows.h"

namespace gpumemtrace::aggregate {

class Batches {
 public:
  static constexpr size_t kMostBatches = 1024;

  explicit Batches(size_t most = kMostBatches) : most_(most) {}

  // The next has the number `count` higher than the last.
  void begin(int64_t time_ns, int64_t count = 1);
  void take_changes(std::vector<trace::Batch>& out);

 private:
  void add_place();

  std::vector<trace::Batch> batches_;
  size_t most_, first_unwritten_ = 0;
  int64_t begun_ = 0, number_ = 0, stride_ = 1;
};

}  // namespace gpumemtrace::aggregate
