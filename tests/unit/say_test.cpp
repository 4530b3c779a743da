#include "preload/recorder/say.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "tests/unit/catch.h"

namespace {

// What comes out of a pipe that stands in for stderr, unless it is broken.
std::string said_into_pipe(std::string_view text, int flags, bool is_broken = false) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  if (is_broken) close(ends[0]);
  const int real = dup(STDERR_FILENO);
  if (real < 0) throw std::system_error(errno, std::generic_category());
  dup3(ends[1], STDERR_FILENO, flags);
  gpumemtrace::recorder::say({text});
  dup2(real, STDERR_FILENO);
  for (const int descriptor : {real, ends[1]}) close(descriptor);
  if (is_broken) return {};
  std::string line(100, ' ');
  line.resize(read(ends[0], line.data(), line.size()));
  close(ends[0]);
  return line;
}

}  // namespace

TEST_CASE("a line on stderr has no control characters") {
  CHECK(said_into_pipe("Zoë\x1b[2J\n\xc2\x9b", 0) == "gpumemtrace: Zoë?[2J???\n");
  // A bare CSI, a longer spelling of ESC, and a line separator.
  CHECK(said_into_pipe("\x9b \xc0\x9b \xe2\x80\xa8", 0) == "gpumemtrace: ? ?? ???\n");
}

TEST_CASE("a file that has taken stderr's number gets no line") {
  CHECK(said_into_pipe("text", O_CLOEXEC).empty());
}

TEST_CASE("a line that nobody reads raises no signal") {
  static volatile sig_atomic_t raised = 0;
  const auto before = std::signal(SIGPIPE, [](int) { raised = 1; });
  said_into_pipe("text", 0, true);
  std::signal(SIGPIPE, before);
  CHECK(raised == 0);
}
