#include "analyzer/exports/snapshot/snapshot_writer.h"

#include <fmt/format.h>

#include "analyzer/exports/names.h"

namespace gpumemtrace::analyzer::exports {

void SnapshotWriter::add_frame(const trace::Frame& frame) {
  if (const auto known = frames_.find(&frame); known != frames_.end()) {
    pickle_.recall(known->second);
  } else {
    pickle_.begin_dict();
    pickle_.item("filename", source_path(frame));
    pickle_.item("line", frame.line.value_or(0));
    pickle_.item("name", frame.function.value_or(fmt::format("+{:#x}", frame.module_offset.value_or(0))));
    pickle_.end_dict();
    frames_[&frame] = pickle_.remember();
  }
  pickle_.append();
}

// A remark is the outermost frame, since stacks are the one text that every version of the viewer shows.
void SnapshotWriter::write_frames(const trace::Trace& trace, int64_t stack, int64_t native_stack,
                                  const char* remark) {
  pickle_.word("frames");
  const auto [entry, is_new] = stacks_.try_emplace({&trace, stack, native_stack, remark});
  if (!is_new) return pickle_.recall(entry->second);
  pickle_.begin_list();
  entry->second = pickle_.remember();
  for (const trace::Frame* frame : whole_stack(trace, stack, native_stack)) add_frame(*frame);
  if (!remark) return;
  pickle_.begin_dict();
  pickle_.item("filename", "<gpumemtrace>");
  pickle_.item("line", 0);
  pickle_.item("name", remark);
  pickle_.end_dict();
  pickle_.append();
}

void SnapshotWriter::write_frames(const trace::Trace& trace, const Extent& extent) {
  if (!extent.site)
    return write_frames(trace, 0, 0, extent.is_made_up ? "made-up segment: all of the idle cache" : nullptr);
  write_frames(trace, extent.site->stack, extent.site->native_stack,
               extent.is_made_up ? "made-up block and address: real bytes of this stack" : nullptr);
}

// A trace does not know streams.
void SnapshotWriter::begin_entry(const trace::Trace& trace, const char* action, int64_t bytes,
                                 int64_t time_ns) {
  pickle_.begin_dict();
  pickle_.word("action");
  pickle_.word(action);
  pickle_.item("size", bytes);
  pickle_.item("stream", 0);
  pickle_.item("time_us", trace.process.started_ns / 1000 + time_ns / 1000);
}

void SnapshotWriter::add_entry(const trace::Trace& trace, const char* action, const Extent& extent,
                               int64_t time_ns) {
  begin_entry(trace, action, extent.bytes, time_ns);
  pickle_.item("addr", static_cast<int64_t>(extent.address));
  write_frames(trace, extent);
  pickle_.end_dict();
  pickle_.append();
}

void SnapshotWriter::add_failure(const trace::Trace& trace, const FailureSummary& failure) {
  begin_entry(trace, "oom", failure.requested_bytes, failure.time_ns);
  pickle_.item("device_free", failure.free_bytes.value_or(0));
  write_frames(trace, failure.stack, failure.native_stack,
               failure.free_bytes ? nullptr : "made-up device_free: it is not known");
  pickle_.end_dict();
  pickle_.append();
}

void SnapshotWriter::add_block(const trace::Trace& trace, const Extent& block, bool is_active) {
  pickle_.begin_dict();
  pickle_.item("address", static_cast<int64_t>(block.address));
  pickle_.item("size", block.bytes);
  pickle_.item("requested_size", is_active ? block.bytes : 0);
  pickle_.word("state");
  pickle_.word(is_active ? "active_allocated" : "inactive");
  write_frames(trace, block);
  pickle_.end_dict();
  pickle_.append();
}

void SnapshotWriter::add_segment(const trace::Trace& trace, int device, const SegmentState& segment) {
  pickle_.begin_dict();
  pickle_.item("device", device);
  pickle_.item("address", static_cast<int64_t>(segment.extent.address));
  pickle_.item("total_size", segment.extent.bytes);
  pickle_.item("stream", 0);
  pickle_.word("segment_type");
  pickle_.word(segment.is_small ? "small" : "large");
  pickle_.word("is_expandable");
  pickle_.boolean(segment.is_expandable);
  write_frames(trace, segment.extent);

  pickle_.word("blocks");
  pickle_.begin_list();
  uint64_t reached = segment.extent.address;
  int64_t used_bytes = 0;
  const auto skip_to = [&](uint64_t address) {
    if (address > reached)
      add_block(trace, {reached, static_cast<int64_t>(address - reached), nullptr}, false);
  };
  for (const Extent& block : segment.blocks) {
    skip_to(block.address);
    add_block(trace, block, true);
    reached = block.end();
    used_bytes += block.bytes;
  }
  skip_to(segment.extent.end());
  for (const char* key : {"allocated_size", "active_size", "requested_size"}) pickle_.item(key, used_bytes);
  pickle_.end_dict();
  pickle_.append();
}

}  // namespace gpumemtrace::analyzer::exports
