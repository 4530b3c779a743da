#include "analyzer/live/job_status.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "analyzer/model/ending.h"
#include "analyzer/model/one_rank.h"
#include "analyzer/output/wording/job_words.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer::live {
namespace {

using trace::Layer;

std::string span_text(int64_t ns) {
  const double seconds = static_cast<double>(ns) / 1e9;
  if (seconds < 100) return fmt::format("{:.0f} s", seconds);
  if (seconds < 100 * 60) return fmt::format("{:.0f} min", seconds / 60);
  if (seconds < 48 * 3600) return fmt::format("{:.1f} h", seconds / 3600);
  return fmt::format("{:.0f} days", seconds / 86400);
}

bool has_stopped_recording(const trace::Trace& trace) { return ending_of(trace) == Ending::kStopped; }

// One that was alive at its last reading may have ended well since.
bool was_killed(const Member& member) {
  return !member.is_alive && member.status && member.polled == member.written &&
         !member.status->process.exited && !has_stopped_recording(*member.status) &&
         !was_told_to_stop(*member.status);
}

std::string owner_of(const trace::Process& process) {
  return process.rank ? fmt::format("rank {}", *process.rank) : fmt::format("pid {}", process.pid);
}

using Read = std::pair<const Member*, const trace::Trace*>;

std::string status_of(const std::vector<Read>& read, size_t traces) {
  const auto& [leader, trace] = std::ranges::max(read, {}, [](const Read& one) {
    return std::pair(one.first->is_alive, one.second->process.duration_ns);
  });
  const trace::Progress& progress = trace->process.progress;
  const auto alive = std::ranges::count_if(read, [](const Read& one) { return one.first->is_alive; });
  std::string text = traces == 1 ? fmt::format("pid {}", trace->process.pid)
                                 : fmt::format("{} of {} processes", alive, traces);
  text += " running for " + span_text(trace->process.duration_ns);
  if (progress.steps || progress.passes)
    text += ", " + (progress.steps ? count_text(progress.steps, "step")
                                   : count_text(progress.passes, "forward pass"));
  return std::ranges::any_of(trace->devices, &trace::Device::is_simulated) ? text + " (simulated)" : text;
}

// "killed: rank 0, rank 1, rank 2 and 5 more", or nothing.
std::string roll_of(std::string_view what, const std::vector<Read>& read, bool (*holds)(const Read&)) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> owners;
  for (const Read& one : read) {
    if (holds(one)) owners.push_back(owner_of(one.second->process));
  }
  if (owners.empty()) return "";
  const size_t named = std::min(owners.size(), kMostNamed);
  return fmt::format("{}: {}{}", what, fmt::join(std::span(owners).first(named), ", "),
                     owners.size() > named ? fmt::format(" and {} more", owners.size() - named) : "");
}

std::string killed_of(const std::vector<Read>& read) {
  return roll_of("killed", read, [](const Read& one) { return was_killed(*one.first); });
}

std::string unrecorded_of(const std::vector<Read>& read) {
  return roll_of("no longer recorded", read,
                 [](const Read& one) { return has_stopped_recording(*one.second); });
}

int64_t count_unread(const Watch& watch) {
  return std::ranges::count_if(std::views::values(watch.members()),
                               [](const Member& member) { return !member.status; });
}

// While a trace is unread, it may be any rank's.
std::string absent_of(const Watch& watch, const std::vector<Read>& read) {
  std::error_code ignored;
  const bool is_one_file = watch.paths().size() == 1 && !is_directory(watch.paths().front(), ignored);
  if (is_one_file || count_unread(watch) > 0) return "";
  std::set<std::optional<int64_t>> present;
  int64_t world_size = 0;
  for (const auto& [member, trace] : read) {
    if (is_only_rank(*trace)) return "";
    present.insert(trace->process.rank);
    world_size = std::max(world_size, trace->process.world_size.value_or(0));
  }
  std::vector<int64_t> absent;
  for (int64_t rank = 0; rank < world_size; ++rank) {
    if (!present.contains(rank)) absent.push_back(rank);
  }
  return absent.empty() ? "" : "no trace yet of " + ranks_text(absent);
}

std::vector<Run> runs_so_far(const Watch& watch) {
  std::vector<RunMember> members;
  for (const auto& [path, member] : watch.members()) {
    if (member.status) members.emplace_back(*member.status, path, member.is_alive);
  }
  return split_into_runs(std::move(members));
}

// The newest run's, in the order of their ranks.
std::vector<Read> read_so_far(const Watch& watch, const std::vector<Run>& runs) {
  std::vector<Read> read;
  if (runs.empty()) return read;
  for (const std::filesystem::path& path : runs.back().traces) {
    const Member& member = watch.members().at(path);
    if (member.status) read.emplace_back(&member, &*member.status);
  }
  std::ranges::stable_sort(read, {}, [](const Read& one) {
    return std::pair(one.second->process.rank, one.second->process.started_ns);
  });
  return read;
}

void add_warnings(const Watch& watch, const std::vector<Read>& read, JobStatus& job_status) {
  job_status.warnings = {roll_of("had an out-of-memory error", read,
                                 [](const Read& one) { return one.second->process.failures > 0; }),
                         killed_of(read),
                         absent_of(watch, read),
                         unrecorded_of(read),
                         watch.awaits_restart() ? "waiting for the launcher to restart the job" : "",
                         roll_of("events were dropped, so figures may be wrong", read,
                                 [](const Read& one) { return one.second->process.dropped_events > 0; })};
  std::erase(job_status.warnings, "");
  std::vector<std::string_view> faults;
  std::chrono::nanoseconds lag{};
  int64_t unanalyzed = 0;
  for (const Member& member : std::views::values(watch.members())) {
    if (!member.fault.empty()) faults.push_back(member.fault);
    unanalyzed += member.is_alive && member.status && !member.analyzed_peaks;
    if (member.is_alive && member.status && member.polled != std::filesystem::file_time_type())
      lag = std::max<std::chrono::nanoseconds>(lag, member.written - member.polled);
  }
  if (!faults.empty())
    job_status.warnings.push_back(
        fmt::format("{} cannot be read: {}", count_text(std::ssize(faults), "trace"), faults.front()));
  if (unanalyzed)
    job_status.warnings.push_back(
        fmt::format("not yet checked for growth: {}", count_text(unanalyzed, "process")));
  if (lag > std::chrono::seconds(10))
    job_status.warnings.push_back(fmt::format("some figures are {} old", span_text(lag.count())));
}

// The same line on many ranks is one alert.
std::vector<Alert> alerts_of(const std::vector<Read>& read) {
  std::vector<Alert> all, merged;
  for (const auto& [member, trace] : read) {
    for (const Growth& growth : member->growth) {
      Alert& alert = all.emplace_back(Alert{&growth, device_text(std::nullopt, growth.device), {}});
      if (read.size() > 1) alert.where += " of " + owner_of(trace->process);
      if (growth.full_ns) alert.left_ns = std::max<int64_t>(0, *growth.full_ns - trace->process.duration_ns);
    }
  }
  std::ranges::stable_sort(all, {}, [](const Alert& alert) {
    return std::tuple(alert.left_ns.value_or(INT64_MAX), !alert.growth->is_leak,
                      -alert.growth->bytes_per_second.value_or(0));
  });
  for (const Alert& alert : all) {
    const auto told = std::ranges::find_if(merged, [&](const Alert& other) {
      return other.growth->place == alert.growth->place && other.growth->layer == alert.growth->layer &&
             other.where != alert.where;
    });
    if (told == merged.end()) {
      merged.push_back(alert);
    } else {
      ++told->alike;
    }
  }
  return merged;
}

}  // namespace

std::optional<int64_t> GpuStatus::bytes(Layer layer) const {
  const bool is_hosts = layer == Layer::kPinned || layer == Layer::kResident;
  const trace::LayerTotals* totals = totals_of(*trace, is_hosts ? trace::kHost : device.device, layer);
  // A device with a context and no allocation is known to have none.
  if (!totals || totals->peak_bytes == 0)
    return layer == Layer::kDriver ? std::optional<int64_t>(0) : std::nullopt;
  return totals->live_bytes;
}

int64_t GpuStatus::used_bytes() const {
  return std::max(bytes(Layer::kProcess).value_or(0), bytes(Layer::kDriver).value_or(0));
}

std::optional<double> GpuStatus::fullness() const {
  if (!device.capacity_bytes || *device.capacity_bytes <= 0) return std::nullopt;
  return static_cast<double>(used_bytes()) / static_cast<double>(*device.capacity_bytes);
}

std::string GpuStatus::activity() const {
  if (has_stopped_recording(*trace)) return "(not recorded)";
  if (!member->is_alive) return was_killed(*member) ? "(killed)" : "(ended)";
  const trace::Phase* phase = trace->phase(trace->process.phase);
  return phase ? phase->name : "";
}

std::string Alert::title() const {
  return fmt::format("{} on {}{}", growth->is_leak ? "LEAK" : "GROWING", where,
                     alike ? fmt::format(" and {} more", alike) : "");
}

std::string Alert::forecast() const {
  if (!growth->bytes_per_second) return "not growing now";
  const double rate = std::min(*growth->bytes_per_second, 1e15);
  const bool is_slow = rate < 1024;
  std::string text =
      fmt::format("+{}/{}", size_text(std::llround(is_slow ? rate * 3600 : rate)), is_slow ? "h" : "s");
  if (!left_ns) return text;
  return text + (*left_ns < 1'000'000'000 ? ", out of memory at any moment"
                                          : ", out of memory in about " + span_text(*left_ns));
}

std::string ending_text(const Watch& watch) {
  const std::vector<Read> read = read_so_far(watch, runs_so_far(watch));
  if (read.empty()) return "";
  int64_t longest_ns = 0;
  for (const Read& one : read) longest_ns = std::max(longest_ns, one.second->process.duration_ns);
  const std::string killed = killed_of(read);
  return fmt::format("The {} ended after {}{}{}.", unrecorded_of(read).empty() ? "job" : "recording",
                     span_text(longest_ns), killed.empty() ? "" : "; ", killed);
}

JobStatus job_status_of(const Watch& watch) {
  const std::vector<Run> runs = runs_so_far(watch);
  const std::vector<Read> read = read_so_far(watch, runs);
  JobStatus job_status;
  add_warnings(watch, read, job_status);
  if (runs.size() > 1) job_status.warnings.push_back(runs_text(runs));
  if (read.empty()) {
    job_status.status = "waiting for a job to use a GPU and write to";
    for (const std::filesystem::path& path : watch.paths()) job_status.status += ' ' + path.string();
    return job_status;
  }
  job_status.command =
      std::ranges::max(read, {}, [](const Read& one) { return one.first->is_alive; }).second->process.command;
  job_status.status = status_of(read, read.size() + count_unread(watch));
  for (const auto& [member, trace] : read) {
    for (const trace::Device& device : trace->devices)
      job_status.gpus.push_back({member, trace, device, read.size() > 1 ? owner_of(trace->process) : ""});
  }
  job_status.alerts = alerts_of(read);
  return job_status;
}

Selection select(const std::vector<GpuStatus>& gpus, size_t most) {
  if (gpus.size() <= most) return {gpus, ""};
  std::vector<size_t> order(gpus.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) {
    return std::tuple(gpus[index].member->is_alive, gpus[index].fullness(), gpus[index].used_bytes());
  });
  const std::span shown = std::span(order).first(most), rest = std::span(order).subspan(most);
  std::ranges::sort(shown);
  Selection selection;
  for (const size_t index : shown) selection.shown.push_back(gpus[index]);
  const auto [least, greatest] = std::ranges::minmax(
      std::views::transform(rest, [&](size_t index) { return gpus[index].used_bytes(); }));
  selection.rest = fmt::format("and {} with {}{}", count_text(std::ssize(rest), "more GPU"), size_text(least),
                               size_text(least) == size_text(greatest) ? "" : " to " + size_text(greatest));
  return selection;
}

}  // namespace gpumemtrace::analyzer::live
