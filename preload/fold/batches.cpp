#include "preload/fold/batches.h"

#include <algorithm>

namespace gpumemtrace::fold {

void Batches::begin(int64_t time_ns) {
  const auto is_off_stride = [&](const trace::Batch& batch) { return (batch.number - 1) % stride_ != 0; };
  if (!batches_.empty() && is_off_stride(batches_.back())) batches_.pop_back();
  if (batches_.size() == kMostBatches) {
    stride_ *= 2;
    std::erase_if(batches_, is_off_stride);
    first_unwritten_ = 0;
  }
  first_unwritten_ = std::min(first_unwritten_, batches_.size());
  batches_.push_back({.number = ++count_, .start_ns = time_ns});
}

void Batches::take_changes(std::vector<trace::Batch>& out) {
  for (; first_unwritten_ < batches_.size(); ++first_unwritten_)
    out.emplace_back(batches_[first_unwritten_]).position = static_cast<int64_t>(first_unwritten_);
}

}  // namespace gpumemtrace::fold
