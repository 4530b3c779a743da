// Workers of `multiprocessing` end with _exit, which runs no handlers. This completes their traces.
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/recorder/recorder.h"

// The system call is all that glibc's does, and looking that up is not safe in a signal handler or after
// vfork.
extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  gpumemtrace::recorder::process_ends_abruptly();
  while (true) syscall(SYS_exit_group, status);
}
