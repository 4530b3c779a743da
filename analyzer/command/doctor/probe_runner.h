// Runs the doctor's probes: each within a time limit, and with all its files in a folder that is then
// removed.
#pragma once
#include <chrono>
#include <csignal>
#include <map>
#include <memory>
#include <optional>

#include "trace/reader.h"
#include "trace/temporary_folder.h"

namespace gpumemtrace::analyzer::doctor {

struct Answer {
  std::multimap<std::string, std::string> found;
  std::string trouble;  // why the probe did not succeed; empty if it did
  bool timed_out = false;
  std::optional<trace::Trace> trace;

  bool has(const std::string& key) const { return found.contains(key); }
  std::string operator[](const std::string& key) const {
    return has(key) ? found.lower_bound(key)->second : "";
  }
};

// Thrown, once the probe is stopped, when the doctor gets a signal that should end it.
struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  int signal;
};

class ProbeRunner {
 public:
  using Command = std::vector<std::string>;

  explicit ProbeRunner(std::chrono::seconds limit);
  ~ProbeRunner();
  ProbeRunner(const ProbeRunner&) = delete;
  ProbeRunner& operator=(const ProbeRunner&) = delete;

  static Command own_probe(const char* name);
  Command script(const std::string& python, const char* text) const;

  Answer ask(Command command);
  // The same, under `gpumemtrace run`.
  Answer record(const Command& command);

 private:
  // The wait status, or nothing if time ran out.
  std::optional<int> wait_for(pid_t child) const;

  std::chrono::seconds limit_;
  sigset_t awaited_{}, blocked_before_{};
  std::unique_ptr<TemporaryFolder> folder_;
  int recordings_ = 0;
};

}  // namespace gpumemtrace::analyzer::doctor
