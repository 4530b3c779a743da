// What a snapshot says: the state of PyTorch's allocator when it was taken, and the history that led there.
#pragma once
#include "analyzer/snapshots/stacks.h"

namespace gpumemtrace::analyzer::snapshots {

struct Segment {
  int64_t bytes = 0;
  trace::StackId stack = trace::kNoStack;
  bool is_expandable = false;
};

struct Block {
  int64_t bytes = 0;
  trace::StackId stack = trace::kNoStack;
  bool is_rounded = true;  // or else `bytes` is only what was asked for
  bool is_in_use = true;   // or else it has been freed, and waits for another stream
};

// Of one device, by address.
struct State {
  std::map<int64_t, Segment> segments;
  std::map<int64_t, Block> blocks;
};

struct Entry {
  int64_t time_us = 0;  // since 1970; 0 before PyTorch 2.2
  int64_t address = 0;  // for an error, the device's free bytes
  int64_t bytes = 0;
  trace::StackId stack = trace::kNoStack;
  Word action = Word::kEmpty;
  bool is_rounded = false;
  bool is_in_backward = false, is_in_call = false, begins_call = false;  // see calls.h

  bool is_request() const {
    return action == Word::kAlloc || action == Word::kSegmentAlloc || action == Word::kSegmentMap ||
           action == Word::kOom;
  }
};

struct Device {
  State end;
  std::vector<Entry> history;
};

struct Settings {
  std::string text;
  int64_t max_split_bytes = INT64_MAX;
  std::array<int64_t, kSizeClasses> divisions{};
};

struct Snapshot {
  std::map<int, Device> devices;
  Stacks stacks;
  Settings settings;
  bool has_stacks_in_history = false, is_our_export = false;
};

// Throws trace::Error, with the cause.
Snapshot parse_snapshot(std::istream& file);

}  // namespace gpumemtrace::analyzer::snapshots
