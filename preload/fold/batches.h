// When batches began: the latest, and every so many of the others.
#pragma once
#include <vector>

#include "trace/rows.h"

namespace gpumemtrace::fold {

class Batches {
 public:
  static constexpr size_t kMostBatches = 1024;

  void begin(int64_t time_ns);
  void take_changes(std::vector<trace::Batch>& out);

 private:
  std::vector<trace::Batch> batches_;
  int64_t count_ = 0, stride_ = 1;
  size_t first_unwritten_ = 0;
};

}  // namespace gpumemtrace::fold
