#include "analyzer/live/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "trace/environment.h"

namespace gpumemtrace::analyzer::live {
namespace {

// The second screen, without a cursor or wrapping; and back.
constexpr const char *kTakeScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l",
                     *kGiveScreenBack = "\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr const char *kToTop = "\x1b[H", *kClearLine = "\x1b[2K", *kClearRest = "\x1b[J";

bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDOUT_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace

bool Screen::is_available() { return isatty(STDOUT_FILENO) && variable("TERM") != "dumb"; }

Screen::Screen() {
  sigemptyset(&watched_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&watched_, signal);
  }
  signals_ = signalfd(-1, &watched_, SFD_CLOEXEC);
  if (signals_ < 0) throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  sigprocmask(SIG_BLOCK, &watched_, &mask_before_);
  // A frame that is written at once does not flicker.
  static std::array<char, 1 << 16> buffer;
  setvbuf(stdout, buffer.data(), _IOFBF, buffer.size());
}

Screen::~Screen() {
  give_back();
  close(signals_);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

void Screen::take() {
  if (std::exchange(is_taken_, true)) return;
  if (termios modes{}; tcgetattr(STDIN_FILENO, &modes) == 0) {
    modes_before_ = modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  fputs(kTakeScreen, stdout);
}

void Screen::give_back() {
  if (!std::exchange(is_taken_, false)) return;
  fputs(kGiveScreenBack, stdout);
  fflush(stdout);
  if (const auto modes = std::exchange(modes_before_, std::nullopt); modes && !is_in_background())
    tcsetattr(STDIN_FILENO, TCSANOW, &*modes);
}

void Screen::show(const JobStatus& job_status) {
  if (is_in_background()) return give_back();
  take();
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row) size = {24, 80, 0, 0};
  Terminal out(stdout);
  fputs(kToTop, stdout);
  // The last row stays empty, since ending a line there would scroll.
  for (const DashboardLine& line : draw_dashboard(job_status, size.ws_col, size.ws_row - 1)) {
    fputs(kClearLine, stdout);
    out.line(line.style, "{}", line.text);
  }
  fputs(kClearRest, stdout);
  if (fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write to the terminal");
}

// As if it had not been watched, so that the shell learns how the command stopped or ended.
void Screen::obey(int signal) {
  give_back();
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &watched_, nullptr);
  sigprocmask(SIG_BLOCK, &watched_, nullptr);
}

Screen::Wake Screen::wait(std::chrono::milliseconds time) {
  const bool has_keys = modes_before_ && !is_in_background();
  std::array<pollfd, 2> sources{{{signals_, POLLIN, 0}, {has_keys ? STDIN_FILENO : -1, POLLIN, 0}}};
  if (poll(sources.data(), sources.size(), static_cast<int>(time.count())) <= 0) return Wake::kTime;
  if (signalfd_siginfo signal{};
      sources[0].revents && read(signals_, &signal, sizeof signal) == sizeof signal) {
    if (signal.ssi_signo != SIGWINCH && signal.ssi_signo != SIGCONT) obey(static_cast<int>(signal.ssi_signo));
    return Wake::kRedraw;
  }
  char key = 0;
  return read(STDIN_FILENO, &key, 1) != 1 || key == 'q' ? Wake::kQuit : Wake::kTime;
}

}  // namespace gpumemtrace::analyzer::live
