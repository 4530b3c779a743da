// Follows a job's traces as they appear, change and end.
#pragma once
#include <map>

#include "analyzer/live/cpu_share.h"
#include "analyzer/live/device_use.h"
#include "analyzer/live/growth.h"

namespace gpumemtrace::analyzer::live {

struct Member {
  std::optional<trace::Trace> status;  // as last read
  std::vector<Growth> growth;
  std::map<int, DeviceUse> uses;  // as old as the growth
  std::string fault;              // why it could not be read
  bool is_alive = false;
  std::optional<int64_t> analyzed_peaks;  // the sum of its layers' peaks, when its growth was last looked for

  std::filesystem::file_time_type written{}, polled{},
      analyzed{};  // the file's time: now, and at each reading
};

using Members = std::map<std::filesystem::path, Member>;

class Watch {
 public:
  // Files and folders, which need not exist yet.
  explicit Watch(std::vector<std::filesystem::path> paths) : paths_(std::move(paths)) {}

  // Finds the traces, and which of them are still being written.
  void discover();
  // Reads as many as the share of the CPU allows.
  void read();
  // If so, every trace's end has been read, whatever that cost.
  bool has_ended();

  // Nothing runs, but the last attempt has just failed and its launcher has restarts left.
  bool awaits_restart() const;
  const Members& members() const { return members_; }
  const std::vector<std::filesystem::path>& paths() const { return paths_; }

 private:
  bool is_idle() const;
  void read_endings();
  void poll_status();
  void analyze();

  std::vector<std::filesystem::path> paths_;
  Members members_;
  // Polling is cheap and analysis is not, so neither waits for the other.
  CpuShare discovering_, polling_, analyzing_;
  std::filesystem::path last_polled_, last_analyzed_;  // round-robin
  bool prefers_risen_ = false;
};

}  // namespace gpumemtrace::analyzer::live
