// A private folder that goes, with its contents, when the object does.
#pragma once
#include <cstdlib>
#include <filesystem>

#include "trace/environment.h"

namespace gpumemtrace {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::error_code error;
    const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
    std::string name = parent / "gpumemtrace.XXXXXX";
    if (!error && !mkdtemp(name.data())) error.assign(errno, std::generic_category());
    if (error) {
      const std::string tried = parent.empty() ? variable("TMPDIR") : parent.string();
      throw std::system_error(error, "set TMPDIR to a folder that can be written, which " +
                                         (tried.empty() ? "the usual one" : tried) + " cannot");
    }
    path_ = name;
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace gpumemtrace
