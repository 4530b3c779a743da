#include "analyzer/model/room.h"

#include "analyzer/model/facts.h"
#include "analyzer/model/history.h"
#include "analyzer/model/host.h"
#include "analyzer/model/sum.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {

using trace::Layer;

static int64_t mean_size_of(const trace::Site& site) {
  return site.allocated_bytes / std::max<int64_t>(1, site.allocations);
}

int64_t common_size_of(const trace::Trace& trace, const trace::Site& site) {
  const int64_t mean = mean_size_of(site);
  const auto agrees = [&](const trace::SiteWindow& window) {
    return window.last_bytes % mean == 0 && window.last_bytes / mean == window.last_blocks;
  };
  return mean > 0 && std::ranges::all_of(trace.windows_of(site.id), agrees) ? mean : 0;
}

// The share of PyTorch's segments that the site's tensors can fill, if all are of one size.
static Fraction packing_of(const trace::Trace& trace, const trace::Site& site) {
  constexpr int64_t kMiB = 1 << 20, kSmallSegment = 2 * kMiB, kMediumSegment = 20 * kMiB,
                    kLargeBlock = 10 * kMiB;
  const int64_t block = common_size_of(trace, site);
  if (site.layer != Layer::kTensor || block == 0) return {1, 1};
  const int64_t segment = block > kMiB && block < kLargeBlock
                              ? kMediumSegment
                              : (block + kSmallSegment - 1) / kSmallSegment * kSmallSegment;
  constexpr int64_t kParts = 1024;
  return {kParts - segment % block / (segment / kParts), kParts};
}

// Tensors of one size can leave a part of each segment unused.
static int64_t packed_room(const trace::Trace& trace, const Room& room, const std::vector<Share>& leaked) {
  if (!has_fixed_segments(trace)) return room.free_bytes;
  // Smaller tensors fill what larger ones leave, so the best packing counts.
  const int64_t bytes = total_of(leaked);
  int64_t most = bytes;
  for (const Share& share : leaked)
    most = std::max(most, packing_of(trace, *share.site).of(bytes + room.free_bytes));
  return most - bytes;
}

int64_t room_for_more(const trace::Trace& trace, const Room& room, const std::vector<Share>& leaked) {
  if (leaked.empty()) return room.free_bytes;
  const int64_t bytes = packed_room(trace, room, leaked);
  // While a leak makes the cache grow, what is idle in the cache is not serving it.
  const History history = history_of(trace, *leaked.front().site);
  if (history.empty() || room.cache_grew_ns < history[history.size() / 2].end_ns) return bytes;
  return std::clamp(room.uncached_bytes, kLeastUsableRoom.of(bytes), bytes);
}

int64_t allowed_bytes_on(const trace::Trace& trace, int device, int64_t capacity_bytes) {
  constexpr std::string_view kSetting = "per_process_memory_fraction:";
  const Facts facts(trace, trace::kNoFailure);
  std::optional<std::string> text = facts.text("memory_fraction", device);
  for (const trace::Variable& variable : trace.variables) {
    if (const size_t at = variable.value.find(kSetting); !text && at != std::string::npos)
      text = variable.value.substr(at + kSetting.size());
  }
  const double fraction = text ? strtod(text->c_str(), nullptr) : 1;
  if (fraction >= 0 && fraction < 1)
    return static_cast<int64_t>(fraction * static_cast<double>(capacity_bytes));
  return std::min(capacity_bytes, facts.number("allowed_bytes").value_or(capacity_bytes));
}

namespace {
struct RecentUse {
  int64_t peak_bytes, largest_temporary_bytes;
};
}  // namespace

// Every site that is still in use has allocated within the last iteration, so that began with the earliest.
static RecentUse recent_use_of(const trace::Trace& trace, int device, Layer layer) {
  int64_t bytes = 0, largest = 0, since_ns = INT64_MAX;
  for (const trace::Site& site : trace.sites) {
    if (site.device != device || site.layer != layer ||
        site.last_allocation < kMost.of(trace.process.progress.allocations))
      continue;
    bytes = std::max(bytes, site.last_layer_bytes);
    if (site.frees >= kFewestIterations) largest = std::max(largest, mean_size_of(site));
    if (const auto windows = trace.windows_of(site.id); !windows.empty() && site.frees > 0)
      since_ns = std::min(since_ns, windows.back().end_ns);
  }
  // The backward pass is one site, which peaks long before its last allocation.
  for (const trace::TimelineWindow& window : trace.timeline) {
    if (window.device == device && window.layer == layer && window.end_ns >= since_ns)
      bytes = std::max(bytes, window.greatest_bytes);
  }
  return {bytes, largest};
}

std::optional<Room> room_on(const trace::Trace& trace, int device, Layer layer) {
  if (device == trace::kHost) {
    const trace::HostMemory* host = host_at(trace, trace::HostMoment::kLatest);
    return host ? std::optional(Room{host->limit_bytes(), host->room_bytes()}) : std::nullopt;
  }
  const auto capacity = capacity_of(trace, device);
  if (!capacity) return std::nullopt;
  const auto live_bytes = [&](Layer which) {
    const trace::LayerTotals* totals = totals_of(trace, device, which);
    return totals ? totals->live_bytes : 0;
  };
  // The reading is older than the driver's total, so only its difference from ours is taken from it.
  int64_t beside = 0;
  if (const auto sum = sum_at(trace, trace::kLatestReading, device)) {
    beside = sum->other_bytes().value_or(0) + sum->unexplained_bytes().value_or(0);
    for (const Term& term : sum->terms)
      beside += term.part == Part::kContext || term.part == Part::kModules ? term.bytes : 0;
  }
  const auto free_below = [&](int64_t reach, Layer which, const RecentUse& use) {
    return std::max<int64_t>(0, reach - std::max(live_bytes(which), use.peak_bytes));
  };
  const RecentUse use = recent_use_of(trace, device, layer);
  const int64_t reach = *capacity - beside;
  if (layer != Layer::kTensor) return Room{*capacity, free_below(reach, layer, use)};

  // Tensors can also have the cache, as far as the job allows.
  const int64_t limit = allowed_bytes_on(trace, device, *capacity),
                others = std::max<int64_t>(0, live_bytes(Layer::kDriver) - live_bytes(Layer::kReserved));
  const trace::LayerTotals* cache = totals_of(trace, device, Layer::kReserved);
  return Room{limit, free_below(std::min(limit, reach - others), layer, use),
              free_below(reach, Layer::kDriver, recent_use_of(trace, device, Layer::kDriver)),
              cache ? cache->peak_ns : -1, has_fixed_segments(trace) ? use.largest_temporary_bytes : 0};
}

}  // namespace gpumemtrace::analyzer
