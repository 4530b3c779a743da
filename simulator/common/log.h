// The log that `gpumemtrace run` reads afterwards, to say whether the job fits. All processes append to the
// file that GPUMEMTRACE_SIM_LOG names. Valid as C too, for the generated stubs.
//
//   peak DEVICE BYTES    all processes together held this much
//   host PID BYTES       a process would have held this much more on the host
//   rank R               one process played this rank of all
//   guess STACK          a size may rest on a value that was guessed
//   no-code TEXT         the job has no code for the card, but only that
//   unimplemented NAME   the job made a call that is not simulated
//   unanswered NAME      it asked a question that is not simulated, and may do without the answer
//   shortcut counts      a size that depends on values was taken as zero
//   shortcut cudnn       cuDNN ran, with no workspace
//   shortcut no-values   values are off, or its PyTorch is too old for them
//   shortcut no-weights  a model was loaded from its configuration
//   shortcut idle-optimizer  one of its optimizers had yet to step when it was ended
//   shortcut stopped     a trainer was told to stop after --steps
//   shortcut cut         the job was ended after --steps
//   shortcut ready       a server was ended once its engine was ready
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "simulator/common/message.h"

// Read as the library loads: one of the job's threads can log while another changes the environment.
static const char* simulator_log_path;
__attribute__((constructor)) static void simulator_find_log(void) {
  simulator_log_path = getenv("GPUMEMTRACE_SIM_LOG");
}

// The file is not kept open, since a job may close descriptors that are not its own.
static inline void simulator_log(const char* kind, const char* text) {
  const char* path = simulator_log_path;
  if (!path || !*path) return;
  const int error = errno, file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  // It is gone if this process has outlived the run.
  if (file < 0 ? errno != ENOENT : dprintf(file, "%s %.1000s\n", kind, text) < 0)
    COMPLAIN("cannot write to %s, so do not trust the answer to whether the job fits", path);
  if (file >= 0) close(file);
  errno = error;
}
