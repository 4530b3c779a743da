// Every stack seen, as a tree in which a node knows its parent, so that an event carries one number.
//
// Code that is generated without end must not fill the job's memory, or the trace. So once the tree is full,
// a reserve is left for short stacks, which begin at the user's innermost line.
#pragma once
#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <span>

#include "preload/aggregate/fast_paths.h"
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
  static constexpr trace::StackId kMaxNodes = 1 << 19;
  // Called only for a frame that is new, and without the lock.
  using Namer = std::function<NamedFrame(const RawFrame&)>;
  enum class Length : uint8_t { kWhole, kShort };

  // The node for `raw` below `parent`, or kNoStack if it is new and there is no room.
  trace::StackId child(trace::StackId parent, const RawFrame& raw, const Namer& name, Length length);
  // The same for a run of calls, whose nodes are added to `path` for as long as there is room.
  void descend(trace::StackId parent, std::span<const RawFrame> inner_first, const Namer& name, Length length,
               std::vector<trace::StackId>& path);
  bool is_users(const RawFrame& raw, const Namer& name);

  size_t size() const { return size_; }
  bool is_full() const { return is_full_; }
  // No node is added after this.
  void close() { is_full_ = is_closed_ = true; }

  // Moves out the rows that were added since the last call.
  void take_new(std::vector<trace::Frame>& frames, std::vector<trace::Stack>& stacks);

 private:
  // One call in the code. Code that is compiled again has the same.
  struct Call {
    uint32_t id = 0, frame = 0;
    bool is_users = false;
  };
  struct Node {
    uint32_t depth = 0, first_call = 0;
    trace::StackId first_child = trace::kNoStack;  // most have only one, which needs no look-up
  };
  using Edge = std::pair<trace::StackId, uint32_t>;  // a parent and a call
  struct Hash {
    size_t operator()(const RawFrame& raw) const {
      return aggregate::Scatter()(reinterpret_cast<uintptr_t>(raw.code) + uint64_t{raw.generation} * 0x10001 +
                                  (static_cast<uint64_t>(raw.offset) << 24));
    }
    size_t operator()(const Edge& edge) const {
      return aggregate::Scatter()(uint64_t{edge.second} << 20 ^ edge.first);
    }
  };

  bool has_room(Length length) const { return !(length == Length::kWhole ? is_full_ : is_closed_); }
  trace::StackId child_of(trace::StackId parent, const RawFrame& raw, const Namer& name, Length length,
                          std::unique_lock<std::mutex>& lock);
  std::optional<Call> call_of(const RawFrame& raw, const Namer& name, Length length,
                              std::unique_lock<std::mutex>& lock);
  Call add_call(NamedFrame named);
  trace::StackId add_node(trace::StackId parent, const Call& call);
  void check_room();

  std::mutex mutex_;
  std::atomic<bool> is_full_{false}, is_closed_{false};
  std::atomic<size_t> size_{0};
  size_t frame_bytes_ = 0;
  std::map<std::tuple<int64_t, std::string, std::string>, uint32_t> frame_ids_;
  std::map<std::pair<uint32_t, int64_t>, uint32_t> call_ids_;  // by frame and spot
  aggregate::FlatMap<RawFrame, Call, Hash> calls_;
  aggregate::FlatMap<Edge, trace::StackId, Hash> later_children_;  // one for each leaf but the first
  std::vector<Node> nodes_{1};
  std::vector<trace::Frame> new_frames_;
  std::vector<trace::Stack> new_stacks_;
};

}  // namespace gpumemtrace::stacks
