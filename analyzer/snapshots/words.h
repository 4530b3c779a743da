// The strings that mean something in a snapshot. A dictionary's other keys are dropped as it is read.
#pragma once
#include "trace/named.h"

namespace gpumemtrace::analyzer::snapshots {

enum class Word : uint8_t {
  kSegments,
  kDeviceTraces,
  kAllocatorSettings,
  kDevice,
  kAddress,
  kTotalSize,
  kIsExpandable,
  kBlocks,
  kSize,
  kState,
  kHistory,
  kFrames,
  kFilename,
  kLine,
  kName,
  kAction,
  kAddr,
  kTimeUs,
  kDeviceFree,
  kAllocConf,
  kMaxSplitSize,
  kRoundupDivisions,
  kGpumemtrace,
  kInactive,
  kActiveAllocated,
  kAlloc,
  kFreeRequested,
  kFreeCompleted,
  kSegmentAlloc,
  kSegmentFree,
  kSegmentMap,
  kSegmentUnmap,
  kOom,
  kEmpty,
  kFirstSizeClass  // and the other keys of roundup_power2_divisions, in MiB
};

constexpr auto names_of(Word) {
  return trace::names("segments", "device_traces", "allocator_settings", "device", "address", "total_size",
                      "is_expandable", "blocks", "size", "state", "history", "frames", "filename", "line",
                      "name", "action", "addr", "time_us", "device_free", "PYTORCH_CUDA_ALLOC_CONF",
                      "max_split_size", "roundup_power2_divisions", "gpumemtrace", "inactive",
                      "active_allocated", "alloc", "free_requested", "free_completed", "segment_alloc",
                      "segment_free", "segment_map", "segment_unmap", "oom", "", "1", "2", "4", "8", "16",
                      "32", "64", "128", "256", "512", "1024", "2048", "4096", "8192", "16384", "32768");
}

constexpr size_t kWords = names_of(Word{}).size();
constexpr size_t kSizeClasses = kWords - static_cast<size_t>(Word::kFirstSizeClass);

}  // namespace gpumemtrace::analyzer::snapshots
