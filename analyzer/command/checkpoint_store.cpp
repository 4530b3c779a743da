#include "analyzer/command/checkpoint_store.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <set>
#include <vector>

#include "simulator/checkpoints/layout.h"

namespace gpumemtrace::analyzer {
namespace {

namespace fs = std::filesystem;
namespace layout = simulator::checkpoints;

constexpr size_t kMostNamed = 3;

std::set<std::string> read_list(const fs::path& list, char end) {
  std::set<std::string> items;
  std::ifstream file(list);
  for (std::string item; std::getline(file, item, end);) items.insert(item);
  return items;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return path.string().starts_with((folder / "").string());
}

// A folder stands for several files in it, and for what is below it.
std::set<std::string> names_of(const std::vector<fs::path>& files) {
  std::error_code ignored;
  const fs::path here = fs::current_path(ignored);
  std::map<fs::path, int> counts;
  for (const fs::path& file : files)
    if (!is_within(here / "", file.parent_path())) ++counts[file.parent_path()];
  std::set<std::string> names;
  for (const fs::path& file : files) {
    fs::path name = file;
    for (fs::path folder = file.parent_path(); folder.has_relative_path(); folder = folder.parent_path())
      if (counts[folder] > 1) name = folder / "";
    names.insert(is_within(name, here) ? name.lexically_relative(here) : name);
  }
  return names;
}

std::string listed(const std::set<std::string>& names) {
  std::vector<std::string> first(names.begin(), names.end());
  if (first.size() <= kMostNamed) return fmt::format("{}", fmt::join(first, ", "));
  first.resize(kMostNamed);
  return fmt::format("{} and {} more", fmt::join(first, ", "), names.size() - kMostNamed);
}

}  // namespace

void remove_emptied_folders(const fs::path& store) {
  const std::set<std::string> folders = read_list(store / layout::kFolders, '\0');
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) rmdir(folder->c_str());
}

std::optional<std::string> redirection_text(const fs::path& store) {
  const fs::path top = store / layout::kFiles;
  std::vector<fs::path> saved, deleted;
  // Processes that outlive the job may still be changing it.
  std::error_code error, ignored;
  for (fs::recursive_directory_iterator file(top, error), end; !error && file != end; file.increment(error)) {
    if (fs::is_directory(file->symlink_status(ignored))) continue;
    const std::string target = fs::read_symlink(*file, ignored);
    const bool is_whiteout = target == layout::kDeletedLink || target == layout::kMovedLink;
    (is_whiteout ? deleted : saved).push_back("/" / file->path().lexically_relative(top));
  }
  std::vector<std::string> parts;
  if (!saved.empty()) parts.push_back("saving " + listed(names_of(saved)));
  if (!deleted.empty()) parts.push_back("deleting " + listed(names_of(deleted)));
  if (const auto pushes = read_list(store / layout::kPushes, '\n'); !pushes.empty())
    parts.push_back("pushing to " + listed(pushes));
  if (parts.empty()) return std::nullopt;
  return fmt::format(
      "redirected, since a simulated job's values are made up: {}. --write-checkpoints lets checkpoints "
      "through",
      fmt::join(parts, "; "));
}

}  // namespace gpumemtrace::analyzer
