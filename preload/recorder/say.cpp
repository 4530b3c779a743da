#include "preload/recorder/say.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

#include "trace/printable.h"

namespace gpumemtrace::recorder {
namespace {

constinit std::atomic<const char*> said_elsewhere{nullptr};

void write_without_signals(std::string_view line) {
  sigset_t fatal, before, pending;
  sigemptyset(&fatal);
  sigpending(&pending);
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    if (!sigismember(&pending, number)) sigaddset(&fatal, number);
  }
  pthread_sigmask(SIG_BLOCK, &fatal, &before);
  const timespec at_once{};
  if (write(STDERR_FILENO, line.data(), line.size()) < 0 && (errno == EPIPE || errno == EFBIG))
    sigtimedwait(&fatal, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

// An inherited or redirected stderr never has FD_CLOEXEC, and every file that Python opens does.
bool is_stderr_open() noexcept { return fcntl(STDERR_FILENO, F_GETFD) == 0; }

void take_as_said(const char* text) noexcept { said_elsewhere = strdup(text); }

void say(std::initializer_list<std::string_view> parts) noexcept {
  if (const char* said = said_elsewhere; said && parts.size() == 1 && *parts.begin() == said) return;
  const int saved_errno = errno;
  // A pipe that many ranks share keeps this much in one piece.
  std::array<char, PIPE_BUF> line;
  size_t length = 0;
  const auto append = [&](std::string_view text) {
    for (text = text.substr(0, line.size() - 1 - length); !text.empty();) {
      const size_t bytes = printable_length(text);
      const std::string_view shown = bytes ? text.substr(0, bytes) : "?";
      length += shown.copy(&line[length], shown.size());
      text.remove_prefix(shown.size());
    }
  };
  append("gpumemtrace: ");
  for (const std::string_view part : parts) append(part);
  line[length++] = '\n';
  if (is_stderr_open()) write_without_signals({line.data(), length});
  errno = saved_errno;
}

}  // namespace gpumemtrace::recorder
