// The dictionaries of torch.cuda.memory._snapshot(), whose docstring names the keys.
#pragma once
#include "analyzer/exports/snapshot/allocator.h"
#include "analyzer/exports/snapshot/pickle.h"
#include "analyzer/model/failure.h"

namespace gpumemtrace::analyzer::exports {

// Each call adds to the list that the pickle has open.
class SnapshotWriter {
 public:
  explicit SnapshotWriter(Pickle& pickle) : pickle_(pickle) {}

  void add_entry(const trace::Trace& trace, const char* action, const Extent& extent, int64_t time_ns);
  void add_failure(const trace::Trace& trace, const FailureSummary& failure);
  void add_segment(const trace::Trace& trace, int device, const SegmentState& segment);

 private:
  void add_block(const trace::Trace& trace, const Extent& block, bool is_active);
  void begin_entry(const trace::Trace& trace, const char* action, int64_t bytes, int64_t time_ns);
  void write_frames(const trace::Trace& trace, const Extent& extent);
  void write_frames(const trace::Trace& trace, int64_t stack, int64_t native_stack, const char* remark);
  void add_frame(const trace::Frame& frame);

  Pickle& pickle_;
  // The numbers under which the pickle remembers them.
  std::map<std::tuple<const trace::Trace*, int64_t, int64_t, const char*>, uint32_t> stacks_;
  std::map<const trace::Frame*, uint32_t> frames_;
};

}  // namespace gpumemtrace::analyzer::exports
