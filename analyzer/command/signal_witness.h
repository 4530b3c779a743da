// Tells a signal that was sent to us alone from one that the job has had too.
#pragma once
#include <sys/types.h>

#include <chrono>

namespace gpumemtrace::analyzer {

// A signal does not say to whom it was sent. So an idle process stands beside the job, and dies of any that
// is sent to the whole process group, or by a scheduler to each process.
class SignalWitness {
 public:
  SignalWitness() { start(); }
  ~SignalWitness() { stop(); }
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  // After SIGCHLD.
  void replace_if_dead();
  // Waits a moment, for a sender that goes through the processes one by one.
  bool has_seen(int number);

 private:
  void start();
  void stop();

  pid_t process_ = 0;
  int input_ = -1, fatal_signal_ = 0;
  std::chrono::steady_clock::time_point died_at_;
};

}  // namespace gpumemtrace::analyzer
