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
  // For an entry of the history. Never kNoStack.
  trace::StackId of_entry(Pickle& pickle, Value list);
  // The same frames under a root of their own, so that what was already there is not taken for growth.
  trace::StackId before_history(trace::StackId stack);

  const std::vector<trace::Frame>& frames() const { return frames_; }
  const std::vector<trace::Stack>& nodes() const { return nodes_; }

 private:
  int64_t python_frame(Pickle& pickle, Value dict);
  int64_t frame(std::string_view file, std::string_view function, std::optional<int64_t> line);
  trace::StackId child(trace::StackId parent, int64_t frame);
  trace::StackId root(std::string_view name);

  std::vector<trace::Frame> frames_;
  std::vector<trace::Stack> nodes_;
  std::map<std::tuple<std::optional<int64_t>, std::string, std::string>, int64_t, std::less<>> frame_ids_;
  std::map<std::pair<trace::StackId, int64_t>, trace::StackId> children_;
  std::unordered_map<int64_t, int64_t> frames_by_dict_;  // 0 for a native frame
  std::unordered_map<uint32_t, trace::StackId> by_content_, before_history_;
  size_t text_bytes_ = 0;
};

}  // namespace gpumemtrace::analyzer::snapshots
