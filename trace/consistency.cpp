#include "trace/consistency.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "trace/format.h"
#include "trace/read_limit.h"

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

// Far above any machine.
bool plausible(auto... amounts) { return ((amounts >= 0 && amounts < (int64_t{1} << 48)) && ...); }
bool plausible_changes(auto... amounts) { return plausible((amounts < 0 ? ~amounts : amounts)...); }
// Within two years.
bool plausible_times(auto... ns) { return plausible_changes((ns >> 8)...); }

template <class Row>
void require_at_most(const std::vector<Row>& rows, size_t most) {
  require(rows, "there are too many rows", [&](const Row&) { return rows.size() <= most; });
}

// Any of a column's values can then be added up. `most` leaves room for percentages of the sum.
template <class Row, class... Columns>
void require_sums_below(double most, const std::vector<Row>& rows, Columns... columns) {
  double sum = 0;
  require(rows, "the amounts add up to an impossible one", [&](const Row& row) {
    sum += (std::abs(static_cast<double>(std::invoke(columns, row))) + ...);
    return sum < most;
  });
}

void require_sums(const auto& rows, auto... columns) { require_sums_below(0x1p56, rows, columns...); }

// The work for each device, layer, failure or phase goes through whole tables.
void check_counts(const Rows& rows) {
  require_at_most(rows.devices, 256);
  require_at_most(rows.layers, 1024);
  require_at_most(rows.failures, 128);
  require_at_most(rows.phases, 4096);
  require_at_most(rows.notices, 4096);
  require_at_most(rows.host_memory, 4);
  const auto require_devices = [](const auto&... tables) {
    const auto has_device = [](const auto& row) { return std::in_range<int8_t>(row.device); };
    (require(tables, "a device is impossible", has_device), ...);
  };
  require_devices(rows.devices, rows.layers, rows.timeline, rows.phase_devices, rows.sites, rows.failures,
                  rows.refusals, rows.readings, rows.slices);
}

void check_depths(const Rows& rows) {
  std::vector<int> depths(rows.stacks.size() + 1);
  require(rows.stacks, "a stack is impossibly deep",
          [&](const Stack& row) { return (depths[row.id] = depths[row.parent] + 1) <= kDeepestStack; });
}

void check_times(const Rows& rows) {
  const auto require_times = [](const auto& table, auto... columns) {
    require(table, "a time is impossible", [&](const auto& row) { return plausible_times(row.*columns...); });
  };
  require_times(rows.layers, &LayerTotals::peak_ns);
  require_times(rows.timeline, &TimelineWindow::start_ns, &TimelineWindow::end_ns);
  require_times(rows.site_windows, &SiteWindow::end_ns);
  require_times(rows.failures, &Failure::time_ns);
  require_times(rows.readings, &Reading::time_ns);
  require_times(rows.host_memory, &HostMemory::time_ns);
  require_times(rows.slices, &Slice::start_ns, &Slice::highest_ns);
  require_times(rows.phase_spans, &PhaseSpan::start_ns, &PhaseSpan::end_ns, &PhaseSpan::busy_ns);
  require_times(rows.batches, &Batch::start_ns);
}

void check_sums(const Rows& rows) {
  require_sums(rows.stacks, &Stack::visits);
  require_sums(rows.layers, &LayerTotals::live_bytes, &LayerTotals::peak_bytes, &LayerTotals::allocations,
               &LayerTotals::frees, &LayerTotals::refusals);
  require_sums(rows.phases, &Phase::calls, &Phase::outer_calls);
  require_sums(rows.phase_devices, &PhaseDevice::net_bytes, &PhaseDevice::first_net_bytes,
               &PhaseDevice::peak_bytes, &PhaseDevice::before_bytes, &PhaseDevice::after_bytes);
  require_sums(rows.sites, &Site::allocations, &Site::frees, &Site::live_bytes, &Site::bytes_at_peak,
               &Site::blocks_at_peak, &Site::model_bytes);
  require_sums(rows.site_windows, &SiteWindow::hits, &SiteWindow::iterations, &SiteWindow::last_bytes,
               &SiteWindow::greatest_bytes);
  require_sums(rows.refusals, &Refusal::count);
  require_sums(rows.holdings, &Holding::bytes, &Holding::blocks, &Holding::stranded_bytes);
  require_sums(rows.kinds, &KindShare::bytes);
  require_sums(rows.holders, &Holder::bytes, &Holder::blocks, &Holder::visible_bytes);
  require_sums(rows.reading_shares, &ReadingShare::bytes, &ReadingShare::tensor_bytes);
  require_sums(rows.neighbours, [](const Neighbour& row) { return row.bytes.value_or(0); });
  require_sums(rows.slice_changes, &SliceChange::bytes, &SliceChange::blocks);
  require_sums(rows.site_kinds, &SiteKind::bytes_at_peak, &SiteKind::most_bytes);
  require_sums(rows.segments, &Segment::bytes);
  require_sums(rows.segment_blocks, &SegmentBlock::bytes, &SegmentBlock::used_bytes, &SegmentBlock::blocks);
}

// These grow for as long as a job runs, and are as NVIDIA's library gave them. They only must not overflow.
void check_cupti(const Rows& rows) {
  constexpr double kMost = 0x1p62;
  require_sums_below(kMost, rows.cupti_totals, &CuptiTotals::allocations, &CuptiTotals::frees,
                     &CuptiTotals::allocated_bytes, &CuptiTotals::freed_bytes);
  require_sums_below(kMost, rows.cupti_variables, &CuptiVariable::bytes);
  require_sums_below(kMost, rows.cupti_loads, &CuptiLoads::loads, &CuptiLoads::duration_ns);
  require_sums_below(kMost, rows.cupti_kernels, &CuptiKernel::launches, &CuptiKernel::busy_ns);
  require_sums_below(kMost, rows.cupti_windows, &CuptiWindow::count, &CuptiWindow::busy_ns,
                     &CuptiWindow::bytes);
  require(rows.cupti_windows, "a time is impossible", [](const CuptiWindow& row) {
    return row.start_ns >= 0 && row.end_ns >= 0 && std::max(row.start_ns, row.end_ns) < INT64_MAX / 2;
  });
}

void check_loops(const Rows& rows) {
  const char *missing = "a site or a loop is missing", *impossible = "an amount is impossible";
  const auto has_site = [&](const auto& row) { return is_id(row.site, rows.sites); };
  const auto has_both = [&](const auto& row) { return has_site(row) && is_id(row.loop, rows.loops); };
  require_numbered(rows.loops);
  require_at_most(rows.loops, kMostLoops);
  require(rows.loops, "a stack or a loop is missing", [&](const Loop& row) {
    return row.parent >= 0 && row.parent < row.id && is_id(row.statement, rows.stacks);
  });
  require(rows.loop_marks, missing, [&](const LoopMark& row) { return is_id(row.loop, rows.loops); });
  require(rows.site_loops, missing, has_both);
  require(rows.loop_windows, missing, has_both);
  require(rows.bounds, missing, has_site);
  require(rows.failure_holders, missing, has_site);
  require(rows.loops, impossible, [](const Loop& row) {
    return row.runs > 0 && row.iterations > 0 && plausible_times(row.start_ns, row.end_ns) &&
           plausible(row.runs, row.iterations, row.model_calls, row.backwards, row.steps, row.larger_inputs,
                     row.repeats, row.first_allocation, row.last_allocation);
  });
  require(rows.loop_marks, impossible,
          [](const LoopMark& row) { return plausible(row.iteration) && plausible_times(row.start_ns); });
  require(rows.site_loops, impossible, [](const SiteLoop& row) {
    return plausible(row.rises, row.last_bytes, row.last_blocks, row.climb.iteration, row.climb.bytes,
                     row.climb.blocks, row.climb.rises, row.released_at) &&
           plausible_changes(row.bytes_gained_in_runs) && plausible_times(row.climb.start_ns);
  });
  require(rows.loop_windows, impossible, [](const LoopWindow& row) {
    return row.samples > 0 && plausible_times(row.start_ns) &&
           plausible(row.samples, row.first_iteration, row.last_iteration, row.least_bytes, row.least_blocks,
                     row.greatest_bytes);
  });
  require(rows.bounds, impossible, [](const Bound& row) { return plausible(row.full_bytes); });
  require(rows.failure_holders, impossible, [](const FailureHolder& row) {
    return row.blocks > 0 && plausible(row.bytes, row.blocks, row.visible_bytes);
  });
  require_sums(rows.loops, &Loop::iterations, &Loop::model_calls, &Loop::backwards, &Loop::steps);
  require_sums(rows.site_loops, &SiteLoop::last_bytes, &SiteLoop::last_blocks);
  require_sums(rows.loop_windows, &LoopWindow::samples);
  require_sums_below(0x1p62, rows.bounds, &Bound::full_bytes);
  require_sums(rows.failure_holders, &FailureHolder::bytes, &FailureHolder::blocks,
               &FailureHolder::visible_bytes);
}

void check_iterations(const Rows& rows) {
  const char* impossible = "an amount is impossible";
  const auto has_site = [&](const auto& row) { return is_id(row.site, rows.sites); };
  require(rows.peaks, "a site is missing", has_site);
  require(rows.iteration_tensors, "a site is missing", has_site);
  require_at_most(rows.iterations, kMostIterations);
  require(rows.peaks, impossible,
          [](const Peak& row) { return plausible(row.bytes, row.steps, row.stranded_bytes); });
  require(rows.iterations, impossible, [](const Iteration& row) {
    return plausible(row.first_allocation, row.last_allocation, row.peak_bytes, row.carried,
                     row.input.batch_size, row.input.elements);
  });
  require(rows.iteration_tensors, impossible, [](const IterationTensor& row) {
    return row.blocks > 0 && plausible(row.freed_after.value_or(0), row.bytes, row.blocks);
  });
  require(rows.modules, impossible, [](const Module& row) {
    return plausible(row.weight_rows, row.weight_elements, row.other_elements);
  });
  require_sums_below(0x1p52, rows.iteration_tensors, &IterationTensor::bytes, &IterationTensor::blocks);
}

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
  require(rows.slice_changes, impossible,
          [](const SliceChange& row) { return plausible_changes(row.bytes, row.blocks); });
  require(rows.phase_spans, impossible,
          [](const PhaseSpan& row) { return plausible(row.calls) && row.busy_ns >= 0; });
  require(rows.batches, impossible, [](const Batch& row) { return plausible(row.number); });
  require(rows.site_kinds, impossible,
          [](const SiteKind& row) { return plausible(row.bytes_at_peak, row.most_bytes); });
  const auto has_place = [](const auto& row) { return plausible(row.address >> 12, row.bytes); };
  require(rows.segments, impossible, has_place);
  require(rows.segment_blocks, impossible,
          [&](const SegmentBlock& row) { return has_place(row) && plausible(row.used_bytes, row.blocks); });
}

}  // namespace

void check_outline(const Rows& rows) {
  const Process& process = rows.process;
  check_counts(rows);
  require(std::vector{process}, "a rank is impossible", [](const Process& row) {
    return std::ranges::all_of(
        std::array{row.rank, row.local_rank, row.world_size, row.restarts},
        [](auto count) { return count.value_or(0) >= 0 && count.value_or(0) <= 2 * kMostRanks; });
  });
  require(std::vector{process}, "a time is impossible", [](const Process& row) {
    return row.started_ns >= 0 && row.duration_ns >= 0 && plausible_times(row.duration_ns) &&
           row.started_ns <= INT64_MAX / 4 * 3;
  });
  require(std::vector{process}, "an amount is impossible", [](const Process& row) {
    return plausible(row.pid, row.failures, row.dropped_events, row.unlisted_events);
  });
  require(rows.devices, "an amount is impossible",
          [](const Device& row) { return plausible(row.capacity_bytes.value_or(0)); });
}

void check_consistency(const Rows& rows) {
  check_outline(rows);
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
  check_depths(rows);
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
  require(rows.site_ranges, "a phase is missing", has_phase);
  require(rows.phase_devices, "a phase is missing",
          [&](const PhaseDevice& row) { return is_id(row.phase, rows.phases); });

  check_detail(rows);
  check_loops(rows);
  check_iterations(rows);

  const char* impossible = "an amount is impossible";
  require(rows.layers, impossible,
          [](const LayerTotals& row) { return plausible(row.live_bytes, row.peak_bytes); });
  require(rows.timeline, impossible, [](const TimelineWindow& row) {
    return plausible_changes(row.least_bytes, row.greatest_bytes, row.last_bytes);
  });
  require(rows.frames, "a line is impossible", [](const Frame& row) {
    return plausible_changes(row.line.value_or(0)) && plausible(row.twins_before, row.twins_after);
  });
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
    return row.requested_bytes >= 0 && plausible_changes(row.pass) &&
           plausible(row.allocated_bytes, row.reserved_bytes, row.largest_free_bytes);
  });
  require(rows.sites, impossible, [](const Site& row) {
    return row.allocations > 0 &&
           plausible(row.allocations, row.frees, row.live_bytes, row.bytes_at_peak, row.blocks_at_peak,
                     row.first_allocation, row.last_allocation, row.last_free, row.model_bytes,
                     row.last_layer_bytes) &&
           plausible(row.climb.start_bytes, row.climb.start_blocks, row.climb.end_bytes, row.climb.hits,
                     row.climb.iterations, row.climb.rises) &&
           row.climb.start_ns >= 0 && plausible_times(row.climb.start_ns);
  });
  require(rows.site_windows, impossible, [](const SiteWindow& row) {
    return row.hits > 0 && plausible(row.hits, row.iterations, row.layer_bytes, row.least_bytes,
                                     row.greatest_bytes, row.last_bytes, row.last_blocks);
  });
  check_times(rows);
  check_sums(rows);
  check_cupti(rows);
}

}  // namespace gpumemtrace::trace
