// Tells libraries that are used from their checkouts, by `pip install -e` or PYTHONPATH, from the user's own
// project. That is often installed in the same way, but has the script in it, or is where the job started.
#pragma once
#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "preload/metadata/settings.h"

namespace gpumemtrace::recorder {

class OtherProjects {
 public:
  explicit OtherProjects(const Settings& settings);

  // Gives their new frames an empty version.
  void mark(std::vector<trace::Frame>& frames);

 private:
  std::optional<std::filesystem::path> project_of(const std::filesystem::path& folder) const;

  std::filesystem::path start_folder_, script_;
  std::vector<std::filesystem::path> python_path_;
  std::map<std::filesystem::path, bool> is_others_;  // by folder
};

}  // namespace gpumemtrace::recorder
