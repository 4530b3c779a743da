#include "preload/recorder/verdict_at_exit.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <thread>

#include "preload/recorder/command.h"
#include "preload/recorder/say.h"

namespace gpumemtrace::recorder {
namespace {

using namespace std::chrono_literals;

// Within the time that the job waits for its last commit.
constexpr std::chrono::milliseconds kTimeout = 5s, kPoll = 5ms;

bool succeeds_in_time(pid_t child) {
  int status = 0;
  for (auto waited = 0ms; waited < kTimeout; waited += kPoll) {
    // A job that ignores SIGCHLD leaves no status to read.
    if (waitpid(child, &status, WNOHANG) != 0) return status == 0;
    std::this_thread::sleep_for(kPoll);
  }
  kill(child, SIGKILL);
  return false;
}

}  // namespace

bool print_verdict(const std::filesystem::path& trace) {
  if (!is_stderr_open()) return false;
  const auto command = command_path();
  const std::array<const char*, 5> words{command.c_str(), "summary", "--brief", trace.c_str(), nullptr};
  // The job's preloads and library paths are not for the command.
  const std::array<const char*, 2> environment{"NO_COLOR=1", nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, command.c_str(), &actions, nullptr, const_cast<char**>(words.data()),
                                const_cast<char**>(environment.data()));
  posix_spawn_file_actions_destroy(&actions);
  return !error && succeeds_in_time(child);
}

}  // namespace gpumemtrace::recorder
