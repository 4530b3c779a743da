#include "preload/metadata/other_projects.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "preload/metadata/source_files.h"
#include "trace/users_code.h"

namespace gpumemtrace::recorder {
namespace {

namespace fs = std::filesystem;

constexpr std::array kAtTopOfProject{"pyproject.toml", "setup.py", ".git"};

// Without links, or a slash at the end.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real;
}

bool is_within(const fs::path& inner, const fs::path& outer) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

bool is_top_of_project(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(kAtTopOfProject,
                             [&](const char* name) { return fs::exists(folder / name, ignored); });
}

}  // namespace

OtherProjects::OtherProjects(const Settings& settings)
    : start_folder_(resolved(settings.start_folder)),
      script_(resolved(settings.start_folder / main_script_path())) {
  std::istringstream entries(settings.python_path);
  for (std::string entry; std::getline(entries, entry, ':');)
    python_path_.push_back(resolved(settings.start_folder / entry));
}

std::optional<fs::path> OtherProjects::project_of(const fs::path& folder) const {
  std::optional<fs::path> imported_from;
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (is_top_of_project(above)) return above;
    if (!imported_from && std::ranges::count(python_path_, above))
      imported_from = above.filename() == "src" ? above.parent_path() : above;
  }
  return imported_from;
}

void OtherProjects::mark(std::vector<trace::Frame>& frames) {
  for (trace::Frame& frame : frames) {
    if (frame.module_offset || !frame.file.starts_with('/') || !trace::is_users_python(frame)) continue;
    const fs::path file = frame.file, folder = file.parent_path();
    const auto [known, is_new] = is_others_.try_emplace(folder);
    if (is_new) {
      const auto project = project_of(resolved(folder));
      known->second = project && !is_within(script_, *project) && !is_within(start_folder_, *project);
    }
    // A command that pip has written only calls its package.
    const bool is_command = folder.filename() == "bin" && !file.has_extension();
    if (known->second || is_command) frame.version = "";
  }
}

}  // namespace gpumemtrace::recorder
