// One struct for each table of schema.sql, which explains the fields.
#pragma once
#include "trace/cupti_rows.h"
#include "trace/detail_rows.h"
#include "trace/iteration_rows.h"
#include "trace/loop_rows.h"

namespace gpumemtrace::trace {

// How far the job has come, in units that do not depend on the machine's speed.
struct Progress {
  int64_t allocations = 0, passes = 0, backwards = 0, steps = 0;

  // A handler that saves a checkpoint and raises again allocates too, so going on means more of the job's own
  // work.
  bool has_gone_on_since(const Progress& then) const {
    constexpr int64_t kFewestAllocations = 16;
    if (passes == 0) return allocations - then.allocations >= kFewestAllocations;
    return passes - then.passes >= 2 || backwards > then.backwards || steps > then.steps;
  }
};

constexpr int64_t kMostRanks = 1 << 20;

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
  std::optional<int> exit_status{};
  Progress progress{};
  int64_t phase = 0;
  std::string nvml{};
  std::optional<int64_t> nvml_pid{};
  std::optional<int64_t> local_rank{}, world_size{}, restarts{};
  std::optional<std::string> boot_id{};
  std::optional<int64_t> restarts_left{};
  bool outgrew_limit = false;
  TRACE_ROW(process, pid, host, rank, command, python, started_ns, duration_ns, exited, failures,
            dropped_events, unlisted_events, cupti, exit_status, progress.allocations, progress.passes,
            progress.backwards, progress.steps, phase, nvml, nvml_pid, local_rank, world_size, restarts,
            boot_id, restarts_left, outgrew_limit)

  int64_t ended_ns() const { return started_ns + duration_ns; }
  // It was still being recorded at the last commit: it runs, or was killed.
  bool is_open_ended() const { return !exited && !outgrew_limit; }
  bool is_known_as(int64_t listed_pid, std::string_view on_host) const {
    return nvml_pid == listed_pid && host == on_host;
  }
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
  std::optional<std::string> uuid{};
  TRACE_ROW(devices, device, name, capacity_bytes, uuid)

  bool is_simulated() const { return name && name->starts_with("Simulated"); }
};

struct Frame {
  int64_t id = 0;
  std::string file{};
  std::optional<std::string> function{};
  std::optional<int64_t> line{};
  std::optional<std::string> source{}, build_id{};
  std::optional<int64_t> module_offset{};
  std::optional<std::string> version{};
  std::optional<std::string> source_file{};  // not stored: where a native frame's `line` is, once it is named
  int64_t twins_before = 0, twins_after = 0;
  size_t folder_length = 0;  // not stored: of the job's folder, if `file` begins with that
  TRACE_ROW(frames, id, file, function, line, source, build_id, module_offset, version, twins_before,
            twins_after)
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

struct Phase {
  int64_t id = 0;
  std::string name{};
  Category category = Category::kOther;
  int64_t calls = 0, outer_calls = 0;
  TRACE_ROW(phases, id, name, category, calls, outer_calls)
};

struct PhaseDevice {
  int64_t phase = 0;
  int device = 0;
  int64_t net_bytes = 0, first_net_bytes = 0, peak_bytes = 0, before_bytes = 0, after_bytes = 0;
  TRACE_ROW(phase_devices, phase, device, net_bytes, first_net_bytes, peak_bytes, before_bytes, after_bytes)
};

// The run of rises that a site's history ends with, which merged windows would blur.
struct Climb {
  int64_t start_ns = 0, start_bytes = 0, start_blocks = 0, end_bytes = 0, hits = 0, iterations = 0, rises = 0;
};

struct Site {
  int64_t id = 0;
  int device = 0;
  Layer layer = Layer::kTensor;
  int64_t stack = 0, native_stack = 0;
  std::optional<std::string> api{};
  bool in_cache = false;
  int64_t allocations = 0, frees = 0, allocated_bytes = 0, live_bytes = 0, bytes_at_peak = 0,
          blocks_at_peak = 0, first_allocation = 0, last_allocation = 0, last_free = 0, phase = 0;
  Stage stage = Stage::kNone;
  bool in_operation = false;
  int64_t model_bytes = 0, last_layer_bytes = 0;
  Climb climb{};
  Backing backing = Backing::kPlain;
  TRACE_ROW(sites, id, device, layer, stack, native_stack, api, in_cache, allocations, frees, allocated_bytes,
            live_bytes, bytes_at_peak, blocks_at_peak, first_allocation, last_allocation, last_free, phase,
            stage, in_operation, model_bytes, last_layer_bytes, climb.start_ns, climb.start_bytes,
            climb.start_blocks, climb.end_bytes, climb.hits, climb.iterations, climb.rises, backing)

  int64_t live_blocks() const { return allocations - frees; }
};

// A hit of a site is all its allocations in one operation or, outside operations, a single one.
struct SiteWindow {
  int64_t site = 0, position = 0, hits = 0, iterations = 0, end_ns = 0, least_bytes = 0, greatest_bytes = 0,
          last_bytes = 0, last_blocks = 0, layer_bytes = 0;
  TRACE_ROW(site_windows, site, position, hits, iterations, end_ns, least_bytes, greatest_bytes, last_bytes,
            last_blocks, layer_bytes)
};

struct Failure {
  int64_t id = 0, time_ns = 0;
  int device = 0;
  int64_t stack = 0, native_stack = 0, requested_bytes = 0, allocated_bytes = 0, reserved_bytes = 0,
          largest_free_bytes = 0, phase = 0;
  Stage stage = Stage::kNone;
  int64_t pass = 0;
  Progress progress{};
  Layer layer = Layer::kTensor;
  std::optional<std::string> api{};
  bool recovered = false;
  TRACE_ROW(failures, id, time_ns, device, stack, native_stack, requested_bytes, allocated_bytes,
            reserved_bytes, largest_free_bytes, phase, stage, pass, progress.allocations, progress.passes,
            progress.backwards, progress.steps, layer, api, recovered)
};

struct Refusal {
  int64_t id = 0;
  int device = 0;
  int64_t stack = 0, native_stack = 0;
  std::string api{};
  bool in_cache = false;
  int64_t count = 0, largest_bytes = 0, steps = 0, most_in_a_step = 0;
  TRACE_ROW(refusals, id, device, stack, native_stack, api, in_cache, count, largest_bytes, steps,
            most_in_a_step)
};

struct Holding {
  int64_t failure = 0, site = 0, bytes = 0, blocks = 0, stranded_bytes = 0;
  TRACE_ROW(holdings, failure, site, bytes, blocks, stranded_bytes)
};

// In place of a failure's id: for kinds, the device's peak; for facts, the latest that is known.
constexpr int64_t kNoFailure = 0;

struct KindShare {
  int64_t failure = 0;
  int device = 0;
  int64_t position = 0;
  Kind kind = Kind::kOther;
  std::optional<std::string> module{}, dtype{};
  std::optional<bool> trainable{};
  int64_t bytes = 0;
  TRACE_ROW(kinds, failure, device, position, kind, module, dtype, trainable, bytes)
};

struct Holder {
  int64_t site = 0, position = 0;
  std::string path{}, traits{};
  int64_t bytes = 0, blocks = 0, visible_bytes = 0;
  TRACE_ROW(holders, site, position, path, traits, bytes, blocks, visible_bytes)
};

struct Fact {
  int64_t failure = 0;
  std::string name{}, value{};
  TRACE_ROW(facts, failure, name, value)
};

struct ListedEvent {
  int64_t id = 0, time_ns = 0, site = 0, address = 0, bytes = 0;
  std::optional<int64_t> failure{};
  TRACE_ROW(events, id, time_ns, site, address, bytes, failure)
};

// A reading's moment is one of these, or a failure's id.
constexpr int64_t kLatestReading = 0, kHighestReading = -1;

struct Reading {
  int64_t moment = 0;
  int device = 0;
  int64_t time_ns = 0;
  std::optional<int64_t> process_bytes{}, card_bytes{};
  int64_t rounding_bytes = 0, pool_idle_bytes = 0, unmapped_bytes = 0, unmeasured_loads = 0;
  TRACE_ROW(readings, moment, device, time_ns, process_bytes, card_bytes, rounding_bytes, pool_idle_bytes,
            unmapped_bytes, unmeasured_loads)
};

struct ReadingShare {
  int64_t moment = 0;
  int device = 0;
  int64_t site = 0, bytes = 0, tensor_bytes = 0;
  TRACE_ROW(reading_shares, moment, device, site, bytes, tensor_bytes)
  bool operator==(const ReadingShare&) const = default;
};

struct Neighbour {
  int64_t moment = 0;
  int device = 0;
  int64_t pid = 0;
  std::optional<int64_t> bytes{};
  TRACE_ROW(neighbours, moment, device, pid, bytes)
  bool operator==(const Neighbour&) const = default;
};

enum class HostMoment : uint8_t { kFirst, kTightest, kPrevious, kLatest };
constexpr auto names_of(HostMoment) { return names("first", "tightest", "previous", "latest"); }

struct HostMemory {
  HostMoment moment = HostMoment::kLatest;
  int64_t time_ns = 0, total_bytes = 0, available_bytes = 0, resident_bytes = 0, shared_bytes = 0;
  std::optional<int64_t> cgroup_limit_bytes{}, cgroup_used_bytes{}, oom_kills{};
  TRACE_ROW(host_memory, moment, time_ns, total_bytes, available_bytes, resident_bytes, shared_bytes,
            cgroup_limit_bytes, cgroup_used_bytes, oom_kills)

  int64_t cgroup_room_bytes() const {
    return std::max<int64_t>(0, cgroup_limit_bytes.value_or(INT64_MAX) - cgroup_used_bytes.value_or(0));
  }
  bool is_bound_by_cgroup() const { return cgroup_room_bytes() < available_bytes; }
  int64_t room_bytes() const { return std::min(cgroup_room_bytes(), available_bytes); }
  int64_t limit_bytes() const { return is_bound_by_cgroup() ? cgroup_limit_bytes.value_or(0) : total_bytes; }
};

struct Package {
  std::string folder{}, name{}, version{};
  bool on_stacks = false;
  TRACE_ROW(packages, folder, name, version, on_stacks)
};

struct Variable {
  std::string name{}, value{};
  TRACE_ROW(variables, name, value)
};

// A whole trace when it is read, and the rows that changed when it is written.
struct Rows : CuptiRows, DetailRows, LoopRows, IterationRows {
  Process process;
  std::vector<Notice> notices;
  std::vector<Device> devices;
  std::vector<Frame> frames;
  std::vector<Stack> stacks;
  std::vector<LayerTotals> layers;
  std::vector<TimelineWindow> timeline;
  std::vector<Phase> phases;
  std::vector<PhaseDevice> phase_devices;
  std::vector<Site> sites;
  std::vector<SiteWindow> site_windows;
  std::vector<Failure> failures;
  std::vector<Holding> holdings;
  std::vector<KindShare> kinds;
  std::vector<Holder> holders;
  std::vector<Fact> facts;
  std::vector<Refusal> refusals;
  std::vector<Reading> readings;
  std::vector<ReadingShare> reading_shares;
  std::vector<Neighbour> neighbours;
  std::vector<HostMemory> host_memory;
  std::vector<Package> packages;
  std::vector<Variable> variables;
  std::vector<ListedEvent> events;

  // The tables whose size does not follow the job's length.
  auto aggregate_tables() {
    return std::tuple_cat(std::tie(notices, devices, frames, stacks, layers, timeline, phases, phase_devices,
                                   sites, site_windows, failures, holdings, kinds, holders, facts, refusals,
                                   readings, reading_shares, neighbours, host_memory, packages, variables),
                          aggregate_cupti_tables(), loop_tables(), iteration_tables());
  }
};

}  // namespace gpumemtrace::trace
