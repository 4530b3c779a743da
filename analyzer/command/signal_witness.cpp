#include "analyzer/command/signal_witness.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <thread>
#include <utility>

namespace gpumemtrace::analyzer {

// Not a fork, which `pkill gpumemtrace` would reach. `cat` ends with its input, and so with us.
void SignalWitness::start() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);

  sigset_t all, dumps_core;
  sigfillset(&all);
  sigemptyset(&dumps_core);
  sigaddset(&dumps_core, SIGQUIT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &dumps_core);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  std::string name = "cat";
  const std::array<char*, 2> words{name.data(), nullptr};
  const std::array<char*, 1> no_variables{nullptr};
  if (posix_spawn(&process_, "/bin/cat", &actions, &attributes, words.data(), no_variables.data()) != 0)
    process_ = 0;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
  input_ = ends[1];
}

void SignalWitness::stop() {
  close(std::exchange(input_, -1));
  if (!process_) return;
  kill(process_, SIGKILL);
  waitpid(std::exchange(process_, 0), nullptr, 0);
}

void SignalWitness::replace_if_dead() {
  int status = 0;
  if (!process_ || waitpid(process_, &status, WNOHANG) != process_) return;
  fatal_signal_ = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  died_at_ = std::chrono::steady_clock::now();
  process_ = 0;
  stop();
  if (fatal_signal_) start();
}

bool SignalWitness::has_seen(int number) {
  using namespace std::chrono_literals;
  constexpr auto kLongestGap = 100ms;
  const auto now = std::chrono::steady_clock::now();
  for (auto waited = 0ms; waited < kLongestGap; ++waited) {
    replace_if_dead();
    // `timeout` signals us and then the group, so one death can answer for two signals.
    if (fatal_signal_ == number && died_at_ > now - kLongestGap) return true;
    std::this_thread::sleep_for(1ms);
  }
  return false;
}

}  // namespace gpumemtrace::analyzer
