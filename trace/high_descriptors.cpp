#include "trace/high_descriptors.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>

namespace gpumemtrace::trace {

int moved_high(int descriptor) {
  // The kernel's table grows to the highest number, and each fork copies it.
  constexpr long kHighEnough = 960;
  const long lowest = std::min(kHighEnough, sysconf(_SC_OPEN_MAX) / 8 * 7);
  const int moved = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, lowest);
  if (moved < 0) return descriptor;
  close(descriptor);
  return moved;
}

void keep_sqlite_descriptors_high() {
  const auto open_high =
      +[](const char* path, int flags, int mode) { return moved_high(open(path, flags, mode)); };
  sqlite3_vfs* files = sqlite3_vfs_find("unix");
  files->xSetSystemCall(files, "open", reinterpret_cast<sqlite3_syscall_ptr>(open_high));
}

}  // namespace gpumemtrace::trace
