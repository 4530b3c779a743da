// Has the terminal for as long as it lives, and gives it back before a signal stops or ends the process.
#pragma once
#include <termios.h>

#include <chrono>
#include <csignal>

#include "analyzer/live/dashboard.h"

namespace gpumemtrace::analyzer::live {

class Screen {
 public:
  // Whether stdout is a terminal that can be drawn on.
  static bool is_available();

  Screen();
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  void show(const JobStatus& job_status);

  enum class Wake : uint8_t { kTime, kRedraw, kQuit };
  Wake wait(std::chrono::milliseconds time);

 private:
  void take();
  void give_back();
  void obey(int signal);

  sigset_t watched_{}, mask_before_{};
  int signals_ = -1;
  std::optional<termios> modes_before_;
  bool is_taken_ = false;
};

}  // namespace gpumemtrace::analyzer::live
