#include "preload/aggregate/batches.h"

#include <algorithm>

namespace gpumemtrace::aggregate {

void Batches::begin(int64_t time_ns, int64_t count) {
  // The latest stays only if it is on the stride, which is a power of two.
  if (!begun_ || ((begun_ - 1) & (stride_ - 1)) == 0) add_place();
  ++begun_;
  first_unwritten_ = std::min(first_unwritten_, batches_.size() - 1);
  batches_.back().number = number_ += count;
  batches_.back().start_ns = time_ns;
}

void Batches::add_place() {
  if (batches_.size() == most_) {
    stride_ *= 2;
    for (size_t index = 0; index < most_ / 2; ++index) batches_[index] = batches_[2 * index];
    batches_.resize(most_ / 2);
    first_unwritten_ = 0;
  }
  batches_.emplace_back();
}

void Batches::take_changes(std::vector<trace::Batch>& out) {
  for (; first_unwritten_ < batches_.size(); ++first_unwritten_)
    out.emplace_back(batches_[first_unwritten_]).position = static_cast<int64_t>(first_unwritten_);
}

}  // namespace gpumemtrace::aggregate
