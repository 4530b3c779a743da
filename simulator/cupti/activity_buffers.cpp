#include "simulator/cupti/activity_buffers.h"

#include <cstring>
#include <utility>

namespace simulator {

void ActivityBuffers::set_client(CUpti_BuffersCallbackRequestFunc request,
                                 CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard guard(mutex_);
  if (request != request_ || complete != complete_) buffer_ = {};
  request_ = request;
  complete_ = complete;
}

void ActivityBuffers::append(const void* record, size_t size) {
  const std::lock_guard guard(mutex_);
  if (!buffer_.has_room_for(size) && flush()) request_(&buffer_.data, &buffer_.size, &buffer_.max_records);
  if (!buffer_.has_room_for(size)) {
    ++dropped_;
    return;
  }
  memcpy(buffer_.data + buffer_.used, record, size);
  buffer_.used += size;
  ++buffer_.records;
  if (buffer_.records == buffer_.max_records) flush();
}

bool ActivityBuffers::flush() {
  const std::lock_guard guard(mutex_);
  if (!complete_) return false;
  const Buffer buffer = std::exchange(buffer_, {});
  if (buffer.data) complete_(nullptr, 0, buffer.data, buffer.size, buffer.used);
  return true;
}

size_t ActivityBuffers::take_dropped_count() {
  const std::lock_guard guard(mutex_);
  return std::exchange(dropped_, 0);
}

}  // namespace simulator
