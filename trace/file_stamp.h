// What stands in for the build id of a binary that was linked without one.
#pragma once
#include <sys/stat.h>

#include <string>

namespace gpumemtrace::trace {

// No program can set a file's ctime, so an equal stamp means the same file, untouched.
inline std::string file_stamp(const struct stat& status) {
  return "stat:" + std::to_string(status.st_size) + ':' + std::to_string(status.st_ctim.tv_sec) + ':' +
         std::to_string(status.st_ctim.tv_nsec);
}

}  // namespace gpumemtrace::trace
