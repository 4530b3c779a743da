// One struct for each table of schema.sql, which explains the fields.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "trace/layer.h"

// Names a struct's table and lists its members in the order of the table's columns.
#define TRACE_ROW(table, ...)                      \
  static constexpr const char* kTable = #table;    \
  auto columns() { return std::tie(__VA_ARGS__); } \
  auto columns() const { return std::tie(__VA_ARGS__); }

namespace gpumemtrace::trace {

struct Process {
  int64_t pid = 0;
  std::string host{};
  std::optional<int64_t> rank{};
  std::string command{};
  std::optional<std::string> python{};
  int64_t started_ns = 0, duration_ns = 0;
  bool exited = false;
  int64_t failures = 0, dropped_events = 0, unlisted_events = 0;
  std::string cupti{};
  TRACE_ROW(process, pid, host, rank, command, python, started_ns, duration_ns, exited, failures,
            dropped_events, unlisted_events, cupti)
};

struct Notice {
  int64_t id = 0;
  std::string text{};
  TRACE_ROW(notices, id, text)
};

struct Device {
  int device = 0;
  std::optional<std::string> name{};
  std::optional<int64_t> capacity_bytes{};
  TRACE_ROW(devices, device, name, capacity_bytes)
};

struct Frame {
  int64_t id = 0;
  std::string file{};
  std::optional<std::string> function{};
  std::optional<int64_t> line{};
  std::optional<std::string> source{}, build_id{};
  std::optional<int64_t> module_offset{};
  TRACE_ROW(frames, id, file, function, line, source, build_id, module_offset)
};

struct Stack {
  int64_t id = 0, parent = 0, frame = 0, visits = 0;
  TRACE_ROW(stacks, id, parent, frame, visits)
};

struct LayerTotals {
  int device = 0;
  Layer layer = Layer::kTensor;
  int64_t live_bytes = 0, peak_bytes = 0, peak_ns = 0, allocations = 0, frees = 0, refusals = 0;
  TRACE_ROW(layers, device, layer, live_bytes, peak_bytes, peak_ns, allocations, frees, refusals)
};

struct TimelineWindow {
  int device = 0;
  Layer layer = Layer::kTensor;
  int64_t position = 0, start_ns = 0, end_ns = 0, least_bytes = 0, greatest_bytes = 0, last_bytes = 0;
  TRACE_ROW(timeline, device, layer, position, start_ns, end_ns, least_bytes, greatest_bytes, last_bytes)
};

struct Site {
  int64_t id = 0;
  int device = 0;
  Layer layer = Layer::kTensor;
  int64_t stack = 0, native_stack = 0;
  std::optional<std::string> api{};
  bool in_cache = false;
  int64_t allocations = 0, frees = 0, allocated_bytes = 0, live_bytes = 0, bytes_at_peak = 0,
          blocks_at_peak = 0, first_allocation = 0, last_allocation = 0, last_free = 0;
  TRACE_ROW(sites, id, device, layer, stack, native_stack, api, in_cache, allocations, frees, allocated_bytes,
            live_bytes, bytes_at_peak, blocks_at_peak, first_allocation, last_allocation, last_free)

  int64_t live_blocks() const { return allocations - frees; }
};

struct SiteWindow {
  int64_t site = 0, position = 0, allocations = 0, end_ns = 0, least_bytes = 0, greatest_bytes = 0,
          last_bytes = 0, last_blocks = 0;
  TRACE_ROW(site_windows, site, position, allocations, end_ns, least_bytes, greatest_bytes, last_bytes,
            last_blocks)
};

struct Failure {
  int64_t id = 0, time_ns = 0;
  int device = 0;
  int64_t stack = 0, native_stack = 0, requested_bytes = 0, allocated_bytes = 0, reserved_bytes = 0;
  TRACE_ROW(failures, id, time_ns, device, stack, native_stack, requested_bytes, allocated_bytes,
            reserved_bytes)
};

struct Holding {
  int64_t failure = 0, site = 0, bytes = 0, blocks = 0;
  TRACE_ROW(holdings, failure, site, bytes, blocks)
};

struct ListedEvent {
  int64_t id = 0, time_ns = 0, site = 0, address = 0, bytes = 0;
  std::optional<int64_t> failure{};
  TRACE_ROW(events, id, time_ns, site, address, bytes, failure)
};

struct CuptiTotals {
  int device = 0;
  std::string kind{};
  int64_t allocations = 0, frees = 0, allocated_bytes = 0, freed_bytes = 0;
  TRACE_ROW(cupti_totals, device, kind, allocations, frees, allocated_bytes, freed_bytes)
};

struct CuptiRecord {
  int64_t id = 0, time_ns = 0;
  int device = 0;
  std::string kind{};
  int64_t address = 0, bytes = 0;
  TRACE_ROW(cupti_records, id, time_ns, device, kind, address, bytes)
};

// A whole trace when it is read, and the rows that changed when it is written.
struct Rows {
  Process process;
  std::vector<Notice> notices;
  std::vector<Device> devices;
  std::vector<Frame> frames;
  std::vector<Stack> stacks;
  std::vector<LayerTotals> layers;
  std::vector<TimelineWindow> timeline;
  std::vector<Site> sites;
  std::vector<SiteWindow> site_windows;
  std::vector<Failure> failures;
  std::vector<Holding> holdings;
  std::vector<CuptiTotals> cupti_totals;
  std::vector<ListedEvent> events;
  std::vector<CuptiRecord> cupti_records;

  // The tables whose size does not follow the job's length.
  auto folded_tables() {
    return std::tie(notices, devices, frames, stacks, layers, timeline, sites, site_windows, failures,
                    holdings, cupti_totals);
  }
};

}  // namespace gpumemtrace::trace
