// Preloaded, it makes SQLite's disk full while a file "full" is in the working folder, and stuck while "stuck" is.
#define _GNU_SOURCE
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int descriptor, const void* data, size_t size, off64_t offset) {
  while (access("stuck", F_OK) == 0) usleep(10000);
  struct stat status;
  if (access("full", F_OK) == 0 && fstat(descriptor, &status) == 0 && offset + (off64_t)size > status.st_size) {
    errno = ENOSPC;
    return -1;
  }
  return syscall(SYS_pwrite64, descriptor, data, size, offset);
}

// As on NFS. Our descriptors are the high ones.
int close(int descriptor) {
  while (descriptor >= 100 && access("stuck", F_OK) == 0) usleep(10000);
  return (int)syscall(SYS_close, descriptor);
}

ssize_t pwrite(int descriptor, const void* data, size_t size, off_t offset) __attribute__((alias("pwrite64")));
