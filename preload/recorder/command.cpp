#include "preload/recorder/command.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "preload/system/loader.h"
#include "trace/high_descriptors.h"

// Sanitizers take `clone` for a fork.
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);  // NOLINT

namespace gpumemtrace::recorder {
namespace {

constexpr int kTimeoutMs = 60'000;

struct Launch {
  char **words, **environment;
  int output, highest_descriptor;
  pid_t command = 0;
};

int highest_descriptor() {
  int highest = STDERR_FILENO;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
    highest = std::max(highest, std::stoi(entry.path().filename()));
  return highest;
}

// This is a process of its own in the job's memory. It allocates nothing, and ends at once, since a monitor
// would count that memory twice.
int spawn(void* argument) {
  Launch& launch = *static_cast<Launch*>(argument);
  constexpr int kOpenedSince = 64;
  if (dup2(launch.output, STDOUT_FILENO) < 0) return 0;
  for (int descriptor = 0; descriptor <= launch.highest_descriptor + kOpenedSince; ++descriptor) {
    if (descriptor != STDOUT_FILENO) syscall(SYS_close, descriptor);
  }
  posix_spawn(&launch.command, launch.words[0], nullptr, nullptr, launch.words, launch.environment);
  return 0;
}

// The end of the file may never come, since a fork of the job can have the other end.
std::optional<std::string> read_until_nul(int descriptor, ino_t inode) {
  std::string text;
  std::array<char, 4096> part;
  for (pollfd readable{descriptor, POLLIN, 0}; !text.ends_with('\0');) {
    if (poll(&readable, 1, kTimeoutMs) <= 0 || trace::inode_of(descriptor) != inode) return std::nullopt;
    const ssize_t count = read(descriptor, part.data(), part.size());
    if (count <= 0) return std::nullopt;
    text.append(part.data(), count);
  }
  text.pop_back();
  return text;
}

}  // namespace

std::filesystem::path command_path() {
  std::error_code ignored;
  const auto library = std::filesystem::canonical(loader::own_module().path, ignored);
  return library.empty() ? library : library.parent_path().parent_path() / "bin/gpumemtrace";
}

// Only a child that has no exit signal is hidden from `wait`, and `execve` gives it one. So such a child
// starts the command, and leaves it an orphan.
std::optional<std::string> run_command_detached(const std::vector<std::string>& arguments,
                                                const std::string& variable) {
  std::string command = command_path();
  std::vector<char*> words{command.data()};
  for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);
  std::array<char*, 2> environment{variable.empty() ? nullptr : const_cast<char*>(variable.c_str()), nullptr};
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  for (int& end : ends) end = trace::moved_high(end);
  const ino_t inode = trace::inode_of(ends[0]);
  Launch launch{words.data(), environment.data(), ends[1], highest_descriptor()};
  alignas(16) std::array<char, 64 << 10> stack;
  const pid_t child = __clone(spawn, stack.end(), CLONE_VM | CLONE_VFORK, &launch);
  if (child > 0) waitpid(child, nullptr, static_cast<int>(__WCLONE));
  if (trace::inode_of(ends[1]) == inode) close(ends[1]);
  auto output = read_until_nul(ends[0], inode);
  if (trace::inode_of(ends[0]) == inode) close(ends[0]);
  // A job that is a container's first process inherits every orphan.
  if (launch.command > 0) waitpid(launch.command, nullptr, 0);
  return output;
}

}  // namespace gpumemtrace::recorder
