// A private folder that goes, with its contents, when the object does.
#pragma once
#include <cstdlib>
#include <filesystem>

#include "trace/environment.h"

namespace gpumemtrace {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    const std::string given = variable("TMPDIR"), parent = given.empty() ? "/tmp" : given;
    std::string name = std::filesystem::path(parent) / "gpumemtrace.XXXXXX";
    if (!mkdtemp(name.data())) {
      throw std::system_error(errno, std::generic_category(),
                              "set TMPDIR to a folder that can be written, which " + parent + " cannot");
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
