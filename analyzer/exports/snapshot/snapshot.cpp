// The pickle that PyTorch's memory viewer reads: each device's history, and the segments that it ends in.
#include <fmt/format.h>

#include <ranges>

#include "analyzer/exports/export.h"
#include "analyzer/exports/names.h"
#include "analyzer/exports/snapshot/history.h"
#include "analyzer/exports/snapshot/snapshot_writer.h"

namespace gpumemtrace::analyzer::exports {
namespace {

struct ShownDevice {
  const ProcessSummary* process;
  int device;
  Moment moment;
  std::vector<SegmentState> segments{};
};

// A snapshot has devices and no processes. GPUs keep their numbers unless two processes use the same one.
std::map<int, ShownDevice> shown_devices(const Summary& summary, std::optional<Moment> moment) {
  constexpr int kMostDevices = 128;  // a bound on the empty lists that a made-up trace can cause
  std::map<int, ShownDevice> by_number, in_order;
  for (const ProcessSummary& process : summary.processes) {
    if (moment == Moment::kFailure && !failure_of(process)) continue;
    for (const int device : std::views::keys(process.devices)) {
      const auto is_here = [&](const auto& row) { return row.device == device; };
      const trace::LayerTotals* totals =
          totals_of(*process.trace, device, main_layer(*process.trace, device));
      if (device < 0 || !((totals && totals->allocations) || std::ranges::any_of(process.failures, is_here)))
        continue;
      const ShownDevice shown{&process, device,
                              moment.value_or(process.fatal_failure() ? Moment::kFailure : Moment::kEnd)};
      if (device < kMostDevices) by_number.emplace(device, shown);
      in_order.emplace(static_cast<int>(in_order.size()), shown);
    }
  }
  return by_number.size() == in_order.size() ? by_number : in_order;
}

void note_layer(const Playback& playback, Notes& notes) {
  const auto is_pooled = [&](const trace::Site& site) {
    return site.layer == trace::Layer::kTensor && site.backing == trace::Backing::kPool;
  };
  if (playback.layer == trace::Layer::kDriver) {
    notes.add(
        "where a GPU has no PyTorch tensors, each of the driver's allocations is a segment with one block");
  } else if (std::ranges::any_of(playback.process.trace->sites, is_pooled)) {
    notes.add("under cudaMallocAsync the pool's layout is not known, so each tensor is a segment of its own");
  }
}

// Returns what the note on the device says of its segments.
std::string_view write_history(ShownDevice& shown, SnapshotWriter& writer, Notes& notes) {
  const trace::Trace& trace = *shown.process->trace;
  int64_t now_ns = 0;
  auto failure = shown.process->failures.begin();
  const auto advance = [&](int64_t time_ns) {
    for (; failure != shown.process->failures.end() && failure->time_ns < time_ns; ++failure) {
      if (failure->device == shown.device) writer.add_failure(trace, *failure);
    }
    now_ns = time_ns;
  };
  const Playback playback{*shown.process, shown.device, main_layer(trace, shown.device), shown.moment,
                          advance};
  Allocator allocator(
      [&](const char* action, const Extent& extent) { writer.add_entry(trace, action, extent, now_ns); });
  trace::Lists lists(trace);
  bool is_real = true;
  if (lists.has_every_event()) {
    play_events(playback, lists, allocator);
  } else {
    is_real = play_slices(playback, allocator);
    if (!trace.sites.empty()) {
      notes.add(fmt::format(
          "the trace is folded: the history has each stack's real bytes at the stored moments, in made-up "
          "blocks at made-up addresses; record with {} for every real block",
          trace.process.unlisted_events ? "a larger --max-size or a faster disk" : "--full"));
    }
  }
  advance(playback.end_ns() + 1);
  note_layer(playback, notes);
  shown.segments = allocator.segments();
  const bool has_made_up = std::ranges::any_of(
      shown.segments, [](const SegmentState& segment) { return segment.extent.is_made_up; });
  return !is_real ? "made-up segments" : has_made_up ? "some made-up segments" : "its real segments";
}

}  // namespace

void write_snapshot(const Summary& summary, std::optional<Moment> moment, Notes& notes, ResultFile& out) {
  std::map<int, ShownDevice> devices = shown_devices(summary, moment);
  Pickle pickle(out);
  SnapshotWriter writer(pickle);
  pickle.begin_dict();

  pickle.word("device_traces");
  pickle.begin_list();
  std::vector<std::string> legend;
  for (int number = 0; !devices.empty() && number <= devices.rbegin()->first; ++number) {
    pickle.begin_list();
    if (const auto found = devices.find(number); found != devices.end()) {
      ShownDevice& shown = found->second;
      const std::string_view segments = write_history(shown, writer, notes);
      legend.push_back(fmt::format("device {} is {} of {} up to the {}, with {}", number,
                                   device_name(shown.device), process_name(summary, *shown.process),
                                   name_of(shown.moment), segments));
    }
    pickle.append();
  }
  for (const std::string& line : legend) notes.add(line);
  notes.add(devices.empty()
                ? "the snapshot is empty: nothing was allocated on a GPU"
                : "streams and requested sizes are not recorded: the stream is 0, and a request is "
                  "as large as its block");

  pickle.word("segments");
  pickle.begin_list();
  for (const auto& [number, shown] : devices) {
    for (const SegmentState& segment : shown.segments)
      writer.add_segment(*shown.process->trace, number, segment);
  }

  // The viewer shows this dictionary, whatever it holds, under "Allocator Settings".
  pickle.word("allocator_settings");
  pickle.begin_dict();
  pickle.word("gpumemtrace");
  pickle.begin_list();
  for (const std::string& note : notes.all()) {
    pickle.value(note);
    pickle.append();
  }
  pickle.end_dict();

  pickle.end_dict();
  pickle.finish();
}

}  // namespace gpumemtrace::analyzer::exports
