#include "preload/recorder/early_warning.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <sstream>
#include <thread>
#include <utility>

#include "preload/metadata/ancestry.h"
#include "preload/recorder/command.h"
#include "preload/recorder/say.h"
#include "trace/high_descriptors.h"

namespace gpumemtrace::recorder {
namespace {

using namespace std::chrono_literals;

// A job that is over sooner needs no warning, and one that has just failed has had the error.
constexpr std::chrono::milliseconds kFirstPause = 2s, kPauseAfterFailure = 2s, kShortestPause = 250ms;
constexpr int kPauseTimesCost = 25;
constexpr int64_t kFirstStep = 16 << 20;

// An abstract socket's name is a lock for the whole host that needs no file and ends with its process.
// Nothing listens on it. False only if another process has it.
bool claim(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  fmt::format_to(&address.sun_path[1], "gpumemtrace.{}.{:x}", getuid(), std::hash<std::string>()(name));
  const int descriptor = trace::moved_high(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) return true;
  const bool is_taken = errno == EADDRINUSE;
  close(descriptor);
  return !is_taken;
}

}  // namespace

void EarlyWarning::raise(int64_t& highest, int64_t bytes) {
  if (highest >= 0 && bytes > highest) taken_bytes_ += bytes - std::exchange(highest, bytes);
}

void EarlyWarning::count(const trace::Rows& changes) {
  const auto highest_of = [&](int64_t site) -> Highest& {
    if (site >= std::ssize(highest_by_site_)) highest_by_site_.resize(site + 1);
    return highest_by_site_[site];
  };
  for (const trace::Site& site : changes.sites) {
    if (site.device == trace::kHost || site.in_cache) highest_of(site.id) = {-1, -1};
    raise(highest_of(site.id).bytes, site.live_bytes);
  }
  for (const trace::SiteWindow& window : changes.site_windows) {
    raise(highest_of(window.site).bytes, window.greatest_bytes);
    raise(highest_of(window.site).floor_bytes, window.least_bytes);
  }
  for (const trace::Reading& reading : changes.readings) {
    if (reading.card_bytes && reading.process_bytes)
      raise(highest_of_neighbours_[reading.device], *reading.card_bytes - *reading.process_bytes);
  }
  failures_ = changes.process.failures;
}

void EarlyWarning::set_trace(const std::string& path) {
  if (has_trace_) return;
  trace_ = path;
  has_trace_ = true;
}

void EarlyWarning::run(const std::function<bool()>& is_running) {
  int64_t due_bytes = kFirstStep, failures = 0;
  std::chrono::milliseconds retry_pause = kShortestPause;
  for (std::chrono::nanoseconds pause = kFirstPause; std::this_thread::sleep_for(pause), is_running();) {
    pause = kShortestPause;
    if (failures != failures_) {
      failures = failures_;
      pause = kPauseAfterFailure;
      continue;
    }
    const int64_t taken_bytes = taken_bytes_;
    if (!has_trace_ || taken_bytes < due_bytes) continue;
    const auto output = run_command_detached({"early-warning", trace_}, settings_.temporary_folder);
    int64_t step_bytes = 0, cost_us = 0;
    std::istringstream lines(output.value_or(""));
    lines >> cost_us >> step_bytes >> std::ws;
    // A command that is missing, fails or cannot read the trace is tried ever more rarely.
    retry_pause = step_bytes ? kShortestPause : 2 * retry_pause;
    pause =
        std::max<std::chrono::nanoseconds>(retry_pause, kPauseTimesCost * std::chrono::microseconds(cost_us));
    if (!is_running() || failures != failures_) continue;
    due_bytes = taken_bytes + step_bytes;
    for (std::string line; std::getline(lines, line);) tell(line);
  }
}

// The line is "LEVEL<tab>PLACE<tab>TEXT". After a later warning, no rank gives an earlier one.
void EarlyWarning::tell(const std::string& line) {
  const size_t place = line.find('\t'), text = line.rfind('\t');
  if (place == text) return;
  bool is_new = false;
  for (char level = '1'; level <= line.front(); ++level)
    is_new = is_first_to_say(level + line.substr(place, text - place));
  if (is_new) say({"warning: ", std::string_view(line).substr(text + 1)});
}

bool EarlyWarning::is_first_to_say(const std::string& subject) {
  // The jobs of a sweep share a launcher too, but not a log.
  return subjects_.insert(subject).second &&
         claim(fmt::format("{}{}:{}", subject, launcher_name(settings_), trace::inode_of(STDERR_FILENO))) &&
         (settings_.job_of_ranks.empty() || claim(subject + settings_.job_of_ranks));
}

}  // namespace gpumemtrace::recorder
