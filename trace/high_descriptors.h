// Keeps our files away from the numbers that the job's next files get. A job that closes every descriptor in
// the middle of a commit would otherwise have the rest of it written into one of its own.
#pragma once
#include <sys/stat.h>

namespace gpumemtrace::trace {

// Returns the descriptor's new number, or the old one if there is no other.
int moved_high(int descriptor);

void keep_sqlite_descriptors_high();

// Tells whether a number still means the same file. 0 if it is closed.
inline ino_t inode_of(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

}  // namespace gpumemtrace::trace
