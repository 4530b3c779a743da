// Opens a path that came from a trace or a binary, and so may lead anywhere.
#pragma once
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

namespace gpumemtrace::analyzer::symbols {

class RegularFile {
 public:
  // Merely opening a device can act on it, and the files of /proc that block are the empty ones.
  explicit RegularFile(const std::filesystem::path& path) {
    const auto is_plain = [&] { return S_ISREG(status_.st_mode) && status_.st_size > 0; };
    if (!path.is_absolute() || stat(path.c_str(), &status_) != 0 || !is_plain()) return;
    descriptor_ = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    is_open_ = descriptor_ >= 0 && fstat(descriptor_, &status_) == 0 && is_plain();
  }
  ~RegularFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  RegularFile(const RegularFile&) = delete;
  RegularFile& operator=(const RegularFile&) = delete;

  explicit operator bool() const { return is_open_; }
  int descriptor() const { return descriptor_; }
  const struct stat& status() const { return status_; }

 private:
  struct stat status_{};
  int descriptor_ = -1;
  bool is_open_ = false;
};

}  // namespace gpumemtrace::analyzer::symbols
