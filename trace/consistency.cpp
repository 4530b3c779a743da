#include "trace/consistency.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "trace/format.h"

namespace gpumemtrace::trace {
namespace {

template <class Row, class Rule>
void require(const std::vector<Row>& rows, const char* fault, Rule holds) {
  if (!std::ranges::all_of(rows, holds)) {
    throw Error(fmt::format("the trace is damaged: table {}: {}", Row::kTable, fault));
  }
}

template <class Row>
void require_numbered(const std::vector<Row>& rows) {
  require(rows, "rows are missing", [&](const Row& row) { return row.id == &row - rows.data() + 1; });
}

template <class Row>
bool is_id(int64_t id, const std::vector<Row>& rows) {
  return id >= 1 && id <= std::ssize(rows);
}

// Far above any machine, and low enough that sums do not overflow.
bool plausible(auto... amounts) { return ((amounts >= 0 && amounts < (int64_t{1} << 48)) && ...); }

void check_detail(const Rows& rows) {
  const auto has_site = [&](const auto& row) { return is_id(row.site, rows.sites); };
  const char *no_site = "a site is missing", *impossible = "an amount is impossible";
  require(rows.slice_changes, no_site, has_site);
  require(rows.site_kinds, no_site, has_site);
  require(rows.segments, no_site, has_site);
  require(rows.segment_blocks, no_site, has_site);
  require(rows.phase_spans, "a phase is missing",
          [&](const PhaseSpan& row) { return is_id(row.phase, rows.phases); });
  // Each slice is later spelled out, site by site.
  require(rows.slices, "rows are missing, or too many", [&](const Slice& row) {
    const Slice* before = &row == rows.slices.data() ? nullptr : &row - 1;
    const bool goes_on = before && before->device == row.device && before->layer == row.layer;
    return row.position == (goes_on ? before->position + 1 : 0) && row.position < kMostSlices;
  });
  require(rows.slices, impossible, [](const Slice& row) { return plausible(row.highest_bytes); });
  require(rows.slice_changes, impossible, [](const SliceChange& row) {
    return plausible(row.bytes < 0 ? ~row.bytes : row.bytes, row.blocks < 0 ? ~row.blocks : row.blocks);
  });
  const auto is_time = [](int64_t ns) { return ns >= 0 && plausible(ns >> 8); };
  require(rows.phase_spans, impossible,
          [&](const PhaseSpan& row) { return plausible(row.calls) && is_time(row.busy_ns); });
  require(rows.site_kinds, impossible,
          [](const SiteKind& row) { return plausible(row.bytes_at_peak, row.most_bytes); });
  const auto has_place = [](const auto& row) { return plausible(row.address >> 12, row.bytes); };
  require(rows.segments, impossible, has_place);
  require(rows.segment_blocks, impossible,
          [&](const SegmentBlock& row) { return has_place(row) && plausible(row.used_bytes, row.blocks); });
}

}  // namespace

void check_process(const Process& process) {
  require(std::vector{process}, "a rank is impossible", [](const Process& row) {
    return std::ranges::all_of(
        std::array{row.rank, row.local_rank, row.world_size, row.restarts},
        [](auto count) { return count.value_or(0) >= 0 && count.value_or(0) <= 2 * kMostRanks; });
  });
  require(std::vector{process}, "a time is impossible", [](const Process& row) {
    return row.started_ns >= 0 && row.duration_ns >= 0 && row.duration_ns <= INT64_MAX - row.started_ns;
  });
}

void check_consistency(const Rows& rows) {
  check_process(rows.process);
  require_numbered(rows.frames);
  require_numbered(rows.stacks);
  require_numbered(rows.phases);
  require_numbered(rows.sites);

  const auto has_stacks = [&](const auto& row) {
    return std::min(row.stack, row.native_stack) >= 0 &&
           std::max(row.stack, row.native_stack) <= std::ssize(rows.stacks);
  };
  const auto has_site = [&](const auto& row) { return is_id(row.site, rows.sites); };
  require(rows.stacks, "a stack is its own ancestor",
          [](const Stack& row) { return row.parent >= 0 && row.parent < row.id; });
  require(rows.stacks, "a frame is missing", [&](const Stack& row) { return is_id(row.frame, rows.frames); });
  require(rows.sites, "a stack is missing", has_stacks);
  require(rows.failures, "a stack is missing", has_stacks);
  require(rows.refusals, "a stack is missing", has_stacks);
  require(rows.reading_shares, "a site is missing", has_site);
  require(rows.site_windows, "a site is missing", has_site);
  require(rows.site_windows, "rows are out of order", [&](const SiteWindow& row) {
    return &row == rows.site_windows.data() || (&row - 1)->site <= row.site;
  });
  require(rows.holdings, "a site is missing", has_site);
  require(rows.holders, "a site is missing", has_site);
  const auto has_phase = [&](const auto& row) { return row.phase == 0 || is_id(row.phase, rows.phases); };
  require(std::vector{rows.process}, "a phase is missing", has_phase);
  require(rows.sites, "a phase is missing", has_phase);
  require(rows.failures, "a phase is missing", has_phase);
  require(rows.phase_devices, "a phase is missing",
          [&](const PhaseDevice& row) { return is_id(row.phase, rows.phases); });

  check_detail(rows);

  const char* impossible = "an amount is impossible";
  require(rows.layers, impossible,
          [](const LayerTotals& row) { return plausible(row.live_bytes, row.peak_bytes); });
  require(rows.holdings, impossible,
          [](const Holding& row) { return plausible(row.bytes, row.blocks, row.stranded_bytes); });
  const auto has_progress = [](const auto& row) {
    return plausible(row.progress.allocations, row.progress.passes, row.progress.backwards,
                     row.progress.steps);
  };
  require(std::vector{rows.process}, impossible, has_progress);
  require(rows.failures, impossible, has_progress);
  require(rows.refusals, impossible, [](const Refusal& row) {
    return row.largest_bytes >= 0 && plausible(row.count, row.steps, row.most_in_a_step);
  });
  require(rows.readings, impossible, [](const Reading& row) {
    return plausible(row.process_bytes.value_or(0), row.card_bytes.value_or(0), row.rounding_bytes,
                     row.pool_idle_bytes, row.unmapped_bytes, row.unmeasured_loads);
  });
  require(rows.reading_shares, impossible,
          [](const ReadingShare& row) { return plausible(row.bytes, row.tensor_bytes); });
  require(rows.neighbours, impossible, [](const Neighbour& row) { return plausible(row.bytes.value_or(0)); });
  require(rows.host_memory, impossible, [](const HostMemory& row) {
    return row.time_ns >= 0 && plausible(row.total_bytes, row.available_bytes, row.resident_bytes,
                                         row.shared_bytes, row.cgroup_limit_bytes.value_or(0),
                                         row.cgroup_used_bytes.value_or(0), row.oom_kills.value_or(0));
  });
  require(rows.kinds, impossible, [](const KindShare& row) { return plausible(row.bytes); });
  require(rows.holders, impossible, [](const Holder& row) {
    return row.blocks > 0 && plausible(row.bytes, row.blocks, row.visible_bytes);
  });
  require(rows.failures, impossible, [](const Failure& row) {
    return row.requested_bytes >= 0 &&
           plausible(row.allocated_bytes, row.reserved_bytes, row.largest_free_bytes);
  });
  require(rows.sites, impossible, [](const Site& row) {
    return row.allocations > 0 &&
           plausible(row.allocations, row.frees, row.live_bytes, row.bytes_at_peak, row.blocks_at_peak,
                     row.first_allocation, row.last_allocation, row.last_free, row.model_bytes,
                     row.last_layer_bytes) &&
           plausible(row.climb.start_bytes, row.climb.start_blocks, row.climb.end_bytes, row.climb.turns,
                     row.climb.iterations, row.climb.rises) &&
           row.climb.start_ns >= 0;
  });
  require(rows.site_windows, impossible, [](const SiteWindow& row) {
    return row.turns > 0 && plausible(row.turns, row.iterations, row.layer_bytes, row.least_bytes,
                                      row.greatest_bytes, row.last_bytes, row.last_blocks);
  });
}

}  // namespace gpumemtrace::trace
