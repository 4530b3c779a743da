// How a process, or its recording, came to an end.
#pragma once
#include <csignal>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

// kStopped is of the recording alone: the process went on. A snapshot does not tell how it ended.
enum class Ending : uint8_t { kExit, kRunning, kKilled, kStopped, kSnapshot };
constexpr auto names_of(Ending) { return trace::names("exit", "running", "killed", "stopped", "snapshot"); }

// A killed process lived for up to a heartbeat after its last commit, and a commit can be late.
constexpr int64_t kUnseenLifeNs = std::chrono::nanoseconds(trace::kHeartbeat).count() * 3 / 2;

Ending ending_of(const trace::Trace& trace);

// Empty unless the ending is kStopped.
std::string why_recording_stopped(const trace::Trace& trace);

constexpr bool is_stop_signal(int number) { return number == SIGTERM || number == SIGINT; }

// By such a signal, whether it then died or exited.
bool was_told_to_stop(const trace::Trace& trace);

// The last moment, since 1970, at which the process may have been alive.
int64_t alive_until_ns(const trace::Trace& trace);

// What `gpumemtrace run` saw of the end of its command, and no recorder can.
struct CommandEnding {
  int64_t pid = 0;
  int wait_status = 0;
  int64_t ended_ns = 0;                     // since 1970
  std::optional<int64_t> stop_signal_ns{};  // when `run` itself was first told to stop
};

// Adds them to the trace, and then to its file. Throws if the file cannot take them.
void store_facts(const std::vector<trace::Fact>& facts, trace::Trace& trace);

// The same for what the trace lacks of the command's ending.
void store_ending(const CommandEnding& command, trace::Trace& trace);

}  // namespace gpumemtrace::analyzer
