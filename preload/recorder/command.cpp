#include "preload/recorder/command.h"

#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "preload/system/loader.h"

// Sanitizers take `clone` for a fork.
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);  // NOLINT

namespace gpumemtrace::recorder {
namespace {

constexpr int kPatienceMs = 60'000;

struct Launch {
  char **words, **environment;
  pid_t job;
  int highest_descriptor;
  std::array<char, 16 << 10> output{};
  size_t length = 0;
  rusage usage{};
  bool has_succeeded = false;
};

int highest_descriptor() {
  int highest = STDERR_FILENO;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
    highest = std::max(highest, std::stoi(entry.path().filename()));
  return highest;
}

// This is a process of its own in the job's memory, so it allocates nothing.
int launch_and_wait(void* argument) {
  Launch& launch = *static_cast<Launch*>(argument);
  // It must not keep a dead job's memory.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != launch.job) return 0;
  constexpr int kOpenedSince = 64;
  for (int descriptor = 0; descriptor <= launch.highest_descriptor + kOpenedSince; ++descriptor)
    syscall(SYS_close, descriptor);
  signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};  // 0 and 1, so the command's stdout is the pipe
  pid_t command = 0;
  if (pipe(ends.data()) != 0 ||
      posix_spawn(&command, launch.words[0], nullptr, nullptr, launch.words, launch.environment) != 0)
    return 0;
  syscall(SYS_close, ends[1]);
  pollfd readable{ends[0], POLLIN, 0};
  ssize_t count = 1;
  while (count > 0 && launch.length < launch.output.size() && poll(&readable, 1, kPatienceMs) > 0) {
    count = read(ends[0], &launch.output[launch.length], launch.output.size() - launch.length);
    launch.length += std::max<ssize_t>(0, count);
  }
  if (count != 0) syscall(SYS_kill, command, SIGKILL);
  int status = 0;
  launch.has_succeeded = wait4(command, &status, 0, &launch.usage) == command && status == 0;
  return 0;
}

std::chrono::microseconds duration_of(timeval time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

}  // namespace

std::filesystem::path command_path() {
  std::error_code ignored;
  const auto library = std::filesystem::canonical(loader::own_module().path, ignored);
  return library.empty() ? library : library.parent_path().parent_path() / "bin/gpumemtrace";
}

// Only a child that has no exit signal is hidden from `wait`, and `execve` gives it one. So such a child
// stands between the job and the command.
CommandResult run_command_unseen(const std::vector<std::string>& arguments, const std::string& variable) {
  std::string command = command_path();
  std::vector<char*> words{command.data()};
  for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);
  std::array<char*, 2> environment{variable.empty() ? nullptr : const_cast<char*>(variable.c_str()), nullptr};
  Launch launch{words.data(), environment.data(), getpid(), highest_descriptor()};
  alignas(16) std::array<char, 64 << 10> stack;
  const pid_t child = __clone(launch_and_wait, stack.end(), CLONE_VM | CLONE_VFORK, &launch);
  if (child > 0) waitpid(child, nullptr, static_cast<int>(__WCLONE));
  CommandResult result{std::nullopt, duration_of(launch.usage.ru_utime) + duration_of(launch.usage.ru_stime)};
  if (launch.has_succeeded) result.output.emplace(launch.output.data(), launch.length);
  return result;
}

}  // namespace gpumemtrace::recorder
