#include "analyzer/live/early_warning.h"

#include "analyzer/live/job_status.h"
#include "analyzer/model/room.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/output/io/terminal.h"
#include "analyzer/output/wording/words.h"
#include "trace/polling.h"

namespace gpumemtrace::analyzer::live {
namespace {

int64_t least_room(const trace::Trace& trace) {
  std::optional<int64_t> least;
  for (const trace::Device& device : trace.devices) {
    if (const auto room = room_on(trace, device.device, trace::Layer::kTensor))
      least = std::min(least.value_or(INT64_MAX), room->free_bytes);
  }
  return least.value_or(0);
}

// The device's largest leak speaks for all of them.
std::string warning_of(const std::vector<Growth>& all, int device, const trace::Process& process) {
  const Growth* largest = nullptr;
  int64_t leaked_bytes = 0, leaks = 0;
  for (const Growth& growth : all) {
    if (growth.device != device || !growth.full_ns) continue;
    if (!largest || growth.bytes > largest->bytes) largest = &growth;
    leaked_bytes += growth.bytes;
    ++leaks;
  }
  if (!largest) return "";
  const int64_t room_bytes = leaked_bytes + largest->free_bytes,
                temporary_bytes = largest->largest_temporary_bytes;
  const bool is_near_end = leaked_bytes >= kRoomAtLastWarning.of(room_bytes) ||
                           largest->free_bytes <= std::min(temporary_bytes, kMost.of(room_bytes));
  if (!is_near_end && (largest->may_be_loading || leaked_bytes < kRoomAtFirstWarning.of(room_bytes)))
    return "";
  const Alert alert{largest, device_text(process.world_size > 1 ? process.rank : std::nullopt, device),
                    largest->free_bytes <= temporary_bytes && is_near_end
                        ? 0
                        : largest->full_ns.value_or(0) - process.duration_ns};
  const std::string place = printable(largest->place);
  return fmt::format("{}\t{}\t{}: {} if it goes on; allocated at {}{}{}\n", is_near_end ? 2 : 1, place,
                     alert.title(), alert.forecast(), place,
                     largest->holder.empty() ? "" : ", held by " + printable(largest->holder),
                     leaks > 1 ? "; the time counts " + count_text(leaks - 1, "smaller leak") + " too" : "");
}

}  // namespace

std::string early_warnings(const std::filesystem::path& path) {
  auto trace = trace::is_being_written(path) ? trace::poll_trace(path, trace::Depth::kTotals) : std::nullopt;
  if (!trace) return "0\n";
  int64_t room_bytes = least_room(*trace);
  const trace::Process process = trace->process;
  const std::vector<trace::Device> devices = trace->devices;
  const std::vector<Growth> growth = find_growth(std::move(*trace));
  for (const Growth& leak : growth) {
    if (leak.full_ns && leak.device != trace::kHost) room_bytes = std::min(room_bytes, leak.free_bytes);
  }
  std::string lines = fmt::format("{}\n", std::max(kLeastLeak, kRoomBetweenChecks.of(room_bytes)));
  for (const trace::Device& device : devices) lines += warning_of(growth, device.device, process);
  return lines;
}

}  // namespace gpumemtrace::analyzer::live
