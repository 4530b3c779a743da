#include "trace/writer_locks.h"

#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdarg>
#include <mutex>
#include <set>

#include "trace/format.h"

namespace gpumemtrace::trace {
namespace {

struct LockOwners {
  std::mutex mutex;
  std::set<int> descriptors;
};

// Never destroyed, since the last commit comes at exit.
LockOwners& lock_owners() {
  static auto* const owners = new LockOwners;
  return *owners;
}

// -1 if no writer of this process has the file.
int lock_owner_of(int descriptor) {
  struct stat file{}, other{};
  if (fstat(descriptor, &file) != 0) return -1;
  const std::lock_guard lock(lock_owners().mutex);
  for (const int owner : lock_owners().descriptors) {
    if (fstat(owner, &other) == 0 && other.st_dev == file.st_dev && other.st_ino == file.st_ino) return owner;
  }
  return -1;
}

int fcntl_for_sqlite(int descriptor, int command, ...) {  // NOLINT(cert-dcl50-cpp): SQLite calls it so
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const int owner = command == F_SETLK || command == F_GETLK ? lock_owner_of(descriptor) : -1;
  if (owner < 0) return fcntl(descriptor, command, argument);
  struct flock& lock = *static_cast<struct flock*>(argument);
  lock.l_pid = 0;
  // SQLite unlocks the whole file, and the writer's lock must stay.
  if (lock.l_start == 0) lock.l_start = writer_lock().l_len;
  return fcntl(owner, command == F_SETLK ? F_OFD_SETLK : F_OFD_GETLK, &lock);
}

}  // namespace

void lock_through(int descriptor) {
  struct flock lock = writer_lock();
  if (fcntl(descriptor, F_OFD_SETLK, &lock) != 0) return;
  const std::lock_guard guard(lock_owners().mutex);
  lock_owners().descriptors.insert(descriptor);
  sqlite3_vfs* files = sqlite3_vfs_find("unix");
  files->xSetSystemCall(files, "fcntl", reinterpret_cast<sqlite3_syscall_ptr>(fcntl_for_sqlite));
}

void unlock_and_close(int descriptor) {
  struct flock all{.l_type = F_UNLCK, .l_whence = SEEK_SET};
  const std::lock_guard guard(lock_owners().mutex);
  if (lock_owners().descriptors.erase(descriptor)) fcntl(descriptor, F_OFD_SETLK, &all);
  close(descriptor);
}

}  // namespace gpumemtrace::trace
