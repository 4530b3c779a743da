// How much more a layer of a device can take before the job runs out.
#pragma once
#include "analyzer/model/shares.h"

namespace gpumemtrace::analyzer {

struct Room {
  int64_t limit_bytes, free_bytes;
  // Of tensors: what is free outside PyTorch's cache, and when that cache last grew.
  int64_t uncached_bytes = 0, cache_grew_ns = -1;
  // Leaked tensors settle in the segments of larger ones, and a job fails once its largest finds no new one.
  int64_t largest_temporary_bytes = 0;
};

// The most that PyTorch may reserve on a card of that capacity.
int64_t allowed_bytes_on(const trace::Trace& trace, int device, int64_t capacity_bytes);

// Beside what the job holds, and what its iterations need for a moment. Nothing if the limit is not known.
std::optional<Room> room_on(const trace::Trace& trace, int device, trace::Layer layer);

// The size of each of the site's live blocks, or 0 if they differ.
int64_t common_size_of(const trace::Trace& trace, const trace::Site& site);

// How much more fits of what these sites have leaked. That can be less than is free.
int64_t room_for_more(const trace::Trace& trace, const Room& room, const std::vector<Share>& leaked);

}  // namespace gpumemtrace::analyzer
