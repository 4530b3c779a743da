// A snapshot's lists of frames, as a trace's tree of Python stacks.
#pragma once
#include <map>
#include <unordered_map>

#include "analyzer/snapshots/pickle.h"
#include "trace/event.h"
#include "trace/rows.h"

namespace gpumemtrace::analyzer::snapshots {

class Stacks {
 public:
  // kNoStack if the list has no Python frame, or is None.
  trace::StackId of_frames(Pickle& pickle, Value list);
  // A stack of one frame, which stands for what the snapshot does not tell.
  trace::StackId root(std::string_view name);
  // The frames of `stack`, as if `caller` had called them.
  trace::StackId under(trace::StackId caller, trace::StackId stack);

  struct Traits {
    // Autograd works on threads of its own, where only hooks and the like have Python frames.
    bool is_autograds = true;
    // The outer part of the stack that ends in `backward()` or `grad()`.
    trace::StackId call_of_autograd = trace::kNoStack;
    // The outer part that called the outermost operation, if it is in one.
    std::optional<trace::StackId> caller_of_operation{};
  };
  Traits traits(trace::StackId stack) const { return traits_[stack]; }

  const std::vector<trace::Frame>& frames() const { return frames_; }
  const std::vector<trace::Stack>& nodes() const { return nodes_; }

 private:
  int64_t python_frame(Pickle& pickle, Value dict);
  int64_t frame(std::string_view file, std::string_view function, std::optional<int64_t> line);
  trace::StackId child(trace::StackId parent, int64_t frame);

  std::vector<trace::Frame> frames_;
  std::vector<trace::Stack> nodes_;
  std::vector<Traits> traits_{Traits{}};  // by stack
  std::map<std::tuple<std::optional<int64_t>, std::string, std::string>, int64_t, std::less<>> frame_ids_;
  std::map<std::pair<trace::StackId, int64_t>, trace::StackId> children_;
  std::map<std::pair<trace::StackId, trace::StackId>, trace::StackId> grafts_;
  std::unordered_map<int64_t, int64_t> frames_by_dict_;  // 0 for a native frame
  std::unordered_map<uint32_t, trace::StackId> by_content_;
  size_t text_bytes_ = 0;
};

}  // namespace gpumemtrace::analyzer::snapshots
