// Every stack seen, as a tree in which a node knows its parent, so that an event carries one number.
#pragma once
#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "trace/event.h"
#include "trace/rows.h"

namespace gpumemtrace::stacks {

// A frame as it is read in a hook, cheap to compare and not yet named.
struct RawFrame {
  const void* code = nullptr;  // a Python code object, or a native return address
  int32_t offset = 0;          // into the bytecode
  uint32_t generation = 0;     // changes when `code` may have come to mean something else
  bool operator==(const RawFrame&) const = default;
};

struct NamedFrame {
  trace::Frame frame;
  int64_t spot = 0;  // tells the calls on one line apart
};

class StackTree {
 public:
  // Code that is generated without end must not fill the job's memory. Beyond this, new stacks are cut short.
  static constexpr trace::StackId kMaxNodes = 1 << 19;

  // The node for `raw` below `parent`. Calls `name` only for a frame that is new there, and without the lock.
  template <class Namer>
  trace::StackId child(trace::StackId parent, const RawFrame& raw, Namer name) {
    if (const trace::StackId known = find(parent, raw)) return known;
    return is_full() ? parent : add(parent, raw, name(raw));
  }

  bool is_full() const { return full_; }
  void close() { full_ = true; }

  // Moves out the rows that were added since the last call.
  void take_new(std::vector<trace::Frame>& frames, std::vector<trace::Stack>& stacks);

 private:
  using Edge = std::pair<trace::StackId, RawFrame>;
  struct EdgeHash {
    size_t operator()(const Edge& edge) const {
      return reinterpret_cast<size_t>(edge.second.code) + edge.second.offset +
             edge.first * 0x9e3779b97f4a7c15;
    }
  };

  trace::StackId find(trace::StackId parent, const RawFrame& raw);
  trace::StackId add(trace::StackId parent, const RawFrame& raw, NamedFrame named);

  std::mutex mutex_;
  std::atomic<bool> full_{false};
  std::unordered_map<Edge, trace::StackId, EdgeHash> shortcuts_;
  std::map<std::tuple<int64_t, std::string, std::string>, int64_t> frame_ids_;
  std::map<std::tuple<trace::StackId, int64_t, int64_t>, trace::StackId> node_ids_;
  std::vector<trace::Frame> new_frames_;
  std::vector<trace::Stack> new_stacks_;
};

}  // namespace gpumemtrace::stacks
