// Carries activity records to CUPTI's one client, in buffers that the client supplies.
#pragma once

#include <cupti_activity.h>

#include <cstddef>
#include <cstdint>
#include <mutex>

namespace simulator {

// The client's callbacks run on the thread that appends or flushes, one at a time.
class ActivityBuffers {
 public:
  // A new client takes over without the old one being told, which loses what it had not flushed.
  void set_client(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete);

  // Hands the buffer back when it is full. A record for which the client gives no room is dropped.
  void append(const void* record, size_t size);

  // False if there is no client.
  bool flush();

  size_t take_dropped_count();

 private:
  struct Buffer {
    uint8_t* data = nullptr;
    size_t size = 0;
    size_t max_records = 0;  // zero for no limit
    size_t used = 0;
    size_t records = 0;

    bool has_room_for(size_t bytes) const { return data && bytes <= size - used; }
  };

  std::recursive_mutex mutex_;  // the callbacks may call CUPTI
  CUpti_BuffersCallbackRequestFunc request_ = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_ = nullptr;
  Buffer buffer_;
  size_t dropped_ = 0;
};

}  // namespace simulator
