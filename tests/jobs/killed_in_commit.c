// Preloaded, it kills the job in the first commit after the file "armed" appears, at the step that KILL_AT names.
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_in_commit;

static void reach(const char* step) {
  if (is_in_commit && strcmp(step, getenv("KILL_AT")) == 0) syscall(SYS_kill, getpid(), SIGKILL);
}

ssize_t pwrite64(int descriptor, const void* data, size_t size, off64_t offset) {
  const int is_header = offset == 0 && size > 16 && memcmp(data, "SQLite format 3", 16) == 0;
  if (is_header && access("armed", F_OK) == 0) is_in_commit = 1;
  reach(is_header ? "first page" : size == 1 ? "mark" : "second page");
  return syscall(SYS_pwrite64, descriptor, data, size, offset);
}

ssize_t pwrite(int descriptor, const void* data, size_t size, off_t offset) __attribute__((alias("pwrite64")));

int unlink(const char* path) {
  reach("journal");
  return (int)syscall(SYS_unlink, path);
}
