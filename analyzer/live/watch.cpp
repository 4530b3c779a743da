#include "analyzer/live/watch.h"

#include <ranges>
#include <set>

#include "analyzer/input/load.h"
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

// Round-robin. It moves `reached` on.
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
    if (depth == trace::Depth::kStatus) {
      member.status = std::move(trace);
      member.fault.clear();
    } else {
      member.analyzed_peaks = peaks_of(*trace);
      member.uses = use_by_device(*trace);
      member.growth = find_growth(std::move(*trace));
    }
  } catch (const trace::Error& error) {
    member.fault = error.what();
  }
  (depth == trace::Depth::kStatus ? member.polled : member.analyzed) = member.written;
}

// A writer takes its lock just after making the file. And some mounts have no locks, or keep them to one
// host.
bool may_be_written_unlocked(const fs::path& path, Member& member) {
  const auto age = abs(fs::file_time_type::clock::now() - member.written);
  if (age > 30s) return false;
  if (std::error_code ignored; file_size(path, ignored) == 0) return age < 2s;
  if (member.polled != member.written) read_member(path, member, trace::Depth::kStatus);
  return member.status && !member.status->process.exited &&
         trace::is_written_unseen(path, member.status->process);
}

}  // namespace

void Watch::discover() {
  if (!discovering_.has_credit()) return;
  discovering_.charge([&] {
    const std::set<fs::path> files = files_so_far(paths_);
    std::erase_if(members_, [&](const auto& entry) { return !files.contains(entry.first); });
    for (const fs::path& path : files) {
      Member& member = members_[path];
      const bool is_locked = trace::is_being_written(path);
      std::error_code error;
      const auto written = last_write_time(path, error);
      if (!error) member.written = written;
      // Its last two commits can have one file time.
      if (member.is_alive && !is_locked) member.polled = {};
      member.is_alive = is_locked || (!error && may_be_written_unlocked(path, member));
      if (!member.is_alive) member.growth.clear();
    }
  });
}

void Watch::poll_status() {
  for (size_t count = 0; count < members_.size() && polling_.has_credit(); ++count) {
    const auto next = next_after(members_, last_polled_);
    if (next->second.is_alive || next->second.polled != next->second.written)
      polling_.charge([&] { read_member(next->first, next->second, trace::Depth::kStatus); });
  }
}

// Reading a thousand ranks takes many minutes, so every other reading is for the one that has risen the
// most.
void Watch::analyze() {
  const auto is_due = [](const Member& member) {
    return member.is_alive && member.status && member.analyzed != member.written;
  };
  const auto rise = [&](const Members::value_type& entry) {
    const Member& member = entry.second;
    return is_due(member) ? peaks_of(*member.status) - member.analyzed_peaks.value_or(0) : -1;
  };
  for (size_t count = 0; count < 2 * members_.size() && analyzing_.has_credit(); ++count) {
    analyzing_.charge([&] {
      prefers_risen_ = !prefers_risen_;
      const auto next = prefers_risen_ ? std::ranges::max_element(members_, {}, rise)
                                       : next_after(members_, last_analyzed_);
      if (is_due(next->second)) read_member(next->first, next->second, trace::Depth::kTotals);
    });
  }
}

void Watch::read() {
  poll_status();
  analyze();
}

void Watch::read_endings() {
  for (auto& [path, member] : members_) {
    if (member.polled != member.written) read_member(path, member, trace::Depth::kStatus);
  }
}

bool Watch::is_idle() const {
  return !members_.empty() && std::ranges::none_of(std::views::values(members_), &Member::is_alive);
}

bool Watch::awaits_restart() const {
  if (!is_idle()) return false;
  int64_t last_start_ns = 0;
  for (const auto& [path, member] : members_) {
    if (member.status) last_start_ns = std::max(last_start_ns, member.status->process.started_ns);
  }
  return std::ranges::any_of(std::views::values(members_), [&](const Member& member) {
    if (!member.status || fs::file_time_type::clock::now() - member.written > kLongestRestart) return false;
    const trace::Process& process = member.status->process;
    const bool has_failed =
        process.exited ? process.exit_status.value_or(0) != 0 : ending_of(*member.status) != Ending::kStopped;
    return has_failed && process.restarts_left > 0 && process.ended_ns() >= last_start_ns;
  });
}

bool Watch::has_ended() {
  if (!is_idle()) return false;
  read_endings();
  return !awaits_restart();
}

}  // namespace gpumemtrace::analyzer::live
