#include "analyzer/live/live.h"

#include <ranges>
#include <thread>
#include <utility>

#include "analyzer/input/load.h"
#include "analyzer/live/json.h"
#include "analyzer/live/prometheus.h"
#include "analyzer/live/screen.h"

namespace gpumemtrace::analyzer::live {
namespace {

using namespace std::chrono;
using Paths = std::vector<std::filesystem::path>;

// When the traces are read. A job's start and its end are noticed soon, however long the interval.
class Schedule {
 public:
  explicit Schedule(double interval_seconds)
      : interval_(round<milliseconds>(duration<double>(interval_seconds))) {}

  bool read_if_due(Watch& watch) {
    if (steady_clock::now() < due_) return false;
    watch.read();
    const bool has_begun = std::ranges::any_of(
        std::views::values(watch.members()), [](const Member& member) { return member.status.has_value(); });
    due_ = steady_clock::now() + (has_begun ? interval_ : std::min(interval_, kLongestPause));
    return true;
  }

  milliseconds pause() const {
    return std::clamp(ceil<milliseconds>(due_ - steady_clock::now()), 0ms, kLongestPause);
  }

 private:
  static constexpr milliseconds kLongestPause = 1s;

  milliseconds interval_;
  steady_clock::time_point due_ = steady_clock::now();
};

void flush_output() {
  if (fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the result");
}

// Once the job has ended.
void require_a_readable_trace(const Watch& watch) {
  const auto members = std::views::values(watch.members());
  if (std::ranges::none_of(members, [](const Member& member) { return member.status.has_value(); }))
    throw std::runtime_error(members.front().fault);
}

}  // namespace

Paths follow(const Paths& paths, std::optional<double> interval_seconds) {
  std::optional<Screen> screen;
  if (Screen::is_available()) screen.emplace();
  Schedule schedule(interval_seconds.value_or(screen ? 1 : 10));
  Watch watch(paths);
  Terminal log(stdout);
  bool was_waiting = false, wants_redraw = false;

  for (watch.discover(); !watch.has_ended(); watch.discover()) {
    if (schedule.read_if_due(watch) || wants_redraw) {
      const JobStatus job_status = job_status_of(watch);
      const bool is_waiting = job_status.command.empty();
      if (screen) {
        screen->show(job_status);
      } else if (!std::exchange(was_waiting, is_waiting) || !is_waiting) {
        print_log(log, job_status);
        flush_output();
      }
    }
    if (!screen) {
      std::this_thread::sleep_for(schedule.pause());
      continue;
    }
    const Screen::Wake wake = screen->wait(schedule.pause());
    if (wake == Screen::Wake::kQuit) return {};
    wants_redraw = wake == Screen::Wake::kRedraw;
  }

  screen.reset();
  if (const std::string ending = ending_text(watch); !ending.empty()) log.line("{}", ending);
  Paths traces;
  for (const auto& [path, member] : watch.members()) traces.push_back(path);
  return traces;
}

void follow_as_json(const Paths& paths, std::optional<double> interval_seconds) {
  Schedule schedule(interval_seconds.value_or(10));
  Watch watch(paths);
  bool was_waiting = false;
  for (watch.discover(); !watch.has_ended(); watch.discover()) {
    if (schedule.read_if_due(watch)) {
      const JobStatus job_status = job_status_of(watch);
      const bool is_waiting = job_status.gpus.empty();
      if (!std::exchange(was_waiting, is_waiting) || !is_waiting) {
        fmt::print("{}\n", json_line(job_status, false));
        flush_output();
      }
    }
    std::this_thread::sleep_for(schedule.pause());
  }
  require_a_readable_trace(watch);
  fmt::print("{}\n", json_line(job_status_of(watch), true));
}

void follow_as_metrics(const Paths& paths, std::optional<double> interval_seconds, MetricsServer& server) {
  Schedule schedule(interval_seconds.value_or(1));
  Watch watch(paths);
  CpuShare formatting;
  // A folder can still get a trace, but a file that is none will not become one.
  const bool has_only_files = std::ranges::all_of(paths, [](const auto& path) {
    std::error_code ignored;
    return is_regular_file(path, ignored);
  });
  while (true) {
    watch.discover();
    if (watch.has_ended() && has_only_files) require_a_readable_trace(watch);
    if (schedule.read_if_due(watch) && formatting.has_credit())
      formatting.charge([&] { server.publish(prometheus_text(watch)); });
    std::this_thread::sleep_for(schedule.pause());
  }
}

}  // namespace gpumemtrace::analyzer::live
