// The facts that say how a process began and ended. docs/reference/trace-format.md describes their values.
#pragma once

namespace gpumemtrace::trace::fact {

constexpr const char *kRun = "run", *kLauncher = "launcher", *kLaunchDelay = "launch_delay_ns";
constexpr const char *kToldToStop = "told_to_stop", *kJobFailure = "job_failure";
constexpr const char *kRecordingStopped = "recording_stopped", *kFolder = "folder";
constexpr const char* kSnapshot = "snapshot";

}  // namespace gpumemtrace::trace::fact
