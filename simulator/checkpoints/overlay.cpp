#include "simulator/checkpoints/overlay.h"

#include <dirent.h>
#include <fcntl.h>

#include <cstring>
#include <set>

#include "simulator/checkpoints/layout.h"

namespace simulator::checkpoints {
namespace {

using enum Entry::State;

constexpr int kMostLinks = 40;  // the kernel's limit

mode_t type_of(const fs::path& path) {
  struct stat file{};
  return lstat(path.c_str(), &file) == 0 ? file.st_mode & S_IFMT : 0;
}

fs::path target_of(const fs::path& link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored);
}

Entry root(bool is_direct) {
  return {"/", "/", has_redirected_anything() ? kMerged : kReal, S_IFDIR, S_IFDIR, false, is_direct};
}

Entry stopped_at(Entry entry, int error) {
  entry.error = error;
  entry.is_exempt = entry.is_direct;
  return entry;
}

Entry walk(const fs::path& path, bool follow, bool is_direct, int links) {
  Entry entry = root(is_direct);
  for (auto part = ++path.begin(); part != path.end();) {
    if (!S_ISDIR(entry.type)) return stopped_at(entry, entry.exists() ? ENOTDIR : ENOENT);
    const fs::path& name = *part++;
    if (name == ".") continue;
    const fs::path folder = entry.path;
    if (name != "..") entry = child_of(entry, name);
    // Their links lead to open files, and not to names.
    if (entry.path == "/proc" || entry.path == "/sys") return {.is_exempt = true};
    if (name != ".." && !(S_ISLNK(entry.type) && (follow || part != path.end()))) continue;
    if (name != ".." && ++links > kMostLinks) return stopped_at(entry, ELOOP);
    fs::path next = name == ".." ? folder.parent_path() : folder / target_of(entry.actual);
    for (; part != path.end(); ++part) next /= *part;
    return walk(next.has_filename() ? next : next.parent_path(), follow, entry.is_direct, links);
  }
  return entry;
}

}  // namespace

Entry child_of(const Entry& folder, const fs::path& name) {
  Entry entry{.path = folder.path / name, .is_direct = folder.is_direct};
  entry.is_covered = folder.is_covered || (folder.real_type && !S_ISDIR(folder.real_type));
  entry.actual = entry.path;
  entry.type = entry.real_type = S_ISDIR(folder.real_type) ? type_of(entry.path) : 0;
  const fs::path stored = stored_path(entry.path);
  const mode_t stored_type = folder.is_real() ? 0 : type_of(stored);
  if (S_ISDIR(stored_type) && S_ISDIR(entry.real_type)) {
    entry.state = kMerged;
  } else if (stored_type) {
    const std::string target = S_ISLNK(stored_type) ? target_of(stored) : "";
    entry.is_direct = false;
    entry.state = target == kDeletedLink             ? kDeleted
                  : target == kMovedLink             ? kMoved
                  : target.starts_with(kRenamedLink) ? kRenamed
                                                     : kStored;
    entry.actual = entry.state == kRenamed ? fs::path(target.substr(kRenamedLink.size())) : stored;
    entry.type = entry.is_whiteout() ? 0 : entry.state == kStored ? stored_type : S_IFREG;
  }
  return entry;
}

Entry resolve(int folder, const char* name, bool follow) {
  if (!name || !*name) return {.is_exempt = true};
  const fs::path start = *name == '/' ? fs::path("/") : path_of(folder);
  const fs::path path = visible_path(start) / name;
  if (start.empty() || is_stored(path)) return {.is_exempt = true};
  if (path.has_filename()) return walk(path, follow, !is_stored(start), 0);
  const Entry entry = walk(path.parent_path(), true, !is_stored(start), 0);
  return entry.exists() && !S_ISDIR(entry.type) ? stopped_at(entry, ENOTDIR) : entry;
}

std::map<std::string, unsigned char> stored_children(const Entry& folder) {
  std::map<std::string, unsigned char> types;
  std::error_code ignored;
  for (const fs::path& stored : fs::directory_iterator(stored_path(folder.path), ignored)) {
    const Entry child = child_of(folder, stored.filename());
    if (child.state != kMerged) types[stored.filename()] = child.exists() ? IFTODT(child.type) : +DT_WHT;
  }
  return types;
}

std::vector<Entry> children(const Entry& folder) {
  std::set<fs::path> names;
  for (const auto& [name, type] : stored_children(folder)) names.insert(name);
  if (S_ISDIR(folder.real_type))
    for (const fs::path& real : fs::directory_iterator(folder.path)) names.insert(real.filename());
  std::vector<Entry> entries;
  for (const fs::path& name : names)
    if (Entry child = child_of(folder, name); child.exists()) entries.push_back(std::move(child));
  return entries;
}

}  // namespace simulator::checkpoints
