#include "analyzer/live/watch.h"

#include <ranges>
#include <set>

#include "analyzer/loading/load.h"
#include "analyzer/model/ending.h"
#include "trace/liveness.h"
#include "trace/polling.h"

namespace gpumemtrace::analyzer::live {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// From a failure until the next attempt uses a GPU.
constexpr auto kLongestRestart = 2min;

std::set<fs::path> files_so_far(const std::vector<fs::path>& paths) {
  std::set<fs::path> files;
  for (const fs::path& given : paths) {
    std::error_code error;
    const fs::path path = canonical(given, error);
    if (error) continue;
    files.merge(is_directory(path, error) ? traces_in(path) : std::set{path});
  }
  return files;
}

int64_t peaks_of(const trace::Trace& trace) {
  int64_t bytes = 0;
  for (const trace::LayerTotals& totals : trace.layers)
    bytes += totals.layer == trace::Layer::kResident ? 0 : totals.peak_bytes;
  return bytes;
}

// Goes round, and moves `reached` on.
Members::iterator next_after(Members& members, fs::path& reached) {
  auto next = members.upper_bound(reached);
  if (next == members.end()) next = members.begin();
  reached = next->first;
  return next;
}

void read_member(const fs::path& path, Member& member, trace::Depth depth) {
  try {
    auto trace = trace::poll_trace(path, depth);
    if (!trace) return;
    if (depth == trace::Depth::kGauges) {
      member.gauges = std::move(trace);
      member.fault.clear();
    } else {
      member.judged_peaks = peaks_of(*trace);
      member.uses = use_by_device(*trace);
      member.growth = find_growth(std::move(*trace));
    }
  } catch (const trace::Error& error) {
    member.fault = error.what();
  }
  (depth == trace::Depth::kGauges ? member.gauged : member.judged) = member.written;
}

// A writer takes its lock just after making the file. And some mounts have no locks, or keep them to one
// host.
bool may_be_written_unlocked(const fs::path& path, Member& member) {
  const auto age = abs(fs::file_time_type::clock::now() - member.written);
  if (age > 30s) return false;
  if (std::error_code ignored; file_size(path, ignored) == 0) return age < 2s;
  if (member.gauged != member.written) read_member(path, member, trace::Depth::kGauges);
  return member.gauges && !member.gauges->process.exited &&
         trace::is_written_unseen(path, member.gauges->process);
}

}  // namespace

void Watch::look() {
  if (!looking_.has_credit()) return;
  looking_.charge([&] {
    const std::set<fs::path> files = files_so_far(paths_);
    std::erase_if(members_, [&](const auto& entry) { return !files.contains(entry.first); });
    for (const fs::path& path : files) {
      Member& member = members_[path];
      const bool is_locked = trace::is_being_written(path);
      std::error_code error;
      const auto written = last_write_time(path, error);
      if (!error) member.written = written;
      // Its last two commits can have one file time.
      if (member.is_alive && !is_locked) member.gauged = {};
      member.is_alive = is_locked || (!error && may_be_written_unlocked(path, member));
      if (!member.is_alive) member.growth.clear();
    }
  });
}

void Watch::gauge() {
  for (size_t count = 0; count < members_.size() && gauging_.has_credit(); ++count) {
    const auto next = next_after(members_, last_gauged_);
    if (next->second.is_alive || next->second.gauged != next->second.written)
      gauging_.charge([&] { read_member(next->first, next->second, trace::Depth::kGauges); });
  }
}

// Going round a thousand ranks takes many minutes, so every other turn is for the one that has risen the
// most.
void Watch::judge() {
  const auto is_due = [](const Member& member) {
    return member.is_alive && member.gauges && member.judged != member.written;
  };
  const auto rise = [&](const Members::value_type& entry) {
    const Member& member = entry.second;
    return is_due(member) ? peaks_of(*member.gauges) - member.judged_peaks.value_or(0) : -1;
  };
  for (size_t count = 0; count < 2 * members_.size() && judging_.has_credit(); ++count) {
    judging_.charge([&] {
      is_turn_of_risen_ = !is_turn_of_risen_;
      const auto next = is_turn_of_risen_ ? std::ranges::max_element(members_, {}, rise)
                                          : next_after(members_, last_judged_);
      if (is_due(next->second)) read_member(next->first, next->second, trace::Depth::kTotals);
    });
  }
}

void Watch::read() {
  gauge();
  judge();
}

void Watch::read_endings() {
  for (auto& [path, member] : members_) {
    if (member.gauged != member.written) read_member(path, member, trace::Depth::kGauges);
  }
}

bool Watch::is_idle() const {
  return !members_.empty() && std::ranges::none_of(std::views::values(members_), &Member::is_alive);
}

bool Watch::awaits_restart() const {
  if (!is_idle()) return false;
  int64_t last_start_ns = 0;
  for (const auto& [path, member] : members_) {
    if (member.gauges) last_start_ns = std::max(last_start_ns, member.gauges->process.started_ns);
  }
  return std::ranges::any_of(std::views::values(members_), [&](const Member& member) {
    if (!member.gauges || fs::file_time_type::clock::now() - member.written > kLongestRestart) return false;
    const trace::Process& process = member.gauges->process;
    const bool has_failed =
        process.exited ? process.exit_status.value_or(0) != 0 : ending_of(*member.gauges) != Ending::kStopped;
    return has_failed && process.restarts_left > 0 && process.ended_ns() >= last_start_ns;
  });
}

bool Watch::has_ended() {
  if (!is_idle()) return false;
  read_endings();
  return !awaits_restart();
}

}  // namespace gpumemtrace::analyzer::live
